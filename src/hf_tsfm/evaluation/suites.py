"""Runs a benchmark suite, and records what it takes to repeat the run."""

import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from importlib import metadata
from typing import Any

import numpy as np
import pandas as pd
import torch

from hf_tsfm import __version__
from hf_tsfm.data.benchmarks import BENCHMARKS
from hf_tsfm.data.grid_sources import BENCHMARK_GRIDS
from hf_tsfm.data.series import series_fingerprint
from hf_tsfm.evaluation import grid_suites, protocols, text_suites, zero_shot
from hf_tsfm.evaluation.forecasters import Chronos, named_forecasters
from hf_tsfm.evaluation.protocols import Scores, Settings
from hf_tsfm.hub.facts import weights_fingerprint
from hf_tsfm.hub.loading import for_series, quiet
from hf_tsfm.models.histories import whole_number


@dataclass(frozen=True)
class Suite:
    sets: Sequence[str]
    load: Callable[[str], list[np.ndarray]]
    score: Callable[[str, list[np.ndarray], Any, Settings], Scores]
    model: str = "unitime-mini"


_CHAT, _GRID = "chattime-small", "unist-mini"
SUITES = {
    "long-horizon": Suite(list(BENCHMARKS), protocols.benchmark_values, protocols.score_long_horizon),
    "short-history": Suite(
        list(protocols.SHORT_HISTORY_PERIODS), protocols.target_column, protocols.score_short_history
    ),
    "zero-shot": Suite(list(zero_shot.SETS), zero_shot.load_set, zero_shot.score_zero_shot),
    "context": Suite(text_suites.CONTEXT_NAMES, text_suites.context_values, text_suites.score_context, _CHAT),
    "questions": Suite(text_suites.FEATURES, text_suites.question_values, text_suites.score_questions, _CHAT),
    "grids": Suite(list(BENCHMARK_GRIDS), grid_suites.grid_series, grid_suites.score_grid, _GRID),
    "grid-gaps": Suite(list(BENCHMARK_GRIDS), grid_suites.grid_series, grid_suites.score_gaps, _GRID),
}
_OWN_SETTINGS = {
    "transfer": ["long-horizon"],
    "noise": ["grids"],
    "prediction_length": ["grids", "zero-shot"],
    "text": ["long-horizon", "zero-shot"],
}


def _identity(name: str, forecaster: Any) -> dict[str, Any]:
    model = getattr(forecaster.pipeline if isinstance(forecaster, Chronos) else forecaster, "model", None)
    if model is None:
        return {"name": name}
    parameters = sum(weight.numel() for weight in model.parameters())
    dtype = str(max(model.parameters(), key=torch.numel).dtype).removeprefix("torch.")  # Norms stay in float32.
    return {
        "name": name,
        "weights": weights_fingerprint(model),
        "parameters": parameters,
        "dtype": dtype,
        "device": model.device.type,
    }


def _summary(scores: dict[str, Scores]) -> Scores:
    """The mean over the sets that have a metric; geometric for ratios."""
    summary = {}
    for metric in dict.fromkeys(metric for each in scores.values() for metric in each if "@" not in metric):
        values = [each[metric] for each in scores.values() if metric in each]
        summary[metric] = float(np.exp(np.log(values).mean()) if "relative" in metric else np.mean(values))
    return summary


