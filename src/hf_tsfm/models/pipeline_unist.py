"""The grid pipeline: everything between a user's raw counts and UniST's scaled windows."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NoReturn

import numpy as np
import torch

from .calendar_unist import Calendar, other_days
from .grids_unist import Tiles, as_array, check_size, grid_values, read_windows, scaled, value_range
from .histories import whole_number
from .publishing import PublishingPipeline
from .workers import Workers

MAX_GRID_HORIZON = 10_000
MAX_WHOLE_CELLS = 256 * 256  # Attention over more would take hours.
_SCALING_DAYS = 56
_FEEDBACK = 0.6  # The weight of a pass that reads earlier forecasts, beside one that does not. At 1, errors build up.
_BATCH_CELLS = {"cpu": 4096, "other": 262_144}


class UniSTPipeline(PublishingPipeline):
    """Forecasts and fills grids of `(steps, channels, height, width)` or `(steps, height, width)`. NaN is unobserved.

    `start` is the local time of the first step, and `freq` is the step, which must divide a day. `batch_size` counts
    windows of one channel. A channel that is never negative gets no negative values, unless `allow_negative` is set.
    """

    _load_tokenizer = False

    def __call__(self, inputs: Any, **options: Any) -> np.ndarray:
        """[`predict_grid`]."""
        if hasattr(inputs, "columns"):
            self.predict_df(inputs)
        return self.predict_grid(inputs, **{**self._forward_params, **options})

    def predict_df(self, *_: Any, **options: Any) -> NoReturn:
        raise ValueError("UniST reads grids, not tables. For a table, load unitime-mini.")

    def predict_grid(
        self,
        values: Any,
        *,
        start: Any,
        freq: Any,
        prediction_length: int | None = None,
        batch_size: int | None = None,
        allow_negative: bool = False,
    ) -> np.ndarray:
        """The next `prediction_length` steps, by default the model's own number, in the form of `values`."""
        config, calendar, values = self.model.config, Calendar.of(start, freq), as_array(values)
        first = max(0, len(values) - self._steps_read(calendar))
        recent, calendar = grid_values(values, first), Calendar(calendar.slots, calendar.first + first)
        horizon = self._horizon(prediction_length)
        # Only an anchored model can start from a window in which nothing is observed.
        gap = 0 if config.anchored else int(np.isnan(recent[::-1]).all((1, 2, 3)).argmin())
        result = self._forecast(
            recent, np.array([len(recent) - gap]), calendar, gap + horizon, batch_size, allow_negative
        )[0, gap:]
        return result[:, 0] if values.ndim == 3 else result

    def predict_origins(
        self,
        values: Any,
        origins: Any,
        *,
        start: Any,
        freq: Any,
        prediction_length: int | None = None,
        batch_size: int | None = None,
        allow_negative: bool = False,
    ) -> np.ndarray:
        """For each origin, [`predict_grid`] of the steps before it: `(origins, steps, channels, height, width)`."""
        values, origins = grid_values(values), np.asarray(origins)
        if origins.ndim != 1 or origins.dtype.kind not in "iu" or not 0 < origins.min() <= origins.max() <= len(values):
            raise ValueError(f"`origins` must be a list of whole numbers from 1 to {len(values)}.")
        horizon = self._horizon(prediction_length)
        return self._forecast(
            values, origins.astype(int), Calendar.of(start, freq), horizon, batch_size, allow_negative
        )

    def impute_grid(
        self, values: Any, *, start: Any, freq: Any, batch_size: int | None = None, allow_negative: bool = False
    ) -> np.ndarray:
        """`values` with every NaN filled in from what lies around it in space and time, and the rest unchanged."""
        calendar, values = Calendar.of(start, freq), as_array(values)
        filled = grid_values(values)
        low, high = value_range(filled, (0, 2, 3))
        if np.isnan(low).any():
            raise ValueError(f"Channel {np.isnan(low).argmax()} has no observed value. Leave it out.")
        tiles = self._tiles(filled)
        low, high = np.tile([low, high], len(tiles.places))
        while missing := np.isnan(filled).sum():  # A gap longer than the model sees is filled from its ends.
            filled = tiles.join(self._fill(tiles.cut(filled), calendar, low, high, batch_size, allow_negative))
            filled = _with_means(filled) if np.isnan(filled).sum() == missing and len(tiles.places) > 1 else filled
            if np.isnan(filled).sum() == missing:
                raise ValueError("This model needs some patches without any gap to fill the rest. Use unist-mini.")
        return filled.reshape(values.shape)

    def _steps_read(self, calendar: Calendar) -> int:
        config = self.model.config
        return config.context_length + calendar.slots * max(_SCALING_DAYS, config.days_read + 7)

    def _horizon(self, prediction_length: int | None) -> int:
        usual = self.model.config.prediction_length
        steps = usual if prediction_length is None else prediction_length
        return whole_number(steps, "prediction_length", MAX_GRID_HORIZON)

    def _tiles(self, values: np.ndarray) -> Tiles:
        size = self.model.config.tile_size
        if size is None and values[0, 0].size > MAX_WHOLE_CELLS:
            raise ValueError(f"This model reads {MAX_WHOLE_CELLS:,} cells at most. Load it with `tile_size=32`.")
        return Tiles.of(values.shape, size)

    def _in_batches(
        self, work: Callable[[range], np.ndarray], count: int, cells: int, batch_size: int | None
    ) -> Iterator[tuple[range, np.ndarray]]:
        usual = self._batch_size or max(1, _BATCH_CELLS.get(self.device.type, _BATCH_CELLS["other"]) // cells)
        size = whole_number(usual if batch_size is None else batch_size, "batch_size")
        return Workers.current.map(work, Workers.current.ranges(count, size), "windows")

    def _forecast(
        self,
        values: np.ndarray,
        origins: np.ndarray,
        calendar: Calendar,
        horizon: int,
        batch_size: int | None,
        allow_negative: bool,
    ) -> np.ndarray:
        config, tiles = self.model.config, self._tiles(values)
        check_size(len(origins) * horizon, values.shape[1:], "Forecast fewer steps at a time.")
        length, reach, span = config.context_length, config.prediction_length, self._steps_read(calendar)
        lows, highs = (
            np.tile([reduce(each[max(0, origin - span) : origin]) for origin in origins], len(tiles.places)).ravel()
            for reduce, each in zip((np.fmin.reduce, np.fmax.reduce), value_range(values, (2, 3)), strict=True)
        )
        values = tiles.cut(values)
        owners, channels = np.divmod(np.arange(len(lows)), values.shape[1])

        def forecast(rows: range) -> np.ndarray:
            ends, found = origins[owners[rows]], np.empty((len(rows), -(-horizon // reach) * reach, *values.shape[2:]))
            for done in range(0, horizon, reach):
                inputs = read_windows(values, ends + done - length, channels[rows], calendar, config, ends)
                run = partial(self._run, inputs, lows[rows], highs[rows], calendar, allow_negative)
                unaided = run() if config.anchored and done else None
                if own := min(done, length):
                    inputs["past_values"][:, -own:] = found[:, done - own : done]
                part = run()
                if unaided is not None:
                    part = np.where(np.isnan(unaided), part, unaided + _FEEDBACK * (part - unaided))
                found[:, done : done + reach] = part
            return found[:, :horizon]

        results = np.empty((len(lows), horizon, *values.shape[2:]))
        for rows, part in self._in_batches(forecast, len(lows), values[0, 0].size, batch_size):
            results[rows] = part
        results = results.reshape(len(origins), -1, horizon, *values.shape[2:]).swapaxes(1, 2)
        results = _with_means(tiles.join(results))
        if (blind := np.isnan(results).any((0, 1, 3, 4))).any():
            read = f"{config.days_read} days" if config.anchored else f"{length} steps"
            raise ValueError(f"Channel {blind.argmax()} has no observed value in the {read} before the forecast.")
        return results

    def _fill(
        self,
        values: np.ndarray,
        calendar: Calendar,
        lows: np.ndarray,
        highs: np.ndarray,
        batch_size: int | None,
        allow_negative: bool,
    ) -> np.ndarray:
        """Each stretch of steps is filled from the window that has it in its middle."""
        config, filled = self.model.config, values.copy()
        length = config.context_length + config.prediction_length
        stretch = max(1, length // 3)
        gaps = np.add.reduceat(np.isnan(values).any((2, 3)), np.arange(0, len(values), stretch))
        firsts, channels = np.nonzero(gaps)
        firsts = firsts * stretch
        starts = np.clip(firsts - (length - stretch) // 2, 0, max(0, len(values) - length))

        def fill(rows: range) -> np.ndarray:
            inputs = read_windows(values, starts[rows], channels[rows], calendar, config)
            if config.anchored and np.isnan(earlier := inputs["past_period_values"]).any():
                steps = starts[rows, None] + np.arange(length)
                later = other_days(values, steps, channels[rows], steps[:, -1], calendar, config, 1)
                np.copyto(earlier, later, where=np.isnan(earlier))
            return self._run(inputs, lows[channels[rows]], highs[channels[rows]], calendar, allow_negative)

        for rows, windows in self._in_batches(fill, len(starts), values[0, 0].size, batch_size):
            for window, start, first, channel in zip(windows, starts[rows], firsts[rows], channels[rows], strict=True):
                place = filled[first : first + stretch, channel]
                np.copyto(place, window[first - start :][: len(place)], where=np.isnan(place))
        return filled

    def _run(
        self, inputs: dict[str, Any], lows: np.ndarray, highs: np.ndarray, calendar: Calendar, allow_negative: bool
    ) -> np.ndarray:
        """One pass, in the grid's units. A cell with one value in all that is read, such as an empty one, keeps it."""
        config, floors = self.model.config, np.where(allow_negative | (lows < 0), -np.inf, 0)
        parts = [
            each.reshape(len(each), 1, -1, *each.shape[-2:]) for name, each in inputs.items() if name != "calendar"
        ]
        least, most = value_range(read := np.concatenate(parts, 2), 2)
        if config.anchored:  # It needs no common scale, and a window's own keeps the most precision.
            lows, highs = np.fmin.reduce(least, (1, 2, 3)), np.fmax.reduce(most, (1, 2, 3))
        results = self.postprocess(self._forward(self.preprocess(inputs, lows, highs), calendar.slots), lows, highs)
        is_constant = (least == most) & ((~np.isnan(read)).sum(2) > config.context_length) & (len(parts) > 1)
        return np.where(is_constant, least, np.maximum(results.T, floors).T)

    def preprocess(self, inputs: dict[str, Any], lows: np.ndarray, highs: np.ndarray) -> dict[str, torch.Tensor]:
        arrays = {name: each if name == "calendar" else scaled(each.T, lows, highs).T for name, each in inputs.items()}
        return {name: torch.from_numpy(each).to(self.device) for name, each in arrays.items()}

    def _forward(self, tensors: dict[str, torch.Tensor], slots: int) -> np.ndarray:
        if self.model.training:
            self.model.eval()
        with torch.inference_mode():
            output = self.model(**tensors, slots_per_day=slots)
        return output.get("mean_predictions", output.reconstruction).cpu().double().numpy()

    def postprocess(self, results: np.ndarray, lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
        return ((results.T + 1) * (highs / 2 - lows / 2) + lows).T


def _with_means(values: np.ndarray) -> np.ndarray:
    """A tile that was never observed gets the mean of the others at each step."""
    if not (unknown := np.isnan(values)).any():
        return values
    with np.errstate(invalid="ignore"):
        means = np.nansum(values, (-2, -1), keepdims=True) / (~unknown).sum((-2, -1), keepdims=True)
    return np.where(unknown, means, values)
