"""Turns a long or wide DataFrame into regular series, and forecasts back into a DataFrame."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from .columns import (
    find_columns,
    guess_id_column,
    guess_time_column,
    has_standard_time,
    is_row_counter,
    listed,
    plain_name,
    standard_id,
    standard_target,
)
from .date_formats import in_repeated_hour
from .dates import looks_like_dates, read_times
from .histories import per_series
from .numerals import ValueColumn, read_values
from .optional import pd
from .timeline import Timeline

AGGREGATES = ("mean", "median", "sum", "min", "max", "first", "last")
notices = logging.getLogger("hf_tsfm")


def check_aggregate(aggregate: str | None) -> None:
    if aggregate not in (None, *AGGREGATES):
        raise ValueError(f"`aggregate` is {aggregate!r}; choose one of {', '.join(AGGREGATES)}.")


@dataclass(frozen=True)
class TableOptions:
    """How to read a table. Whatever is left out is worked out from the data, or gives an error if it is ambiguous.

    Args:
        id_column: The column that names each series.
        timestamp_column: The time column; or a date and an hour column; or year, month, day and hour columns.
        target: The columns to forecast.
        freq: The step, as a pandas alias.
        date_order: `"dmy"`, `"mdy"` or `"ymd"`, for dates such as 01/02/2024.
        decimal: `"."` or `","`, for numbers such as 1,234.
        missing: Codes that mean no value, such as -9999.
        aggregate: How to combine rows with the same time: mean, median, sum, min, max, first or last.
    """

    id_column: Any = None
    timestamp_column: Any = None
    target: Any = None
    freq: Any = None
    date_order: str | None = None
    decimal: str | None = None
    missing: Any = None
    aggregate: str | None = None

    @property
    def missing_codes(self) -> Sequence[Any]:
        return self.missing if pd.api.types.is_list_like(self.missing) else [self.missing] * (self.missing is not None)

    @classmethod
    def taken_from(cls, options: dict[str, Any]) -> "TableOptions":
        """Remove the table options from the arguments of a call."""
        if options.pop("future_df", None) is not None:
            raise ValueError("Numeric covariates (`future_df`) are not supported yet. Leave it out.")
        return cls(**{each.name: options.pop(each.name, None) for each in fields(cls)})


@dataclass
class Panel:
    """The series of a table on their regular grids: for each id in order of appearance, one per target."""

    values: list[np.ndarray]
    timeline: Timeline
    ids: Any  # A pandas Series named as the id column, or None for a wide table.
    targets: list[Any]
    time_column: Any
    period: Any = None  # The frequency of a time column that held pandas periods.
    notes: Any = None  # The columns that `to_panel` set aside, indexed and sorted by id number and place on the grid.

    @property
    def lasts(self) -> np.ndarray:
        """The place of each series' last step."""
        return np.array([len(values) - 1 for values in self.values])

    @cached_property
    def freqs(self) -> list[str | None]:
        return [freq for freq in self.timeline.freqs for _ in self.targets]

    def name(self, series: int) -> str:
        item, target = divmod(series, len(self.targets))
        if self.ids is None:
            return str(self.targets[target])
        return f"{self.ids.iloc[item]}" + (f"/{self.targets[target]}" if len(self.targets) > 1 else "")

    def label(self, series: int) -> str:
        return repr(self.name(series))

    def per_series(self, value: Any, name: str) -> list[Any]:
        """One entry for each series, from one for all, one for each id, or one for each series."""
        if pd.api.types.is_list_like(value) and len(value) * len(self.targets) == len(self.values):
            return [each for each in per_series(value, len(value), name) for _ in self.targets]
        return per_series(value, len(self.values), name)

    def times(self, series: np.ndarray, places: np.ndarray) -> Any:
        stamps = self.timeline.stamps(series // len(self.targets), places)
        return stamps if self.period is None else stamps.to_period(self.period)

    def frame(self, series: np.ndarray, places: np.ndarray | None, columns: dict[str, Any]) -> Any:
        """A row for each of `series`: its id, the time at its entry of `places`, its target name, then `columns`."""
        item, target = np.divmod(series, len(self.targets))
        keys = {} if self.ids is None else {self.ids.name: self.ids.array.take(item)}
        if places is not None:
            keys[self.time_column] = self.times(series, places)
        taken = {"target_name", "scope", *columns}
        keys = {f"input_{name}" if name in taken else name: values for name, values in keys.items()}
        return pd.DataFrame({**keys, "target_name": pd.Index(self.targets).array.take(target), **columns})

    def forecast_frame(self, quantiles: np.ndarray, point: np.ndarray, levels: Sequence[float]) -> Any:
        count, horizon = point.shape
        places = self.lasts[:, None] + 1 + np.arange(horizon)
        columns = {str(level): quantiles[..., index].ravel() for index, level in enumerate(levels)}
        return self.frame(
            np.repeat(np.arange(count), horizon), places.ravel(), {"predictions": point.ravel(), **columns}
        )


def _flat(table: Any) -> Any:
    """The table with a meaningful index moved into its columns."""
    if isinstance(table, pd.Series):
        table = table.to_frame("target" if table.name is None else table.name)
    if not isinstance(table, pd.DataFrame):
        raise ValueError(f"Expected a pandas DataFrame, not {type(table).__name__}. For arrays, use predict_quantiles.")
    if table.columns.nlevels > 1:
        table = table.set_axis(["/".join(filter(None, map(str, name))) for name in table.columns], axis=1)
    if not table.columns.is_unique:
        raise ValueError(f"Column {table.columns[table.columns.duplicated()][0]!r} appears twice. Rename one.")
    if len(table) and "target" in table and pd.api.types.is_list_like(table["target"].iloc[0]):
        raise ValueError(
            "Each row of this table holds a whole series, as for training. Forecasting takes a row per time."
        )
    index = table.index
    dated = [looks_like_dates(index[:50].get_level_values(level).to_series()) for level in range(index.nlevels)]
    if index.names == [None] and (not dated[0] or has_standard_time(table)):
        return table
    time_level = dated.index(True) if any(dated) else index.nlevels - 1
    names = [name or ("timestamp" if level == time_level else "item_id") for level, name in enumerate(index.names)]
    if None in index.names and (
        has_standard_time(table) or len(set(names)) < len(names) or (not any(dated) and guess_time_column(table))
    ):
        return table.reset_index(drop=True)  # The leftover index of a concat or groupby.
    return table.drop(columns=names, errors="ignore").rename_axis(names).reset_index()


def _without_empty_rows(table: Any) -> Any:
    filled = table.notna().any(axis=1)
    if not filled.any():
        raise ValueError("The table has no rows of data.")
    return table if filled.all() else table[filled]


def _set_aside(table: Any, notes: Sequence[Any], options: TableOptions) -> tuple[Any, Any]:
    names = find_columns(table, notes, "text_column")
    for option in ("id_column", "timestamp_column", "target"):
        named = [] if getattr(options, option) is None else find_columns(table, getattr(options, option), option)
        if clash := [name for name in names if name in named]:
            raise ValueError(f"Column {clash[0]!r} is the `{option}`, so it cannot also go into the text.")
    return table.drop(columns=names), table[names]


def _row_order(table: Any, codes: np.ndarray, wide: bool) -> Any:
    """Times for a table without a time column: its own ascending integer index, or else each series' row numbers."""
    notices.warning("The table has no time column, so the order of its rows is taken as time.")
    index = table.index
    if (
        wide
        and "file" not in table.attrs
        and index.dtype.kind in "iu"
        and index.is_unique
        and index.is_monotonic_increasing
    ):
        return pd.Index(index.to_numpy(np.int64))
    return pd.Index(pd.Series(codes).groupby(codes).cumcount())


def _collapse(values: np.ndarray, times: Any, new: np.ndarray, aggregate: str | None, describe: Any) -> np.ndarray:
    """One row for each run of rows with the same id and time; `new` marks the first of each."""
    starts = np.flatnonzero(new)
    groups = pd.DataFrame(values).groupby(new.cumsum())
    if aggregate is not None:
        return (groups.sum(min_count=1) if aggregate == "sum" else groups.agg(aggregate)).to_numpy()
    low = np.fmin.reduceat(values, starts)
    conflicts = np.flatnonzero((np.fmax.reduceat(values, starts) > low).any(1))
    sizes = np.diff(starts, append=len(new))
    if len(conflicts) and isinstance(times, pd.DatetimeIndex) and times.tz is None:
        at = starts[conflicts]
        nearest = np.minimum(abs(times[at] - times[at - 1]), abs(times[(at + sizes[conflicts]) % len(new)] - times[at]))
        seasonal = in_repeated_hour(times[at]) & (sizes[conflicts] == 2) & (nearest <= np.timedelta64(1, "h"))
        low[conflicts[seasonal]] = (values[at[seasonal]] + values[at[seasonal] + 1]) / 2
        low = np.where(np.isnan(low), np.fmin.reduceat(values, starts), low)
        conflicts = conflicts[~seasonal]
    if len(conflicts):
        row = starts[conflicts[0]]
        raise ValueError(
            f"{describe(row)} has {sizes[conflicts[0]]} rows at {times[row]} with different values. If a second column "
            "holds the hour, name both in `timestamp_column`; if one tells series apart, name it in `id_column`; or "
            "combine the rows with `aggregate` (mean, sum, last, ...)."
        )
    return low


def _choose_targets(
    table: Any, candidates: dict[Any, ValueColumn], taken: list[Any], options: TableOptions
) -> list[Any]:
    if options.target is not None:
        targets = find_columns(table, options.target, "target")
        if clash := [name for name in targets if name in taken]:
            raise ValueError(f"Column {clash[0]!r} is the time or the id, so it cannot also be a `target`.")
    else:
        others = [name for name in candidates if name not in taken]
        targets = standard_target(table[others], taken) or [name for name in others if not candidates[name].is_text]
        chosen = set(targets)
        if targets and (skipped := [name for name in others if name not in chosen]):
            reason = (
                "they hold text"
                if all(candidates[name].is_text for name in skipped)
                else "name them in `target` to add them"
            )
            notices.warning(f"Columns not forecast ({reason}): {listed(skipped)}.")
    if not targets:
        raise ValueError(f"The table has no numeric column to forecast. Its columns are {listed(table.columns)}.")
    return targets


def to_panel(table: Any, options: TableOptions, notes: Sequence[Any] | None = None) -> Panel:
    """Check a table and lay its series on regular grids. `table` is left unchanged.

    Args:
        notes: Columns to set aside as [`Panel.notes`], which are then neither time, id nor values.
    """
    check_aggregate(options.aggregate)
    whole = _flat(table)
    table, aside = _without_empty_rows(whole), None
    if notes is not None:
        table, aside = _set_aside(table, notes, options)
        whole = table
    id_columns = (
        standard_id(table) if options.id_column is None else find_columns(table, options.id_column, "id_column")
    )
    named_targets = [] if options.target is None else find_columns(table, options.target, "target")
    if len(id_columns) > 1:
        raise ValueError("`id_column` takes one column. Join the others into it first.")
    if options.timestamp_column is None:
        time_columns = guess_time_column(table.drop(columns=id_columns + named_targets))
    else:
        time_columns = find_columns(table, options.timestamp_column, "timestamp_column")
    all_values = whole.shape[1] == 1 or all(kind.kind in "iuf" for kind in whole.dtypes)
    if all_values and not time_columns + id_columns:
        table = whole  # Without times, a row's place is its time, even if it is empty.
    times = read_times([table[name] for name in time_columns], options.date_order) if time_columns else None

    others = [name for name in table if name not in time_columns + id_columns]
    hint = table.attrs.get("decimal")
    plain = (options.decimal or hint) == "."
    if named_targets and id_columns:
        others = named_targets
    others = [name for name in others if name in named_targets or not is_row_counter(table[name])]
    columns = {name: ValueColumn(table[name], options.missing_codes, plain) for name in others}
    if not id_columns:
        free = [name for name in columns if name not in named_targets]
        id_columns = guess_id_column(table[free], times, [name for name in free if columns[name].has_text])
    targets = _choose_targets(table, columns, time_columns + id_columns, options)
    values = read_values([columns[name] for name in targets], options.decimal, hint)

    codes, ids = np.zeros(len(table), np.int32), None
    if id_columns:
        column = table[id_columns[0]]
        if column.hasnans:
            raise ValueError(f"Column {column.name!r} is empty in row {column.isna().idxmax()}. Give every row an id.")
        codes = pd.factorize(column)[0].astype(np.int32)
        ids = column.iloc[np.searchsorted(np.maximum.accumulate(codes), np.arange(codes.max() + 1, dtype=np.int32))]
        if table.attrs.get("compact") and ids.dtype == "category":
            ids = ids.astype(ids.cat.categories.dtype)
    times = _row_order(table, codes, ids is None) if times is None else times
    time_column = time_columns[0] if time_columns else "step"
    yearly = plain_name(time_column) == "year" or (
        times.dtype.kind == "i" and 1800 <= times.min() <= times.max() <= 2100
    )
    freq = "YS" if options.freq is None and times.dtype.kind == "i" and yearly else options.freq
    series, timeline, aside = _on_grids(values, times, codes, ids, freq, options.aggregate, aside)
    period = getattr(table[time_column].dtype, "freq", None) if time_columns else None
    return Panel(series, timeline, ids, targets, time_column, period, aside)


def _on_grids(
    values: np.ndarray, times: Any, codes: np.ndarray, ids: Any, freq: Any, aggregate: str | None, notes: Any
) -> tuple[list[np.ndarray], Timeline, Any]:
    def describe(item: int) -> str:
        return "The table" if ids is None else f"Series {str(ids.iloc[item])!r}"

    ticks = times.asi8 if isinstance(times, pd.DatetimeIndex) else times.to_numpy()
    if ((codes[1:] < codes[:-1]) | ((codes[1:] == codes[:-1]) & (ticks[1:] < ticks[:-1]))).any():
        order = np.lexsort((ticks, codes))
        values, times, ticks, codes = values[order], times[order], ticks[order], codes[order]
        notes = None if notes is None else notes.iloc[order]
    new = np.concatenate([[True], (codes[1:] != codes[:-1]) | (ticks[1:] != ticks[:-1])])
    if not new.all():
        values = _collapse(values, times, new, aggregate, lambda row: describe(codes[row]))
        times, codes = times[new], codes[new]

    timeline = Timeline(
        times, np.diff(np.searchsorted(codes, np.arange(codes[-1] + 2, dtype=codes.dtype))), describe, freq
    )
    if notes is not None:
        kept = new.cumsum() - 1
        notes = notes.set_axis(pd.MultiIndex.from_arrays([codes[kept], timeline.places[kept]]))
    ends = timeline.lengths.cumsum()
    grid = values.T
    if absent := int(ends[-1]) - len(times):
        notices.warning(f"{absent:,} of {ends[-1]:,} time steps have no row, and count as unobserved.")
        grid = np.full((values.shape[1], ends[-1]), np.nan)
        grid[:, (ends - timeline.lengths)[codes] + timeline.places] = values.T
    bounds = zip((ends - timeline.lengths).tolist(), ends.tolist(), strict=True)
    return [row[start:end] for start, end in bounds for row in grid], timeline, notes
