"""Backtests of grids: forecast from several past origins, each time with only what was known then."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hf_tsfm.data.grid_files import read_grid
from hf_tsfm.data.grids import Grid
from hf_tsfm.evaluation.forecasters import named_forecasters
from hf_tsfm.evaluation.grid_forecasters import GRID_BASELINES, USUAL_HORIZON, GridBaseline, for_grids
from hf_tsfm.evaluation.metrics import mae, rmse
from hf_tsfm.models.frames import notices
from hf_tsfm.models.grids_unist import check_size, grid_values
from hf_tsfm.models.histories import whole_number
from hf_tsfm.models.pipeline_unist import MAX_GRID_HORIZON

USUAL_WINDOWS = 28


@dataclass
class GridBacktest:
    """Arrays are `(origins, steps, channels, height, width)`. An origin is the place of the first step forecast."""

    grid: Grid
    origins: np.ndarray
    actual: np.ndarray
    predictions: dict[str, np.ndarray]

    def _scores(self, channels: slice) -> pd.DataFrame:
        """Over the values that every model forecast, so that all are scored alike."""
        actual, found = (
            self.actual[:, :, channels],
            {name: each[:, :, channels] for name, each in self.predictions.items()},
        )
        actual = np.where(np.isnan(sum(found.values())), np.nan, actual)
        return pd.DataFrame(
            {"model": name, "MAE": mae(actual, each), "RMSE": rmse(actual, each)} for name, each in found.items()
        )

    @property
    def overall(self) -> pd.DataFrame:
        """A row per model, over all cells and windows."""
        return self._scores(slice(None))

    @property
    def report(self) -> pd.DataFrame:
        """The overall rows, and one per channel and model. `scope` is `overall` or `channel`."""
        parts = [self.overall.assign(scope="overall", channel=None)]
        for index, name in enumerate(self.grid.channels):
            parts.append(self._scores(slice(index, index + 1)).assign(scope="channel", channel=name))
        return pd.concat(parts, ignore_index=True)[["scope", "channel", *self.overall.columns]]

    @property
    def forecasts(self) -> pd.DataFrame:
        """Every forecast beside the `actual` value. `cutoff` is the last time that the model saw."""
        grid, parts = self.grid, []
        for name, predictions in self.predictions.items():
            for origin, actual, predicted in zip(self.origins, self.actual, predictions, strict=True):
                cutoff, first = grid.times([origin - 1, origin])
                table = Grid(actual, first, grid.freq, grid.channels).table("actual")
                parts.append(table.assign(model=name, cutoff=cutoff, predictions=predicted.ravel()))
        columns = ["timestamp", "channel", "row", "column", "model", "cutoff", "actual", "predictions"]
        return pd.concat(parts, ignore_index=True)[columns]

    def plot(self, path: str | Path | None = None, title: str = "") -> Any:
        """The last window: what happened, above each model's forecast."""
        from hf_tsfm.plotting import save_figure
        from hf_tsfm.plotting_grids import draw_maps, spaced

        steps = spaced(self.actual.shape[1])
        shown = {
            name: each for name, each in self.predictions.items() if name not in GRID_BASELINES
        } or self.predictions
        rows = {name: each[-1, steps] for name, each in {"observed": self.actual, **shown}.items()}
        figure = draw_maps(self.grid, self.origins[-1] + steps, rows, f"{title}\nThe last window".strip())
        if path is not None:
            save_figure(figure, path)
        return figure


def backtest_grid(
    grid: Grid | str | Path,
    models: Any = "unist-mini",
    *,
    prediction_length: int = USUAL_HORIZON,
    windows: int = USUAL_WINDOWS,
    step: int | None = None,
    device: Any = None,
    dtype: Any = None,
    **options: Any,
) -> GridBacktest:
    """Score models, and the four simple baselines, on the end of a grid. A series model forecasts each cell alone.

    Args:
        models: As for [`backtest`].
        windows: Origins, as far as the later half of the grid holds them.
        step: Steps between origins. Defaults to `prediction_length`, so that windows do not overlap.
        options: `batch_size` and `allow_negative`.
    """
    if not isinstance(grid, Grid | str | Path):
        raise ValueError("Give a file, or the values with their times as `hf_tsfm.Grid(values, start, freq)`.")
    grid = grid if isinstance(grid, Grid) else read_grid(grid)
    values, horizon = grid_values(grid.values), whole_number(prediction_length, "prediction_length", MAX_GRID_HORIZON)
    step = horizon if step is None else whole_number(step, "step")
    seen = np.flatnonzero(~np.isnan(values).all((2, 3)).any(1))
    origins = np.arange(seen[-1] + 1 - horizon, seen[len(seen) // 2] - 1, -step) if len(seen) > 1 else seen[:0]
    origins = origins[
        np.isin(origins - 1, seen) & (np.searchsorted(seen, origins + horizon) > np.searchsorted(seen, origins))
    ]
    origins = origins[: whole_number(windows, "windows")][::-1]
    if not len(origins):
        raise ValueError(
            f"The grid has {len(seen):,} steps with values in every channel, too few to hold back {horizon}. Lower "
            "`prediction_length`."
        )
    if len(origins) < windows:
        notices.warning(f"The later half of the grid holds only {len(origins):,} of the {windows:,} windows.")
    check_size(len(origins) * horizon, values.shape[1:], "Lower `windows`.")
    forecasters = named_forecasters(
        models, **{name: each for name, each in [("device", device), ("dtype", dtype)] if each}
    )
    days = (origins[0] - seen[0]) / grid.calendar.slots
    if unfit := [name for name, needed in GRID_BASELINES.items() if days < needed]:
        notices.warning(f"The history is too short for these baselines, which are left out: {', '.join(unfit)}.")
    for name in (name for name in GRID_BASELINES if name not in unfit):
        if not isinstance(forecasters.setdefault(name, GridBaseline(name)), GridBaseline):
            raise ValueError(f"{name!r} is the label of a baseline. Give your model another.")
    predictions = {
        name: for_grids(each).predict_origins(values, origins, prediction_length=horizon, **grid.timing, **options)
        for name, each in forecasters.items()
    }
    return GridBacktest(grid, origins, values[origins[:, None] + np.arange(horizon)], predictions)
