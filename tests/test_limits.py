"""Refusals past the limits, and memory below them. `scripts/check_limits.py` measures time."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import run
from hypothesis import given
from hypothesis import strategies as st

from hf_tsfm.data.windows import SlidingWindows

CAPPED = """
import json, resource, signal, sys
import hf_tsfm.evaluation.backtesting, hf_tsfm.evaluation.grid_backtesting, hf_tsfm.training.run
import hf_tsfm.training.unitime_run
from hf_tsfm.cli.app import main

used = int(next(line for line in open("/proc/self/status") if line.startswith("VmData")).split()[1]) * 1024
resource.setrlimit(resource.RLIMIT_DATA, (used + int(float(sys.argv[1])),) * 2)
for words in json.loads(sys.argv[2]):
    try:
        main([word if word != "LONG TEXT" else "word " * 10**7 for word in words])
    except SystemExit as stop:
        print(stop.code)
"""


def capped(limit, commands, cwd):
    """Commands in a process that may allocate `limit` bytes beyond its imports."""
    env = {"OMP_NUM_THREADS": "1", "HF_HOME": str(cwd / "home"), "MALLOC_ARENA_MAX": "2"}
    return run("-c", CAPPED, limit, json.dumps([[str(word) for word in words] for words in commands]), cwd=cwd, env=env)


def test_input_past_a_limit_is_refused_before_it_is_allocated(converted, wide_csv, city_npz, tmp_path):
    minutes = pd.date_range("2024-01-01", periods=50, freq="min").append(pd.DatetimeIndex(["2204-01-01"]))
    pd.DataFrame({"time": minutes, "lat": np.linspace(1, 2, 51), "lon": 3}).to_csv(tmp_path / "typo.csv", index=False)
    pd.DataFrame(np.arange(20_000.0).reshape(4, -1) / 7).add_prefix("c").to_csv(tmp_path / "many.csv", index=False)
    np.lib.format.open_memmap(tmp_path / "huge.npy", "w+", "int8", (3000, 1000, 1000))
    raster = ["rasterize", "typo.csv", "-o", "a.npz", "--freq", "min", "--shape"]
    cases = [
        (["forecast", wide_csv, "-n", 10**9], "the limit is 100,000"),
        (["backtest", wide_csv, "-n", 10**9], "the limit is 100,000"),
        (["forecast", wide_csv, "-n", 10**4, "--model", converted], "the limit is 4,096"),
        (["forecast", wide_csv, "--num-samples", 10**9, "--model", converted], "the limit is 1,024"),
        (["forecast", "many.csv", "-n", 10**5], "over 1,000,000,000 values"),
        (["forecast", "typo.csv"], "jumps from 2024"),
        (["forecast", wide_csv, "--text", "LONG TEXT"], "the limit is 1,000,000"),
        (["forecast", wide_csv, "--text", "word " * 5000], "tokens"),
        (["ask", wide_csv, "LONG TEXT", "--model", converted], "characters"),
        (["forecast", city_npz, "-n", 10**9], "the limit is 10,000"),
        (["forecast", "huge.npy", "--start", "2024-01-01", "--freq", "h"], "over the limit of 500,000,000"),
        ([*raster, "100000x100000"], "over the limit of 1,048,576 cells"),
        ([*raster, "8x8"], "2204"),
        ([*raster, "8x8", "--start", "2024-01-01", "--end", "2205-01-01"], "over the limit of 500,000,000"),
    ]
    done = capped(2e9, [words for words, _ in cases], tmp_path)
    errors = [line for line in done.stderr.splitlines() if line.startswith("Error:")]
    assert done.stdout.split() == ["2"] * len(cases)
    for error, (_, message) in zip(errors, cases, strict=True):
        assert message in error


def test_training_reads_a_dataset_larger_than_its_memory(tmp_path):
    """1.2 GB of values, in two files, under a cap of 0.8 GB."""
    values = np.tile(np.sin(np.arange(10_000) / 4).round(1), 250)
    targets = pa.ListArray.from_arrays(np.arange(0, len(values) + 1, 10_000, np.int32), values)
    table = pa.table({"item_id": np.arange(250), "target": targets})
    for name in "ab":
        with pq.ParquetWriter(tmp_path / f"{name}.parquet", table.schema) as writer:
            for _ in range(30):
                writer.write_table(table)
    words = ["--data", tmp_path, "--max-steps", 2, "--eval-batches", 1, "--context-length", 256, "--disable-tqdm", True]
    done = capped(0.8e9, [["train", "finetune", *words, "--output-dir", "out"]], tmp_path)
    assert done.stdout.split()[-1] == "0" and (tmp_path / "out/model.safetensors").exists()


@given(st.integers(30, 90), st.integers(0, 5))
def test_windows_too_many_to_list_still_come_once_an_epoch(monkeypatch, length, epoch):
    monkeypatch.setattr("hf_tsfm.data.windows._LISTED_WINDOWS", 5)
    series = [np.arange(length, dtype=float)[:, None]]
    windows = SlidingWindows(series, [(0, length)], [None], "", history=2, horizon=1, batch_size=7, seed=0)
    targets = np.concatenate([windows.batch(index, epoch).future.ravel() for index in range(len(windows))])
    assert sorted(targets) == list(range(2, length)) != list(targets)


@pytest.mark.parametrize("file", ["wide_csv", "city_npz"])
def test_a_slow_forecast_shows_its_progress_on_stderr(cli, file, request, monkeypatch):
    quick = cli("forecast", request.getfixturevalue(file))
    monkeypatch.setattr("hf_tsfm.models.workers._PATIENCE", 0)
    slow = cli("forecast", request.getfixturevalue(file))
    assert "100%" in slow.err and "2/2" in slow.err and slow.out == quick.out