def run_benchmark(
    suite: str,
    models: Any = None,
    *,
    sets: Sequence[str] | None = None,
    context_length: int | None = None,
    stride: int = 1,
    transfer: bool = False,
    prediction_length: int | None = None,
    noise: float = 0.0,
    text: str | None = None,
    progress: Callable[[list[Any]], Any] = iter,
    **options: Any,
) -> list[dict[str, Any]]:
    """A record for each model: scores per set and their summary, fingerprints of weights and data, and versions.

    Args:
        suite: `"long-horizon"`, `"short-history"`, `"zero-shot"`, `"context"`, `"questions"`, `"grids"` or
            `"grid-gaps"`.
        models: As for [`backtest`]. Defaults to the embedded model that suits the suite.
        sets: Only these of the suite's sets.
        context_length: Steps of history, in place of the suite's.
        stride: Score only every so many windows.
        transfer: In `long-horizon`, the paper's zero-shot sets and choice of instruction.
        prediction_length: In `grids` and `zero-shot`, the steps to forecast, in place of the suite's.
        noise: In `grids`, Gaussian noise on the input, as a share of each cell's standard deviation.
        text: In `long-horizon` and `zero-shot`, the instruction in place of the model's default; empty for none.
        progress: Wraps the list of jobs, for a progress bar.
        options: `device` and `dtype`, for the models that are named.
    """
    if suite not in SUITES:
        raise ValueError(f"There is no suite {suite!r}. Choose one of {', '.join(SUITES)}.")
    given = {"transfer": transfer, "noise": noise, "prediction_length": prediction_length, "text": text is not None}
    for name, owners in _OWN_SETTINGS.items():
        if given[name] and suite not in owners:
            raise ValueError(f"`{name}` belongs to the {' or '.join(owners)} suite.")
    horizon = None if prediction_length is None else whole_number(prediction_length, "prediction_length")
    chosen = SUITES[suite]
    usual = list(protocols.TRANSFER_SETS if transfer else chosen.sets)
    if unknown := [name for name in sets or [] if name not in chosen.sets]:
        raise ValueError(f"{suite} has no set {unknown[0]!r}. Its sets are {', '.join(chosen.sets)}.")
    length = None if context_length is None else whole_number(context_length, "context_length")
    settings = Settings(length, whole_number(stride, "stride"), transfer, horizon, noise, text)
    data = {name: chosen.load(name) for name in sets or usual}
    forecasters = named_forecasters(models or chosen.model, **options)
    if chosen.model != _GRID:
        forecasters = {name: for_series(name, each) for name, each in forecasters.items()}
    variants = ["transfer"] * transfer + [f"history {length}"] * bool(length) + [f"stride {stride}"] * (stride > 1)
    variants += [f"{horizon} steps"] * bool(horizon) + [f"noise {noise:g}"] * bool(noise)
    variants += [] if text is None else [f"text {text!r}"]
    variants += [] if list(data) == usual else list(data)
    packages = ["torch", "transformers", "numpy"] + ["chronos-forecasting"] * any(
        isinstance(each, Chronos) for each in forecasters.values()
    )
    shared = {
        "suite": suite,
        "title": suite + (f" ({', '.join(variants)})" if variants else ""),
        "settings": asdict(settings),
        "data_fingerprint": series_fingerprint(data),
        "series": {name: len(series) for name, series in data.items()},
        "versions": {"hf-tsfm": __version__, **{package: metadata.version(package) for package in packages}},
        "threads": torch.get_num_threads(),
    }
    records: dict[str, dict[str, Any]] = {
        label: {**shared, "model": _identity(label, each), "seconds": 0.0, "scores": {}}
        for label, each in forecasters.items()
    }
    for label, name in progress([(label, name) for label in forecasters for name in data]):
        start = time.perf_counter()
        with quiet():
            scores = chosen.score(name, data[name], forecasters[label], settings)
        records[label]["scores"][name] = {metric: float(value) for metric, value in scores.items()}
        records[label]["seconds"] += time.perf_counter() - start
    return [{**record, "summary": _summary(record["scores"])} for record in records.values()]


def results_table(records: Sequence[dict[str, Any]]) -> pd.DataFrame:
    """A row for each model and set, and one for each model's mean."""
    rows = [
        {"model": record["model"]["name"], "set": name, **{metric: scores.get(metric) for metric in record["summary"]}}
        for record in records
        for name, scores in {**record["scores"], "mean": record["summary"]}.items()
    ]
    return pd.DataFrame(rows)
