"""The suites on city grids: forecasts, and filled gaps. Both score the last fifth of each grid."""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from hf_tsfm.data.grid_sources import benchmark_grid
from hf_tsfm.evaluation.grid_forecasters import GRID_BASELINES, USUAL_HORIZON, GridBaseline, PerCell, for_grids
from hf_tsfm.evaluation.metrics import mae, rmse
from hf_tsfm.evaluation.protocols import Scores, Settings
from hf_tsfm.models.grids_unist import grid_values
from hf_tsfm.models.masking_unist import draw_mask

SAMPLE = 1200
GAP_STEPS, GAP_WINDOWS, GAP_RATIO = 12, 24, 0.5
_grid = cache(benchmark_grid)


def grid_series(name: str) -> list[np.ndarray]:
    return [_grid(name).values.ravel()]


def _sample(training: np.ndarray, origins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Windows of single cells, and their weights. Busy cells, which hold most of the error, are drawn more often."""
    spread = training.std(0).ravel()
    chances = (spread + 0.02 * spread.mean()) / (1.02 * spread.sum())
    cells = np.searchsorted(chances.cumsum(), (np.arange(SAMPLE) + 0.5) / SAMPLE)
    windows = np.random.default_rng(0).permutation(np.arange(SAMPLE) * len(origins) // SAMPLE)
    return np.stack([windows, *np.unravel_index(cells, training.shape[1:])], 1), 1 / (chances[cells] * len(spread))


def score_grid(name: str, series: list[np.ndarray], forecaster: Any, settings: Settings) -> Scores:
    """Errors in the grid's units. A series model, which is slow on every cell, is scored on the fixed sample alone."""
    grid, horizon = _grid(name), settings.prediction_length or USUAL_HORIZON
    values, (train_end, test_start) = grid_values(grid.values), grid.splits or (0, 0)
    origins = np.arange(test_start + horizon, len(values) - horizon + 1, settings.stride)
    if not len(origins):
        raise ValueError(f"The test part of {name} is too short for {horizon} steps in and out.")
    actual, (places, weights) = values[origins[:, None] + np.arange(horizon)], _sample(values[:train_end], origins)
    if settings.noise:
        values += np.random.default_rng(0).normal(size=values.shape) * settings.noise * values[:train_end].std(0)
    options = {"prediction_length": horizon, **grid.timing}
    baselines = {
        each: GridBaseline(each, train_end).predict_origins(values, origins, **options) for each in GRID_BASELINES
    }

    def in_sample(forecasts: np.ndarray) -> np.ndarray:
        return np.moveaxis(forecasts, 1, -1)[*places.T]

    def sample_error(forecasts: np.ndarray) -> float:
        return np.sqrt((weights[:, None] * (forecasts - in_sample(actual)) ** 2).mean())

    scores, forecaster = {}, for_grids(forecaster)
    if isinstance(forecaster, PerCell):
        cells = np.column_stack([origins[places[:, 0]], places[:, 1:]])
        sampled = forecaster.predict_cells(
            values, cells, settings.context_length, prediction_length=horizon, freq=grid.freq
        )
    else:
        forecaster = replace(forecaster, known=train_end) if isinstance(forecaster, GridBaseline) else forecaster
        forecasts = forecaster.predict_origins(values, origins, **options)
        errors = {each: rmse(actual, found) for each, found in baselines.items()}
        sampled, error = in_sample(forecasts), rmse(actual, forecasts)
        scores = {
            "RMSE": error,
            "MAE": mae(actual, forecasts),
            "RMSE relative to the best baseline": error / min(errors.values()),
            "RMSE relative to yesterday": error / errors["yesterday"],
        }
    yesterday = sample_error(in_sample(baselines["yesterday"]))
    return scores | {"sample RMSE relative to yesterday": sample_error(sampled) / yesterday}


def interpolated(window: np.ndarray) -> np.ndarray:
    """Linear in time for each cell, and level beyond its first and last value."""
    table = pd.DataFrame(window.reshape(len(window), -1))
    return table.interpolate(limit_direction="both").to_numpy().reshape(window.shape)


def from_neighbours(window: np.ndarray) -> np.ndarray:
    """The mean of the observed cells among the eight around; in a wide gap, ring by ring."""
    while (unknown := np.isnan(window)).any():
        padded = np.pad(window, [(0, 0), (0, 0), (1, 1), (1, 1)], constant_values=np.nan)
        around = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))
        counts = (~np.isnan(around)).sum((-2, -1))
        window = np.where(unknown & (counts > 0), np.nansum(around, (-2, -1)) / np.maximum(counts, 1), window)
    return window


def score_gaps(name: str, series: list[np.ndarray], forecaster: Any, settings: Settings) -> Scores:
    """RMSE under each mask over a simple method's, and over that of the same time a week earlier.

    Half of the cells or values of a window are hidden. The model gets the grid up to the window's end.
    """
    if not hasattr(forecaster, "impute_grid"):
        raise ValueError("The grid-gaps suite needs a model that fills grids, such as unist-mini.")
    grid, scores, rng = _grid(name), dict[str, float](), np.random.default_rng(0)
    values, week = grid_values(grid.values), 7 * grid.calendar.slots
    ends = np.linspace((grid.splits or (0, 0))[1] + GAP_STEPS, len(values), GAP_WINDOWS).astype(int)
    for kind, (label, method) in {
        "random": ("interpolation", interpolated),
        "tube": ("neighbours", from_neighbours),
        "block": ("neighbours", from_neighbours),
    }.items():
        masks, parts = draw_mask(kind, (GAP_WINDOWS, GAP_STEPS, *values.shape[2:]), GAP_RATIO, rng), []
        for end, mask in list(zip(ends, masks[:, :, None].repeat(values.shape[1], 2), strict=True))[:: settings.stride]:
            given, window = values[:end].copy(), slice(end - GAP_STEPS, end)
            given[window][mask] = np.nan
            simple = method(given[end - GAP_STEPS - (kind == "random") :])[-GAP_STEPS:]
            found = (
                forecaster.impute_grid(given, **grid.timing)[window],
                simple,
                values[end - week - GAP_STEPS : end - week],
            )
            parts.append([each[mask] for each in (values[window], *found)])
        actual, *filled = np.concatenate(parts, 1)
        own, rival, earlier = (rmse(actual, each) for each in filled)
        scores |= {
            f"{kind}: RMSE relative to {label}": own / rival,
            f"{kind}: RMSE relative to last week": own / earlier,
        }
    return scores
