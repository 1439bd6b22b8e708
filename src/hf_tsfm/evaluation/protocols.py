"""The papers' protocols: UniTime's long-horizon benchmark and ChatTime's short-history task."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from hf_tsfm.data.benchmarks import BENCHMARKS, UNITIME_PAPER_MSE, load_benchmark
from hf_tsfm.data.series import series_column, series_values
from hf_tsfm.data.windows import on_training_scale
from hf_tsfm.evaluation.baselines import SeasonalNaive
from hf_tsfm.evaluation.metrics import coverage, mae

SHORT_HISTORY_PERIODS = {
    "ETTh1": 24,
    "ETTh2": 24,
    "ETTm1": 96,
    "ETTm2": 96,
    "Electricity": 24,
    "Exchange": 7,
    "Weather": 144,
}
TRANSFER_SETS = ("ETTh2", "Electricity", "Weather")
_CHOICE_SHARE = 0.005  # Of the test windows, whose lookbacks choose the instruction (the paper's section 5.4).
_CHUNK = 4096


@dataclass(frozen=True)
class Settings:
    """
    Args:
        context_length: Steps of history, in place of the suite's.
        stride: Score only every so many windows.
        transfer: In `long-horizon`, the paper's zero-shot sets and choice of instruction.
        prediction_length: In `grids` and `zero-shot`, the steps to forecast.
        noise: In `grids`, Gaussian noise on the input, as a share of each cell's standard deviation.
        text: In `long-horizon` and `zero-shot`, the instruction in place of the model's default.
    """

    context_length: int | None = None
    stride: int = 1
    transfer: bool = False
    prediction_length: int | None = None
    noise: float = 0.0
    text: str | None = None

    @property
    def instruction(self) -> str | None:
        """`text` for a pipeline, which takes empty text to mean its default."""
        return " " if self.text == "" else self.text


Scores = dict[str, float]


def benchmark_values(name: str) -> list[np.ndarray]:
    return series_values(load_benchmark(name))


def target_column(name: str) -> list[np.ndarray]:
    dataset = load_benchmark(name)
    return [series_values(dataset)[series_column(dataset, "id").index("OT")]]


def score_short_history(name: str, series: list[np.ndarray], forecaster: Any, settings: Settings) -> Scores:
    """MAE of the median on the last 20%, one period ahead from two to five periods, on the scale of the first 60%.

    A model with quantiles also gets the coverage of its 80% interval.
    """
    period = SHORT_HISTORY_PERIODS[name]
    values = on_training_scale(series[0][:, None], int(len(series[0]) * 0.6))[:, 0]
    origins = range(int(len(values) * 0.8), len(values) - period + 1, period * settings.stride)
    actual = [values[origin : origin + period] for origin in origins]
    if isinstance(forecaster, SeasonalNaive):
        forecaster = SeasonalNaive(forecaster.season or period)
    levels = [0.5] if len(getattr(forecaster, "model_levels", ())) == 1 else [0.1, 0.9]
    options = {
        "prediction_length": period,
        "quantile_levels": levels,
        "freq": BENCHMARKS[name].freq,
        "allow_negative": True,
    }
    scores = []
    for length in [settings.context_length] if settings.context_length else range(2 * period, 6 * period, period):
        histories = [values[max(0, origin - length) : origin] for origin in origins]
        quantiles, point = forecaster.predict_quantiles(histories, **options)
        scores.append([mae(actual, point), coverage(actual, quantiles[..., 0], quantiles[..., -1])][: len(levels)])
    return dict(zip(("MAE", "coverage"), np.mean(scores, 0).tolist(), strict=False))


def _instruction(name: str, forecaster: Any, histories: list[np.ndarray], transfer: bool) -> str | None:
    """A trained domain's own instruction; for any other set, the one chosen on a sample of lookbacks."""
    config = getattr(getattr(forecaster, "model", None), "config", None)
    domains = {domain.lower(): domain for domain in getattr(config, "domains", None) or {}}
    if name.lower() in domains:
        if transfer:
            raise ValueError(f"This model was trained on {name}, so it cannot be scored on it as zero-shot.")
        return domains[name.lower()]
    sample = np.linspace(0, len(histories) - 1, int(np.ceil(_CHOICE_SHARE * len(histories)))).astype(int)
    return forecaster.choose_instruction([histories[row] for row in sample]) if domains else None


def _chunks(count: int) -> Iterator[slice]:
    return (slice(start, start + _CHUNK) for start in range(0, count, _CHUNK))


def score_long_horizon(name: str, series: list[np.ndarray], forecaster: Any, settings: Settings) -> Scores:
    """MSE and MAE on every test window of every channel, on the training part's scale, at four horizons.

    Each origin is forecast once, at the longest horizon that it has targets for; shorter ones score the start of that.
    """
    benchmark = BENCHMARKS[name]
    train_end, test_start, test_end = benchmark.splits(len(series[0]))
    values = np.ascontiguousarray(on_training_scale(np.stack(series, 1), train_end).T)
    length, horizons = settings.context_length or benchmark.context_length, benchmark.horizons
    origins = range(test_start, test_end - min(horizons) + 1, settings.stride)
    windows = [(channel, origin) for origin in origins for channel in values]
    histories = [channel[max(0, origin - length) : origin] for channel, origin in windows]
    usual = _instruction(name, forecaster, histories, settings.transfer)
    text = settings.instruction or usual
    options = {"quantile_levels": [0.5], "freq": benchmark.freq, "text": text, "allow_negative": True}

    sums = np.zeros((len(horizons), 3))  # Squared errors, absolute errors, and their number.
    fitting = np.searchsorted(horizons, [test_end - origin for _, origin in windows], side="right")
    for count in np.unique(fitting):
        group, longest = np.flatnonzero(fitting == count), horizons[count - 1]
        for rows in (group[chunk] for chunk in _chunks(len(group))):
            point = forecaster.predict_quantiles(
                [histories[row] for row in rows], prediction_length=longest, **options
            )[1]
            errors = point - [channel[origin : origin + longest] for channel, origin in (windows[row] for row in rows)]
            parts = [errors[:, :horizon] for horizon in horizons[:count]]
            sums[:count] += [(np.square(part).sum(), np.abs(part).sum(), part.size) for part in parts]
    means = sums[:, :2] / sums[:, 2:]
    scores = dict(zip(("MSE", "MAE"), means.mean(0).tolist(), strict=True))
    if name in UNITIME_PAPER_MSE:
        scores["MSE relative to the paper"] = scores["MSE"] / UNITIME_PAPER_MSE[name]
    for horizon, (squared, absolute) in zip(horizons, means.tolist(), strict=True):
        scores |= {f"MSE@{horizon}": squared, f"MAE@{horizon}": absolute}
    return scores
