"""Naive and seasonal-naive forecasts, with the intervals of Hyndman and Athanasopoulos (Forecasting, section 5.5)."""

from collections.abc import Sequence
from statistics import NormalDist
from typing import Any

import numpy as np

from hf_tsfm.models.frequency import parse_frequency
from hf_tsfm.models.histories import per_series


def season_of(freq: Any) -> int:
    """The usual cycle in steps: a day within a day, a week of days, a year of weeks or months; 1 if unknown."""
    return 1 if freq is None else parse_frequency(freq).season


def _repeat_season(values: np.ndarray, horizon: int, season: int) -> tuple[np.ndarray, np.ndarray]:
    """The latest observed value of each phase, and the standard deviation of that forecast."""
    season = season if len(values) >= season else 1
    cycles = np.concatenate([np.full(-len(values) % season, np.nan), values]).reshape(-1, season)[::-1]
    age = (~np.isnan(cycles)).argmax(0)
    latest = cycles[age, np.arange(season)]
    latest = np.where(np.isnan(latest), values[~np.isnan(values)][-1], latest)
    for lag in (season, 1):
        changes = values[lag:] - values[:-lag]
        if len(changes := changes[~np.isnan(changes)]):
            break
    rounds, phase = np.divmod(np.arange(horizon), season)
    return latest[phase], np.sqrt(np.square(changes).sum() / max(len(changes), 1) * (rounds + age[phase] + 1))


class SeasonalNaive:
    """Repeats the last season; with `season=1`, the last value. By default the season follows the frequency."""

    def __init__(self, season: int | None = None) -> None:
        self.season = season

    def predict_quantiles(
        self,
        inputs: Sequence[np.ndarray],
        *,
        prediction_length: int,
        quantile_levels: Sequence[float] = (0.1, 0.5, 0.9),
        freq: Any = None,
        context_length: int | None = None,
        **_: Any,
    ) -> tuple[np.ndarray, np.ndarray]:
        point, spread = np.empty((2, len(inputs), prediction_length))
        for row, (series, step) in enumerate(zip(inputs, per_series(freq, len(inputs), "freq"), strict=True)):
            values = np.asarray(series, np.float64)
            seen = np.flatnonzero(~np.isnan(values))
            if not len(seen):
                raise ValueError(f"Series {row} has no observed value. Leave it out.")
            values = values[max(0, seen[-1] + 1 - (context_length or len(values))) :]
            point[row], spread[row] = _repeat_season(values, prediction_length, self.season or season_of(step))
        return point[..., None] + spread[..., None] * [NormalDist().inv_cdf(level) for level in quantile_levels], point
