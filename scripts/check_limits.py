"""Measures how the time and peak memory of commands grow when their input grows tenfold. It writes about 3 GB."""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path

from generated import write_events, write_series
from measuring import fresh_process

CASES: dict[str, tuple[str, Callable[[Path, int], None], int, list[str]]] = {
    "series in Parquet": ("a.parquet", write_series, 100_000, ["forecast", "-o", "out.parquet"]),
    "series in CSV": ("a.csv", write_series, 100_000, ["forecast", "-o", "out.parquet"]),
    "rows of a series": ("b.csv", lambda path, rows: write_series(path, 1, rows), 10_000_000, ["forecast"]),
    "events": ("c.csv", write_events, 10_000_000, ["rasterize", "--freq", "h", "--shape", "32x32", "-o", "out.npz"]),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", action="append", choices=list(CASES))
    parser.add_argument("--scale", type=float, default=1, help="A share of the usual sizes.")
    args = parser.parse_args()
    for name in args.case or CASES:
        (file, write, size, (command, *words)), seconds = CASES[name], []
        for count in (round(size * args.scale / 10), round(size * args.scale)):
            with tempfile.TemporaryDirectory() as folder:
                write(Path(folder, file), count)
                took, peak = fresh_process(["-m", "hf_tsfm", command, file, *words], folder)
            seconds.append(took)
            print(f"{count:>12,} {name:<20}{took:7.1f} s {took / seconds[0]:5.1f}x {peak:5.2f} GB", flush=True)


if __name__ == "__main__":
    main()
