"""Random inputs for the benchmarks."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

_SERIES_AT_ONCE = 1000


def daily_cycles(count: int, steps: int, seed: int = 0) -> np.ndarray:
    return np.random.default_rng(seed).normal(100 + 20 * np.sin(np.arange(steps) * np.pi / 12), 5, (count, steps))


def write_series(path: Path, count: int, steps: int = 500, *, seed: int = 0) -> None:
    """A long table of hourly series, as CSV or Parquet."""
    times = pd.date_range("2001-01-01", periods=steps, freq="h", unit="s")
    schema = pa.schema({"item_id": pa.string(), "timestamp": pa.timestamp("s"), "target": pa.float64()})
    with (pq.ParquetWriter if path.suffix == ".parquet" else pyarrow.csv.CSVWriter)(path, schema) as writer:
        for first in range(0, count, _SERIES_AT_ONCE):
            names = [f"shop {index}" for index in range(first, min(count, first + _SERIES_AT_ONCE))]
            values = daily_cycles(len(names), steps, seed + first).round(3)
            writer.write_table(pa.table([np.repeat(names, steps), np.tile(times, len(names)), values.ravel()], schema))


def write_events(path: Path, count: int, seed: int = 0) -> None:
    rng = np.random.default_rng(seed)
    times = np.datetime64("2024-01-01T00:00:00") + rng.integers(0, 365 * 86_400, count)
    places = {name: rng.normal(middle, 0.05, count).round(6) for name, middle in {"lat": 40.7, "lon": -74}.items()}
    pyarrow.csv.write_csv(pa.table({"time": times, **places}), path)


def write_counts(path: Path, days: int, side: int, *, seed: int = 0) -> None:
    """An hourly grid, with a tenth of its last two days missing."""
    rng = np.random.default_rng(seed)
    values = rng.poisson(daily_cycles(1, 24 * days).reshape(-1, 1, 1) * rng.random((side, side))).astype(float)
    values[-48:][rng.random((48, side, side)) < 0.1] = np.nan
    np.savez(path, values=values, start="2024-01-01", freq="h")
