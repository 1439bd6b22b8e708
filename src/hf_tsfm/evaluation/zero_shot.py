"""The zero-shot suite: long histories and intervals, on sources that no embedded checkpoint trains on."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hf_tsfm.data.assets import require_asset
from hf_tsfm.data.series import series_column, series_values
from hf_tsfm.data.sources import load_series
from hf_tsfm.evaluation.backtesting import rolling_windows
from hf_tsfm.evaluation.baselines import SeasonalNaive, season_of
from hf_tsfm.evaluation.metrics import LEVELS, coverage, mase, quantile_loss, seasonal_error
from hf_tsfm.evaluation.protocols import Scores, Settings

CONTEXT_LENGTH = 2048
_MAX_SERIES = 32
_FORECASTS = 96  # About so many for each set, spread over the last 30% of its series.
_TEST_SHARE = 0.3


@dataclass(frozen=True)
class ZeroShotSet:
    """`sources` are as for `load_series`, or files under `data/context`. Only series of step `freq` are scored."""

    sources: tuple[str, ...]
    freq: str
    horizon: int
    options: dict[str, Any] = field(default_factory=dict)


def _time_mmd(*names: str) -> tuple[str, ...]:
    return tuple(f"time_mmd/{name}.csv.gz" for name in names)


_OT = {"timestamp_column": "start_date", "target": "OT", "aggregate": "mean"}
_RIDES = ["casual", "registered", "temp", "hum"]
_SEOUL = {
    "timestamp_column": ["Date", "Hour"],
    "target": ["Rented Bike Count", "Temperature(°C)", "Solar Radiation (MJ/m2)"],
}
SETS = {
    "nab": ZeroShotSet(("corpus:nab",), "5min", 288),
    "Weather": ZeroShotSet(("benchmark:Weather",), "10min", 144),
    "ETTm1": ZeroShotSet(("benchmark:ETTm1",), "15min", 96),
    "ETTm2": ZeroShotSet(("benchmark:ETTm2",), "15min", 96),
    "vic_elec": ZeroShotSet(
        ("vic_elec.csv.gz",), "30min", 96, {"timestamp_column": "Time", "target": ["Demand", "Temperature"]}
    ),
    "ETTh1": ZeroShotSet(("benchmark:ETTh1",), "h", 48),
    "ETTh2": ZeroShotSet(("benchmark:ETTh2",), "h", 48),
    "Electricity": ZeroShotSet(("benchmark:Electricity",), "h", 48),
    "metro_traffic": ZeroShotSet(
        ("metro_interstate_traffic.csv.gz",), "h", 48, {"target": "traffic_volume", "aggregate": "mean"}
    ),
    "bike_hourly": ZeroShotSet(
        ("bike_sharing_hour.csv.gz",), "h", 48, {"timestamp_column": ["dteday", "hr"], "target": _RIDES}
    ),
    "seoul_bike": ZeroShotSet(("seoul_bike.csv.gz",), "h", 48, _SEOUL),
    "nyc_taxi_pairs": ZeroShotSet(("corpus:nyc_taxi_pairs",), "h", 48),
    "Exchange": ZeroShotSet(("benchmark:Exchange",), "D", 30),
    "bike_daily": ZeroShotSet(("bike_sharing_day.csv.gz",), "D", 14, {"target": _RIDES}),
    "air_quality": ZeroShotSet(_time_mmd("Environment"), "D", 30, _OT),
    "Illness": ZeroShotSet(("benchmark:Illness",), "W", 13),
    "mmd_weekly": ZeroShotSet(_time_mmd("Energy", "Climate"), "W", 13, _OT),
    "hospital": ZeroShotSet(("corpus:hospital",), "MS", 12),
    "mmd_monthly": ZeroShotSet(_time_mmd("Agriculture", "Economy", "SocialGood", "Traffic"), "MS", 12, _OT),
}


def load_set(name: str) -> list[np.ndarray]:
    chosen, series = SETS[name], []
    for source in chosen.sources:
        dataset = load_series(source if ":" in source else require_asset(f"context/{source}"), **chosen.options)
        pairs = zip(series_values(dataset), series_column(dataset, "freq"), strict=True)
        # -9999 is Weather's code for a missing value.
        series += [
            np.where(values == -9999, np.nan, values.astype(float))
            for values, freq in pairs
            if freq.startswith(chosen.freq)
        ]
    return series[:: -(-len(series) // _MAX_SERIES)]


def score_zero_shot(name: str, series: list[np.ndarray], forecaster: Any, settings: Settings) -> Scores:
    """MASE and scaled quantile loss as shares of seasonal naive's, and the coverage of the 80% interval."""
    chosen, length = SETS[name], settings.context_length or CONTEXT_LENGTH
    windows, horizon = -(-_FORECASTS // len(series)), settings.prediction_length or chosen.horizon
    if settings.prediction_length and horizon > _TEST_SHARE * max(map(len, series)):
        raise ValueError(f"{name} is too short for {horizon:,} steps. Name longer sets with --set.")
    histories, actual = [], []
    for values in series:
        room = max(1, int(_TEST_SHARE * len(values)) - horizon)
        step = max(horizon // 2, room // windows) | 1  # Odd, so that origins fall at all times of day.
        for origin in rolling_windows([values], horizon, min(windows, 1 + room // step), step)[1][:: settings.stride]:
            histories.append(values[max(0, origin - length) : origin])
            actual.append(values[origin : origin + horizon])
    scales = np.array([seasonal_error(history, season_of(chosen.freq)) for history in histories])

    def scores(model: Any) -> np.ndarray:
        quantiles, point = model.predict_quantiles(
            histories, prediction_length=horizon, quantile_levels=LEVELS, freq=chosen.freq, text=settings.instruction
        )
        losses = quantile_loss(actual, quantiles, LEVELS)
        inside = coverage(actual, quantiles[..., 0], quantiles[..., -1])
        return np.array([mase(actual, point, scales), mase(actual, actual + losses, scales), inside])

    own, baseline = scores(forecaster), scores(SeasonalNaive())
    return {"relative MASE": own[0] / baseline[0], "relative quantile loss": own[1] / baseline[1], "coverage": own[2]}
