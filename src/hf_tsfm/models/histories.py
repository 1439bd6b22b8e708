"""Checks the series and settings of a forecasting call, and puts series on a common scale."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from .optional import pd

MAX_HORIZON = 100_000
MAX_OUTPUT_VALUES = 1_000_000_000


@dataclass
class Histories:
    """Series that end on an observed value, each with what the model is told about it."""

    values: list[np.ndarray]
    freqs: list[Any]
    texts: list[str | None]

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Iterable[int]) -> "Histories":
        rows = list(rows)
        columns: list[list[Any]] = [self.values, self.freqs, self.texts]
        return Histories(*([column[row] for row in rows] for column in columns))

    def with_values(self, values: list[np.ndarray]) -> "Histories":
        return replace(self, values=values)


@dataclass
class Scaled:
    """A batch in float32 with zero mean and unit variance, padded on the left with NaN, and the way back."""

    values: np.ndarray
    loc: np.ndarray
    scale: np.ndarray  # 0 for a constant series.

    @classmethod
    def of(cls, series: Sequence[np.ndarray], length: int) -> "Scaled":
        values = np.full((len(series), min(length, max(map(len, series)))), np.nan)
        for row, each in zip(values, series, strict=True):
            row[-len(each) :] = each[-len(row) :]
        last = values[:, -1:].copy()
        values -= last
        reach = np.fmax.reduce(np.abs(values), 1, keepdims=True)  # Squares of the values themselves could overflow.
        values /= np.where(reach > 0, reach, 1)
        mean, deviation = np.nanmean(values, 1, keepdims=True), np.nanstd(values, 1, keepdims=True)
        values = (values - mean) / np.where(deviation > 0, deviation, 1)
        return cls(values.astype(np.float32), last + mean * reach, deviation * reach)

    def restore(self, forecasts: np.ndarray) -> np.ndarray:
        """`(series, horizon, levels)` in the series' own units."""
        return self.loc[..., None] + self.scale[..., None] * forecasts


def whole_number(value: Any, name: str, most: int | None = None) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise ValueError(f"`{name}` is {value!r}; it must be a whole number of at least 1.")
    if most is not None and int(value) > most:
        raise ValueError(f"`{name}` is {value:,}; the limit is {most:,}.")
    return int(value)


def check_format(version: int, newest: int, what: str = "This checkpoint") -> None:
    if version > newest:
        raise ValueError(f"{what} has format version {version}. Upgrade hf-tsfm to open it.")


def check_levels(levels: Any) -> list[float]:
    levels = np.atleast_1d(levels).tolist()
    if (
        not levels
        or not all(isinstance(level, float) and 0 < level < 1 for level in levels)
        or len(set(levels)) < len(levels)
    ):
        raise ValueError(
            f"`quantile_levels` is {levels}; give distinct levels between 0 and 1, such as 0.1, 0.5 and 0.9."
        )
    return levels


def per_series(value: Any, count: int, name: str) -> list[Any]:
    """One entry for each series, from one for all or a sequence of them."""
    if isinstance(value, Mapping):
        raise ValueError(f"`{name}` takes one value, or a list with one for each series.")
    values = [value] * count if isinstance(value, str) or not isinstance(value, Iterable) else list(value)
    if len(values) != count:
        raise ValueError(f"`{name}` has {len(values)} entries for {count} series. Give one, or one for each series.")
    return values


def _in_time_order(series: Any) -> Any:
    """The values of a pandas Series, sorted by its index if that holds times."""
    dated = isinstance(series.index, pd.DatetimeIndex | pd.PeriodIndex)
    return (series.sort_index(kind="stable") if dated and not series.index.is_monotonic_increasing else series).array


def split_series(inputs: Any) -> Sequence[Any]:
    """A sequence of series, from that or from a single series."""
    if hasattr(inputs, "columns") or isinstance(inputs, str | bytes | Mapping) or not isinstance(inputs, Iterable):
        raise ValueError(
            f"Expected a series or a list of series, not {type(inputs).__name__}. For tables, use predict_df."
        )
    inputs = _in_time_order(inputs) if hasattr(inputs, "iloc") else inputs
    inputs = inputs if hasattr(inputs, "__getitem__") else list(inputs)
    if getattr(inputs, "ndim", 1) == 0 or not len(inputs):
        raise ValueError("There is no series to forecast.")
    first = inputs[0]
    single = isinstance(first, Real | str) or not hasattr(first, "__len__") or getattr(first, "ndim", 1) == 0
    return [inputs] if single else inputs


def _as_floats(series: Any, name: Callable[[], str]) -> np.ndarray:
    try:
        if hasattr(series, "detach"):  # A tensor; reading a file should not wait for torch to be imported.
            series = series.detach().cpu().double().numpy()
        if getattr(getattr(series, "dtype", None), "kind", "f") in "cmM":
            raise TypeError(f"its type is {series.dtype}")
        if hasattr(series, "to_numpy") and hasattr(series, "isna"):
            series = series.to_numpy(np.float64, na_value=np.nan)
        elif isinstance(series, np.ma.MaskedArray):
            series = np.ma.filled(series.astype(np.float64), np.nan)
        try:
            values = np.asarray(series, np.float64)
        except TypeError:
            values = pd.Series(series).to_numpy(np.float64, na_value=np.nan)  # It may hold pandas' NA.
    except (TypeError, ValueError) as error:
        raise ValueError(f"Series {name()} is not all numbers ({error}). Use NaN for missing values.") from error
    if values.ndim != 1:
        raise ValueError(f"Series {name()} has shape {values.shape}. Give each series as one row of numbers.")
    return values


def usable_end(series: Any, length: int, name: Callable[[], str]) -> tuple[np.ndarray, int]:
    """Up to `length` steps as float64, from an observed value to the last one; and how many steps follow that."""
    series = _in_time_order(series) if hasattr(series, "iloc") and series.ndim == 1 else series
    if not hasattr(series, "__len__") or getattr(series, "ndim", 1) == 0 or isinstance(series, str | Mapping):
        raise ValueError(f"Series {name()} is {series!r}. Give each series as one row of numbers.")
    values, gap = _as_floats(series[-length:], name), 0
    if not len(values) or values[0] != values[0] or values[-1] != values[-1]:
        values = _as_floats(series, name) if len(series) > length else values
        seen = np.flatnonzero(~np.isnan(values))
        if not len(seen):
            raise ValueError(f"Series {name()} has no observed value. Leave it out, or name the others in `target`.")
        values, gap = (
            values[seen[np.searchsorted(seen, seen[-1] - length + 1)] : seen[-1] + 1],
            len(values) - 1 - seen[-1],
        )
    if np.isinf(values).any():
        raise ValueError(f"Series {name()} holds an infinite value. Replace it with NaN or a number.")
    if gap > MAX_HORIZON:
        raise ValueError(f"Series {name()} ends with {gap:,} unobserved steps; the limit is {MAX_HORIZON:,}.")
    return values, int(gap)
