"""Measures how the time and peak memory of commands grow when their input grows tenfold. It writes about 3 GB."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

STEPS, SERIES_AT_ONCE = 500, 1000


def write_series(path: Path, count: int, steps: int = STEPS) -> None:
    rng, times = np.random.default_rng(0), pd.date_range("2001-01-01", periods=steps, freq="h", unit="s")
    schema = pa.schema({"item_id": pa.string(), "timestamp": pa.timestamp("s"), "target": pa.float64()})
    with (pq.ParquetWriter if path.suffix == ".parquet" else pyarrow.csv.CSVWriter)(path, schema) as writer:
        for first in range(0, count, SERIES_AT_ONCE):
            names = [f"shop {index}" for index in range(first, min(count, first + SERIES_AT_ONCE))]
            values = rng.normal(100 + 20 * np.sin(np.arange(steps) * np.pi / 12), 5, (len(names), steps)).round(3)
            writer.write_table(pa.table([np.repeat(names, steps), np.tile(times, len(names)), values.ravel()], schema))


def write_events(path: Path, count: int) -> None:
    rng = np.random.default_rng(0)
    times = np.datetime64("2024-01-01T00:00:00") + rng.integers(0, 365 * 86_400, count)
    places = {name: rng.normal(middle, 0.05, count).round(6) for name, middle in {"lat": 40.7, "lon": -74}.items()}
    pyarrow.csv.write_csv(pa.table({"time": times, **places}), path)


CASES: dict[str, tuple[str, Callable[[Path, int], None], int, list[str]]] = {
    "series in Parquet": ("a.parquet", write_series, 100_000, ["forecast", "-o", "out.parquet"]),
    "series in CSV": ("a.csv", write_series, 100_000, ["forecast", "-o", "out.parquet"]),
    "rows of a series": ("b.csv", lambda path, rows: write_series(path, 1, rows), 10_000_000, ["forecast"]),
    "events": ("c.csv", write_events, 10_000_000, ["rasterize", "--freq", "h", "--shape", "32x32", "-o", "out.npz"]),
}


def measure(words: list[str], folder: str) -> tuple[float, float]:
    """Seconds and gigabytes, from the start of a fresh process."""
    start = time.perf_counter()
    child = subprocess.Popen([sys.executable, "-m", "hf_tsfm", *words], cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{' '.join(words)} failed.")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9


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
                took, peak = measure([command, file, *words], folder)
            seconds.append(took)
            print(f"{count:>12,} {name:<20}{took:7.1f} s {took / seconds[0]:5.1f}x {peak:5.2f} GB", flush=True)


if __name__ == "__main__":
    main()
