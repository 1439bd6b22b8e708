"""The forecasting pipeline: everything between a user's arrays or tables and a model's quantiles."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch

from .frames import Panel, TableOptions
from .frequency import default_horizon, parse_frequency
from .histories import (
    MAX_HORIZON,
    MAX_OUTPUT_VALUES,
    Histories,
    Scaled,
    check_levels,
    per_series,
    split_series,
    usable_end,
    whole_number,
)
from .publishing import PublishingPipeline
from .quantiles import at_levels, carry_spread, error_offsets
from .texts import check_texts, read_panel, texts_at
from .workers import Workers

_CALIBRATION_LEVELS = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
_CALIBRATION_ORIGINS = 24
_CALIBRATION_STEPS = 1024  # History beyond the model's own that calibration reads.
_CALIBRATION_MINIMUM = 16


@dataclass(frozen=True)
class Sampling:
    """For models that sample. Without `num_samples`, the model's own number holds."""

    seed: int = 0
    num_samples: int | None = None


class ForecastingPipeline(PublishingPipeline):
    """Forecasts series of any length and scale, for any horizon and quantile levels.

    A model's subclass says how far it sees and reaches, and gives the step from scaled histories to quantiles.
    """

    max_reach = 2 * MAX_HORIZON  # Steps from the last observed value to the end of a forecast.
    _load_tokenizer = True

    @property
    @abstractmethod
    def model_context_length(self) -> int: ...

    @property
    @abstractmethod
    def model_prediction_length(self) -> int:
        """Steps of one pass. Longer horizons roll over."""

    @property
    @abstractmethod
    def model_levels(self) -> Sequence[float]:
        """The ascending levels of `_forward`; `[0.5]` for a point forecaster."""

    @abstractmethod
    def _forward(self, values: np.ndarray, *, histories: Histories, horizon: int, sampling: Sampling) -> np.ndarray:
        """Scaled `(series, steps)` values, NaN where unobserved, to `(series, horizon, levels)` on that scale."""

    @abstractmethod
    def _embed(self, values: np.ndarray, histories: Histories) -> np.ndarray: ...

    def __call__(self, inputs: Any, **options: Any) -> Any:
        """[`predict_df`] for a DataFrame, and [`predict_quantiles`] for one series or a list of them."""
        predict = self.predict_df if hasattr(inputs, "columns") else self.predict_quantiles
        return predict(inputs, **{**self._forward_params, **options})

    def predict_df(
        self,
        df: Any,
        *,
        prediction_length: int | None = None,
        quantile_levels: Sequence[float] = (0.1, 0.5, 0.9),
        text_column: Any = None,
        **options: Any,
    ) -> Any:
        """Forecast every series of a long or wide DataFrame.

        Args:
            text_column: A column whose latest entry for each id is that id's text.
            options: The fields of [`TableOptions`] (`id_column`, `timestamp_column`, `target`, `freq`, `date_order`,
                `decimal`, `missing`, `aggregate`), and the other arguments of [`predict_quantiles`].

        Returns:
            The id column if there is one, the time column, `target_name`, `predictions` (the median), and a column for
            each level. Series keep their order of first appearance.
        """
        table_options = TableOptions.taken_from(options)
        levels = check_levels(quantile_levels)
        panel = read_panel(df, table_options, text_column)
        quantiles, point = self.predict_panel(
            panel, prediction_length=prediction_length, quantile_levels=levels, **options
        )
        return panel.forecast_frame(quantiles, point, levels)

    def predict_panel(self, panel: Panel, *, text: Any = None, **options: Any) -> tuple[np.ndarray, np.ndarray]:
        """[`predict_quantiles`] for the series of a table. `text` may also have one entry for each id."""
        texts = texts_at(panel, text, range(len(panel.values)), panel.lasts)
        return self.predict_quantiles(panel.values, freq=panel.freqs, text=texts, names=panel.label, **options)

    def predict_quantiles(
        self,
        inputs: Any,
        *,
        prediction_length: int | None = None,
        quantile_levels: Sequence[float] = (0.1, 0.5, 0.9),
        freq: Any = None,
        text: str | Sequence[str | None] | None = None,
        seed: int = 0,
        num_samples: int | None = None,
        batch_size: int | None = None,
        context_length: int | None = None,
        allow_negative: bool = False,
        names: Callable[[int], str] = str,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Forecast a list of 1-D series (lists, arrays, tensors or pandas Series), or a single one. NaN is unobserved.

        Args:
            prediction_length: Steps to forecast. The default suits the frequency, and is 24 without one.
            freq: The step as a pandas alias, for all series or for each.
            text: What the model is told, for all series or for each.
            seed: For models that sample. Every series gets the same random stream.
            num_samples: For models that sample, the number of paths.
            context_length: Read at most this many steps of history.
            allow_negative: Let a history that is never negative get negative quantiles.
            names: Names a series in an error, given its position.

        Returns:
            Quantiles `(series, prediction_length, levels)` and the median `(series, prediction_length)`, as float64.
        """
        if isinstance(seed, bool) or not isinstance(seed, int | np.integer) or seed < 0:
            raise ValueError(f"`seed` is {seed!r}; it must be a whole number of at least 0.")
        levels, sampling = check_levels(quantile_levels), Sampling(int(seed), num_samples)
        calibrate = len(self.model_levels) == 1 and levels != [0.5]
        histories, gaps = self.preprocess(inputs, freq, text, context_length, names, _CALIBRATION_STEPS * calibrate)
        horizon = default_horizon(histories.freqs[0]) if prediction_length is None else prediction_length
        horizon = whole_number(horizon, "prediction_length", min(MAX_HORIZON, self.max_reach))
        if horizon + gaps.max() > self.max_reach:
            raise ValueError(
                f"Series {names(int(gaps.argmax()))} ends with {gaps.max():,} unobserved steps, and this model reaches "
                f"{self.max_reach:,} past the last value. Drop those steps, or leave the series out."
            )
        if len(histories) * horizon * (len(levels) + 1) > MAX_OUTPUT_VALUES:
            raise ValueError(
                f"The result would hold over {MAX_OUTPUT_VALUES:,} values. Forecast fewer series at a time."
            )

        def forecast(rows: np.ndarray) -> np.ndarray:
            batch, reach = histories.take(rows), horizon + int(gaps[rows].max())
            quantiles, known = self._predict(batch, reach, sampling), self.model_levels
            if calibrate:
                offsets = [
                    self._calibrate(batch.take([at]), reach, horizon, sampling, names(row))
                    for at, row in enumerate(rows)
                ]
                quantiles, known = quantiles + np.stack(offsets), _CALIBRATION_LEVELS
            if reach > horizon:
                quantiles = np.take_along_axis(quantiles, gaps[rows, None, None] + np.arange(horizon)[:, None], 1)
            return self.postprocess(at_levels(quantiles, known, [*levels, 0.5]), batch, allow_negative)

        results = np.empty((len(histories), horizon, len(levels) + 1))
        for rows, part in Workers.current.map(forecast, list(self._batches(histories, batch_size, gaps)), "series"):
            results[rows] = part
        return np.ascontiguousarray(results[..., :-1]), np.ascontiguousarray(results[..., -1])

    def embed(
        self,
        inputs: Any,
        *,
        freq: Any = None,
        text: Any = None,
        batch_size: int | None = None,
        context_length: int | None = None,
    ) -> np.ndarray:
        """A `(series, hidden_size)` summary of each series' shape, whatever its level and scale."""
        histories, gaps = self.preprocess(inputs, freq, text, context_length)
        results = np.empty((len(histories), self.model.config.hidden_size))
        for rows in self._batches(histories, batch_size, gaps):
            batch = histories.take(rows)
            with torch.inference_mode():
                results[rows] = self._embed(Scaled.of(batch.values, self.model_context_length).values, batch)
        return results

    def preprocess(
        self,
        inputs: Any,
        freq: Any,
        text: Any,
        context_length: int | None,
        names: Callable[[int], str] = str,
        extra: int = 0,
    ) -> tuple[Histories, np.ndarray]:
        """The usable end of each series, and how many unobserved steps lie between it and the forecast."""
        series = split_series(inputs)
        length = self.model_context_length + extra
        if context_length is not None:
            length = min(length, whole_number(context_length, "context_length"))
        freqs, texts = per_series(freq, len(series), "freq"), per_series(text, len(series), "text")
        for each in set(freqs) - {None}:
            parse_frequency(each)
        check_texts(texts)
        ends = [usable_end(each, length, partial(names, row)) for row, each in enumerate(series)]
        return Histories([values for values, _ in ends], freqs, texts), np.array([gap for _, gap in ends])

    def postprocess(self, quantiles: np.ndarray, histories: Histories, allow_negative: bool) -> np.ndarray:
        if allow_negative or not (quantiles < 0).any():
            return quantiles
        floors = [-np.inf if (values < 0).any() else 0.0 for values in histories.values]
        return np.maximum(quantiles, np.array(floors)[:, None, None])

    def _batches(self, histories: Histories, batch_size: int | None, gaps: np.ndarray) -> Iterator[np.ndarray]:
        """Rows in batches of similar length, so that little is padding."""
        usual = self._batch_size or (128 if self.device.type == "cpu" else 1024)
        most = whole_number(usual if batch_size is None else batch_size, "batch_size")
        size = Workers.current.batch_size(len(histories), most)
        passes = gaps // self.model_prediction_length
        order = np.lexsort(([len(values) for values in histories.values], passes))
        for group in np.split(order, np.flatnonzero(np.diff(passes[order])) + 1):
            yield from (group[start : start + size] for start in range(0, len(group), size))

    def _predict(self, histories: Histories, horizon: int, sampling: Sampling) -> np.ndarray:
        """The model's own levels in the series' units, rolling over on the median past the model's reach."""
        reach, length, levels = self.model_prediction_length, self.model_context_length, self.model_levels
        scaled = Scaled.of(histories.values, length)
        values, parts = scaled.values, []
        if self.model.training:  # Setting the mode takes a fifth of a single forecast.
            self.model.eval()
        for done in range(0, horizon, reach):
            with torch.inference_mode():
                parts.append(
                    self._forward(values, histories=histories, horizon=min(reach, horizon - done), sampling=sampling)
                )
            if done + reach < horizon:
                median = at_levels(parts[-1], levels, [0.5])[..., 0]
                values = np.concatenate([values, median], 1, dtype=np.float32)[:, -length:]
        quantiles = np.concatenate(parts, 1, dtype=np.float64)
        if len(parts) > 1:
            median = at_levels(quantiles, levels, [0.5])
            quantiles = median + carry_spread(quantiles - median, reach)
        return scaled.restore(quantiles)

    def _calibrate(self, history: Histories, reach: int, horizon: int, sampling: Sampling, name: str) -> np.ndarray:
        """Quantile offsets for a point forecaster, from its errors at earlier origins of the same series."""
        values = history.values[0]
        seen = np.flatnonzero(~np.isnan(values))
        if values[seen].min() == values[seen].max():
            return np.zeros((reach, len(_CALIBRATION_LEVELS)))
        if len(seen) < _CALIBRATION_MINIMUM:
            raise ValueError(
                f"This model has no quantile head, and series {name} has only {len(seen)} values to calibrate "
                "intervals "
                f"on; that takes {_CALIBRATION_MINIMUM}. Set `quantile_levels` to 0.5 alone."
            )
        ends = seen[min(self.model_context_length, len(seen) // 2) - 1 : -1] + 1
        ends = ends[np.unique(np.linspace(0, len(ends) - 1, _CALIBRATION_ORIGINS).round().astype(int))]
        leads = min(horizon, max(1, (len(values) - ends[0]) // 2))
        earlier = history.take([0] * len(ends)).with_values([values[:end] for end in ends])
        actual = np.pad(values, (0, leads), constant_values=np.nan)[ends[:, None] + np.arange(leads)]
        return error_offsets(actual - self._predict(earlier, leads, sampling)[..., 0], reach, _CALIBRATION_LEVELS)
