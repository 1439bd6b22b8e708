"""Backtests: forecast from several past origins, each time with only what was known then."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hf_tsfm.data.tables import read_table
from hf_tsfm.evaluation.baselines import SeasonalNaive, season_of
from hf_tsfm.evaluation.forecasters import named_forecasters
from hf_tsfm.evaluation.metrics import LEVELS, all_metrics, seasonal_error
from hf_tsfm.hub.loading import for_series
from hf_tsfm.models.frames import Panel, TableOptions, notices
from hf_tsfm.models.frequency import default_horizon
from hf_tsfm.models.histories import MAX_HORIZON, MAX_OUTPUT_VALUES, check_levels, usable_end, whole_number
from hf_tsfm.models.texts import read_panel, texts_at


@dataclass
class Backtest:
    """Arrays have a row per window: one series from one origin, which is the place of its first forecast step."""

    panel: Panel
    levels: list[float]
    series: np.ndarray
    origins: np.ndarray
    actual: np.ndarray
    scales: np.ndarray
    predictions: dict[str, tuple[np.ndarray, np.ndarray]]  # Each model's quantiles and point forecasts.

    def _scores(self, rows: slice) -> list[dict[str, Any]]:
        return [
            {
                "model": name,
                **all_metrics(self.actual[rows], quantiles[rows], point[rows], self.levels, self.scales[rows]),
            }
            for name, (quantiles, point) in self.predictions.items()
        ]

    @property
    def overall(self) -> pd.DataFrame:
        """A row per model, over all series and windows."""
        return pd.DataFrame(self._scores(slice(None)))

    @property
    def per_series(self) -> pd.DataFrame:
        """A row per series and model."""
        scored, starts, counts = np.unique(self.series, return_index=True, return_counts=True)
        scores = [
            row
            for start, count in zip(starts, counts, strict=True)
            for row in self._scores(slice(start, start + count))
        ]
        return self.panel.frame(np.repeat(scored, len(self.predictions)), None, dict(pd.DataFrame(scores).items()))

    @property
    def report(self) -> pd.DataFrame:
        """Both tables in one. `scope` is `overall` or `series`."""
        series = self.per_series
        names = series.columns[: series.columns.get_loc("model")]
        parts = [
            self.overall.assign(scope="overall"),
            series.astype(dict.fromkeys(names, "str")).assign(scope="series"),
        ]
        return pd.concat(parts, ignore_index=True)[["scope", *series.columns]]

    @property
    def forecasts(self) -> pd.DataFrame:
        """Every forecast beside the `actual` value. `cutoff` is the last time that the model saw."""
        horizon = self.actual.shape[1]
        series, origins = np.repeat(self.series, horizon), np.repeat(self.origins, horizon)
        places = origins + np.tile(np.arange(horizon), len(self.series))
        shared = {"cutoff": self.panel.times(series, origins - 1), "actual": self.actual.ravel()}
        parts = []
        for name, (quantiles, point) in self.predictions.items():
            columns = {str(level): quantiles[..., index].ravel() for index, level in enumerate(self.levels)}
            parts.append(
                self.panel.frame(series, places, {"model": name, **shared, "predictions": point.ravel(), **columns})
            )
        return pd.concat(parts, ignore_index=True)

    def plot(self, path: str | Path | None = None, title: str = "") -> Any:
        from hf_tsfm.plotting import draw_backtest, save_figure

        figure = draw_backtest(self, title)
        if path is not None:
            save_figure(figure, path)
        return figure


def rolling_windows(
    values: Sequence[np.ndarray], horizon: int, windows: int, step: int
) -> tuple[np.ndarray, np.ndarray]:
    """Series and origins of windows that end at each series' last value, and have values before and inside them."""
    pairs = []
    for series, each in enumerate(values):
        seen = np.flatnonzero(~np.isnan(each))
        if len(seen) > 1:
            origins = np.arange(seen[-1] + 1 - horizon, seen[1], -step)[:windows][::-1]
            pairs += [(series, origin) for origin in origins[seen[np.searchsorted(seen, origins)] < origins + horizon]]
    series, origins = np.array(pairs, dtype=int).reshape(-1, 2).T
    return series, origins


