"""Everything that can forecast a grid beside UniST: the simple baselines, and any series model run on each cell."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from hf_tsfm.models.calendar_unist import Calendar
from hf_tsfm.models.grids_unist import check_size, grid_values
from hf_tsfm.models.histories import MAX_HORIZON, whole_number

GRID_BASELINES = {"repeat-last": 0, "yesterday": 1, "last-week": 7, "historical-average": 7}  # The days each needs.
USUAL_HORIZON = 6
CELL_HISTORY = 512
_CELLS_AT_ONCE = 16_384


def _means_by_slot(values: np.ndarray, week: int) -> np.ndarray:
    table = pd.DataFrame(values.reshape(len(values), -1))
    return table.groupby(table.index % week).mean().reindex(range(week)).to_numpy().reshape(week, *values.shape[1:])


@dataclass(frozen=True)
class GridBaseline:
    """One of `GRID_BASELINES`. Where it has nothing to go on, it repeats the cell's last observed value.

    Args:
        known: The steps that the historical average is taken over. Defaults to those before the first origin.
    """

    name: str
    known: int | None = None

    def predict_origins(
        self, values: Any, origins: Any, *, start: Any, freq: Any, prediction_length: int | None = None, **_: Any
    ) -> np.ndarray:
        values, origins, slots = grid_values(values), np.asarray(origins), Calendar.of(start, freq).slots
        leads = np.arange(USUAL_HORIZON if prediction_length is None else prediction_length)
        steps = origins[:, None] + leads
        if self.name == "historical-average":
            result = _means_by_slot(values[: self.known or origins.min()], 7 * slots)[steps % (7 * slots)]
        else:
            lag = {"repeat-last": 1, "yesterday": slots, "last-week": 7 * slots}[self.name]
            sources = steps - lag * (leads // lag + 1)
            result = values[sources.clip(0)]
            result[sources < 0] = np.nan
        if (unknown := np.isnan(result)).any():
            lasts = pd.DataFrame(values.reshape(len(values), -1)).ffill().to_numpy().reshape(values.shape)
            result = np.where(unknown, lasts[origins - 1, None], result)
        return result


@dataclass(frozen=True)
class PerCell:
    """The median of a series forecaster, which sees each cell alone. A cell that was never observed stays NaN."""

    forecaster: Any

    def predict_cells(
        self, values: np.ndarray, places: np.ndarray, context_length: int | None = None, **options: Any
    ) -> np.ndarray:
        """`(places, steps)`. Each place is an origin, a channel, a row and a column."""
        result, length = np.full((len(places), options["prediction_length"]), np.nan), context_length or CELL_HISTORY
        for first in range(0, len(places), _CELLS_AT_ONCE):
            chunk = places[first : first + _CELLS_AT_ONCE].tolist()
            histories = [values[max(0, origin - length) : origin, *cell] for origin, *cell in chunk]
            if len(rows := np.flatnonzero([not np.isnan(each).all() for each in histories])):
                histories = [histories[row] for row in rows]
                result[first + rows] = self.forecaster.predict_quantiles(histories, quantile_levels=[0.5], **options)[1]
        return result

    def predict_origins(
        self, values: Any, origins: Any, *, start: Any, prediction_length: int | None = None, **options: Any
    ) -> np.ndarray:
        values, horizon = grid_values(values), USUAL_HORIZON if prediction_length is None else prediction_length
        check_size(len(origins) * whole_number(horizon, "prediction_length", MAX_HORIZON), values.shape[1:])
        places = np.indices(shape := (len(origins), *values.shape[1:])).reshape(4, -1).T
        places[:, 0] = np.asarray(origins)[places[:, 0]]
        result = self.predict_cells(values, places, prediction_length=horizon, **options)
        return np.moveaxis(result.reshape(*shape, horizon), -1, 1)

    def predict_grid(self, values: np.ndarray, **options: Any) -> np.ndarray:
        return self.predict_origins(values, [len(values)], **options).reshape(-1, *values.shape[1:])


def for_grids(forecaster: Any) -> Any:
    return forecaster if hasattr(forecaster, "predict_origins") else PerCell(forecaster)
