"""Forecast metrics. NaN in `actual` is a missing target and is left out; with nothing to score, a metric is NaN.

`actual` and `point` have shape `(forecasts, horizon)`, and `quantiles` has a last axis of levels.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

LEVELS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


def _pair(actual: ArrayLike, forecast: ArrayLike, extra_axes: int = 0) -> tuple[np.ndarray, np.ndarray]:
    actual, forecast = np.asarray(actual, np.float64), np.asarray(forecast, np.float64)
    if forecast.shape[: forecast.ndim - extra_axes] != actual.shape:
        raise ValueError(
            f"The forecast has shape {forecast.shape}, which does not fit targets of shape {actual.shape}."
        )
    return actual, forecast


def _mean(terms: np.ndarray, scored: np.ndarray) -> float:
    """A missing forecast for a known target makes the mean NaN: a model must not gain by giving no answer."""
    return float(terms[scored].mean()) if scored.any() else np.nan


def mse(actual: ArrayLike, point: ArrayLike) -> float:
    actual, point = _pair(actual, point)
    return _mean(np.square(actual - point), ~np.isnan(actual))


def rmse(actual: ArrayLike, point: ArrayLike) -> float:
    return float(np.sqrt(mse(actual, point)))


def mae(actual: ArrayLike, point: ArrayLike) -> float:
    actual, point = _pair(actual, point)
    return _mean(np.abs(actual - point), ~np.isnan(actual))


def seasonal_error(history: ArrayLike, season: int = 1) -> float:
    """The mean absolute change over one season, or over one step if the history shows no whole season."""
    history = np.asarray(history, np.float64)
    changes = np.abs(history[season:] - history[:-season])
    error = _mean(changes, ~np.isnan(changes))
    return seasonal_error(history) if np.isnan(error) and season > 1 else error


def mase(actual: ArrayLike, point: ArrayLike, scales: ArrayLike) -> float:
    """The absolute error over each forecast's [`seasonal_error`]. Forecasts whose scale is 0 or NaN are left out."""
    actual, point = _pair(actual, point)
    scales = np.asarray(scales, np.float64)[..., None]
    return _mean(np.abs(actual - point) / np.where(scales > 0, scales, 1), ~np.isnan(actual) & (scales > 0))


def quantile_loss(actual: ArrayLike, quantiles: ArrayLike, levels: Sequence[float]) -> np.ndarray:
    """Per target, twice the pinball loss averaged over levels; for the median alone, the absolute error."""
    actual, quantiles = _pair(actual, quantiles, 1)
    if quantiles.shape[-1] != len(levels):
        raise ValueError(f"There are {quantiles.shape[-1]} quantiles for {len(levels)} levels.")
    errors = actual[..., None] - quantiles
    tilt = errors @ (2 * np.asarray(levels) - 1)
    return (tilt + np.abs(errors, out=errors).sum(-1)) / len(levels)


def wql(actual: ArrayLike, quantiles: ArrayLike, levels: Sequence[float]) -> float:
    """Weighted quantile loss: the total [`quantile_loss`] over the total size of the targets."""
    actual = np.asarray(actual, np.float64)
    size = _mean(np.abs(actual), ~np.isnan(actual))
    return _mean(quantile_loss(actual, quantiles, levels), ~np.isnan(actual)) / size if size > 0 else np.nan


def coverage(actual: ArrayLike, lower: ArrayLike, upper: ArrayLike) -> float:
    """The share of targets inside the interval, ends included."""
    (actual, lower), (_, upper) = _pair(actual, lower), _pair(actual, upper)
    return _mean((lower <= actual) & (actual <= upper), ~np.isnan(actual))


def all_metrics(
    actual: np.ndarray, quantiles: np.ndarray, point: np.ndarray, levels: Sequence[float], scales: np.ndarray
) -> dict[str, float]:
    """Every metric. Coverage is that of the interval between the lowest and the highest level."""
    return {
        "MASE": mase(actual, point, scales),
        "WQL": wql(actual, quantiles, levels),
        "MAE": mae(actual, point),
        "RMSE": rmse(actual, point),
        "MSE": mse(actual, point),
        "coverage": coverage(actual, quantiles[..., np.argmin(levels)], quantiles[..., np.argmax(levels)]),
    }


def metric_path(name: str) -> str:
    """The folder that `evaluate.load` takes for mse, mae, rmse, mase, wql or coverage. It loads offline."""
    modules = Path(__file__).parent / "modules"
    names = sorted(path.stem for path in modules.glob("*/*.py"))
    if name.lower() not in names:
        raise ValueError(f"There is no metric {name!r}. Choose one of {', '.join(names)}.")
    return str(modules / name.lower())