def backtest(
    data: Any,
    models: Any = "unitime-mini",
    *,
    prediction_length: int | None = None,
    windows: int = 5,
    step: int | None = None,
    season: int | None = None,
    quantile_levels: Sequence[float] = LEVELS,
    text: Any = None,
    text_column: Any = None,
    **options: Any,
) -> Backtest:
    """Score models, and the naive and seasonal-naive baselines, on the end of each series.

    Args:
        data: A DataFrame as for `predict_df`, or a file.
        models: A name, folder, Hub id or pipeline; a list of them; or a mapping from labels to them.
        windows: Origins per series, where it is long enough.
        step: Steps between origins. Defaults to `prediction_length`, so that windows do not overlap.
        season: The lag of seasonal naive and of MASE. By default it follows the frequency.
        text_column: A column of text. Each window gets the latest entry before its origin.
        options: The table options and forecasting arguments of `predict_df`; `device` and `dtype`.
    """
    table_options, load_options = (
        TableOptions.taken_from(options),
        {name: options.pop(name, None) for name in ("device", "dtype")},
    )
    panel = read_panel(read_table(data) if isinstance(data, str | Path) else data, table_options, text_column)
    horizon = default_horizon(panel.freqs[0]) if prediction_length is None else prediction_length
    horizon, windows = whole_number(horizon, "prediction_length", MAX_HORIZON), whole_number(windows, "windows")
    step = horizon if step is None else whole_number(step, "step")
    season = None if season is None else whole_number(season, "season")
    levels = sorted(check_levels(quantile_levels))
    for row, values in enumerate(panel.values):
        usable_end(values, len(values), partial(panel.label, row))

    series, origins = rolling_windows(panel.values, horizon, windows, step)
    if not len(series):
        longest = max(map(len, panel.values))
        raise ValueError(
            f"No series is long enough to hold back {horizon} steps; the longest has {longest}. Lower "
            "`prediction_length`."
        )
    if len(series) * horizon * len(levels) > MAX_OUTPUT_VALUES:
        raise ValueError(f"The backtest would hold over {MAX_OUTPUT_VALUES:,} values. Lower `windows`.")
    if skipped := len(panel.values) * windows - len(series):
        notices.warning(
            f"{skipped:,} of {len(panel.values) * windows:,} windows lack history or targets, and are left out."
        )

    pairs = list(zip(series.tolist(), origins.tolist(), strict=True))
    histories = [panel.values[row][:origin] for row, origin in pairs]
    actual = np.stack([panel.values[row][origin : origin + horizon] for row, origin in pairs])
    freqs, texts = [panel.freqs[row] for row in series], texts_at(panel, text, series.tolist(), origins - 1)
    scales = np.array(
        [seasonal_error(each, season or season_of(freq)) for each, freq in zip(histories, freqs, strict=True)]
    )
    forecasters = named_forecasters(
        models, **{name: value for name, value in load_options.items() if value is not None}
    )
    for name, baseline in {"seasonal-naive": SeasonalNaive(season), "naive": SeasonalNaive(1)}.items():
        if not isinstance(forecasters.get(name, baseline), SeasonalNaive):
            raise ValueError(f"{name!r} is the label of a baseline. Give your model another.")
        forecasters[name] = baseline
    options |= {"prediction_length": horizon, "quantile_levels": levels, "freq": freqs, "text": texts}
    predictions = {
        name: for_series(name, forecaster).predict_quantiles(
            histories, names=lambda row: panel.label(series[row]), **options
        )
        for name, forecaster in forecasters.items()
    }
    return Backtest(panel, levels, series, origins, actual, scales, predictions)
