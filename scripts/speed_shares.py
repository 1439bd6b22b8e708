"""Measures how much of a large command, and of a training step, is spent outside the model."""

import argparse
import contextlib
import io
import tempfile
import time
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any
from unittest.mock import patch

from generated import write_counts, write_series
from transformers import Trainer

import hf_tsfm
from hf_tsfm.cli import app
from hf_tsfm.hub import loading

SERIES = 10_000
SYNTHETIC = {family: {"source": f"synthetic:{family}:500"} for family in ("seasonal", "trend", "spikes")}
# By recipe: the steps to time, and its arguments.
RECIPES: dict[str, tuple[int, dict[str, Any]]] = {
    "finetune": (20, {"data": ["some.parquet"]}),
    "finetune-lora": (20, {"data": ["some.parquet"]}),
    "unitime-mini": (20, {"domains": SYNTHETIC}),
    "unitime-paper": (3, {"data": ["long.parquet"], "eval_strategy": "no"}),
    "chattime-finetune": (3, {"data": ["few.parquet"]}),
    "unist-finetune": (27, {"data": ["city.npz"]}),
    "unist-mini": (27, {"data": ["city.npz"]}),
    "unist-paper": (4, {"data": ["city.npz"]}),
}


class _Enough(Exception):
    pass


@contextlib.contextmanager
def calls_of(owner: Any, name: str, most: int | None = None) -> Iterator[list[tuple[float, float]]]:
    """The start and length of each call of a function in the block, which ends early after `most` calls."""
    function, calls = getattr(owner, name), []

    def timed(*arguments: Any, **options: Any) -> Any:
        start = time.perf_counter()
        result = function(*arguments, **options)
        calls.append((start, time.perf_counter() - start))
        if len(calls) == most:
            raise _Enough
        return result

    quiet = io.StringIO()
    with (
        patch.object(owner, name, timed),
        contextlib.suppress(_Enough),
        contextlib.redirect_stdout(quiet),
        contextlib.redirect_stderr(quiet),
    ):
        yield calls


def time_commands() -> None:
    print(f"{SERIES:,} series of 500 steps: seconds after the imports, and the share outside loading and forecasting")
    import_module("hf_tsfm.evaluation.backtesting")
    for suffix in ("csv", "parquet"):
        write_series(Path(f"all.{suffix}"), SERIES)
        for words in (["forecast", f"all.{suffix}", "-o", f"next.{suffix}"], ["backtest", f"all.{suffix}"]):
            with calls_of(hf_tsfm.UniTimePipeline, "predict_quantiles") as forecasts:
                with calls_of(loading, "load_whole") as loads:
                    start = time.perf_counter()
                    app.app(words, standalone_mode=False)
                total = time.perf_counter() - start - sum(seconds for _, seconds in loads)
            share = 1 - sum(seconds for _, seconds in forecasts) / total
            print(f"{words[0]:<10}{suffix:<10}{total:6.1f} s {share:6.1%}", flush=True)


def time_training() -> None:
    print("Seconds a training step, and the share that making its batch takes")
    for name, shape in {"some": (100, 2000), "long": (7, 4000), "few": (1, 1000)}.items():
        write_series(Path(f"{name}.parquet"), *shape)
    write_counts(Path("city.npz"), 60, 16)
    for recipe, (steps, options) in RECIPES.items():
        with calls_of(Trainer, "get_batch_samples", steps + 2) as calls:
            hf_tsfm.train(recipe, output_dir=recipe, **options)
        total = calls[-1][0] - calls[1][0]  # The first step warms up.
        share = sum(seconds for _, seconds in calls[1:-1]) / total
        print(f"{recipe:<20}{total / steps:6.2f} s {share:6.1%}", flush=True)


def main() -> None:
    parts = {"commands": time_commands, "training": time_training}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=list(parts))
    only = parser.parse_args().only
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name in [only] if only else parts:
            parts[name]()


if __name__ == "__main__":
    main()
