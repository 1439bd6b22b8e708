"""Turns a table of events, each with a time and a position, into a grid."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hf_tsfm.data.grids import Grid
from hf_tsfm.data.tables import read_table
from hf_tsfm.models.calendar_unist import DAY_SECONDS, clock_time, slots_per_day
from hf_tsfm.models.columns import find_columns, guess_time_column, listed, plain_name
from hf_tsfm.models.dates import read_times
from hf_tsfm.models.frames import TableOptions, notices
from hf_tsfm.models.grids_unist import check_size
from hf_tsfm.models.histories import whole_number
from hf_tsfm.models.numerals import MISSING_WORDS, ValueColumn, read_values

_NAMES = {"latitude": "lat|latitude", "longitude": "lon|lng|long|longitude"}
_CORE = (0.05, 0.95)  # The quantiles between which most events lie.
_SAMPLE = 100_000
_FAR = 5  # A position this many times their range beyond them is a fault.


def _position_column(table: pd.DataFrame, given: Any, role: str) -> Any:
    if given is not None:
        return find_columns(table, given, f"{role}_column")[0]
    found = [name for name in table if re.search(rf"(^|[_.(-])({_NAMES[role]})($|[_.()-])", plain_name(name))]
    if len(found) != 1:
        problem = f"Several columns could be the {role}" if found else f"No column is named like a {role}"
        raise ValueError(f"{problem}: {listed(found or table.columns, 30)}. Choose with `{role}_column`.")
    return found[0]


def _numbers(text: Any, count: int, name: str, example: str) -> list[float]:
    parts = re.split(r"\s*[,;xX\N{MULTIPLICATION SIGN}]\s*|\s+", text.strip()) if isinstance(text, str) else text
    numbers = pd.to_numeric(np.atleast_1d(parts), errors="coerce").astype(float)
    if numbers.shape != (count,) or not np.isfinite(numbers).all():
        raise ValueError(f"`{name}` is {text!r}; give {example}.")
    return numbers.tolist()


def _check_bounds(bounds: Any) -> list[float]:
    example = "south, north, west and east in degrees, such as 37.7,37.8,-122.5,-122.3"
    south, north, west, east = edges = _numbers(bounds, 4, "bounds", example)
    if not (-90 <= south < north <= 90 and -180 <= west < east <= 360):
        raise ValueError(f"`bounds` is {bounds!r}; give {example}.")
    return edges


def _extent(latitudes: np.ndarray, longitudes: np.ndarray) -> list[float]:
    """The box around all positions but those far from the rest, which would squeeze the city into one cell."""
    positions = np.stack([latitudes, longitudes])
    distinct = np.unique(positions[:, :: 1 + len(latitudes) // _SAMPLE], axis=1)  # A placeholder counts once.
    low, high = np.quantile(distinct, _CORE, axis=1, keepdims=True, method="nearest")
    reach = _FAR * (high - low).max() or np.inf
    near = positions[:, ((positions >= low - reach) & (positions <= high + reach)).all(0)]
    return np.stack([near.min(1), near.max(1)], 1).ravel().tolist()


def _cell(distances: np.ndarray, span: float, count: int) -> np.ndarray:
    return np.minimum(np.floor(distances / (span or 1) * count), count - 1).astype(int)


def _is_empty(column: pd.Series, reading: TableOptions) -> pd.Series:
    words = [*MISSING_WORDS, "nat", *(str(code).lower() for code in reading.missing_codes)]
    return column.isna() | (column.str.lower().isin(words) if column.dtype == "str" else False)


def _local_times(table: pd.DataFrame, clocks: list[Any], reading: TableOptions, slots: int, zone: str | None) -> Any:
    times = read_times([table[name] for name in clocks], reading.date_order)
    if not isinstance(times, pd.DatetimeIndex):
        raise ValueError(f"Column {clocks[0]!r} holds no dates. Choose the time with `timestamp_column`.")
    if slots > 1 and len(clocks) == 1 and len(times) > 1 and times.is_normalized:
        hours = [name for name in table if name not in clocks and re.search("time|hour", plain_name(name))]
        if len(hours) != 1:
            raise ValueError(
                f"Column {clocks[0]!r} has dates without a time of day. Name both columns in `timestamp_column`, or "
                "count by day."
            )
        times = read_times([table[name] for name in clocks + hours], reading.date_order)
    if zone is not None:
        try:
            times = (times if times.tz else times.tz_localize("UTC")).tz_convert(zone)
        except (KeyError, ValueError) as error:
            raise ValueError(f"`timezone` is {zone!r}; give a name such as America/New_York.") from error
    elif str(times.tz) == "UTC" or re.fullmatch(r"1\d{9}(\d{3})*(\.\d*)?", str(table[clocks[0]].iloc[0])):
        notices.warning("The times are in UTC. Forecasts expect the city's own clock: name its zone in `timezone`.")
    return times.tz_localize(None)


def _check_times(times: pd.DatetimeIndex, rows: pd.Index) -> None:
    """Without this, one mistyped year would become years of zero counts."""
    ordered = np.sort(times.to_numpy())
    core = np.diff(ordered[(np.array(_CORE) * (len(ordered) - 1)).round().astype(int)])[0]
    gaps = np.diff(ordered)
    if len(ordered) >= 20 and gaps.max() > max(core, np.timedelta64(31, "D")):
        at = int(gaps.argmax())
        stray = pd.Timestamp(ordered[at if at < len(gaps) / 2 else at + 1])
        raise ValueError(
            f"The time {stray} in row {rows[(times == stray).argmax()]} is far from the others. Correct it, or set "
            "`start` and `end`."
        )


def rasterize(
    events: pd.DataFrame | str | Path,
    *,
    freq: str,
    shape: Sequence[int] | str,
    bounds: Sequence[float] | str | None = None,
    start: Any = None,
    end: Any = None,
    timezone: str | None = None,
    latitude_column: Any = None,
    longitude_column: Any = None,
    weight_column: Any = None,
    channel_column: Any = None,
    **options: Any,
) -> Grid:
    """Count the events in each step and cell. One notice reports the rows that were left out, and why.

    Args:
        shape: Rows and columns, as `(8, 8)` or `"8x8"`. Row 0 is the northernmost, and column 0 the westernmost.
        bounds: South, north, west and east. By default the box holds all events but those far from the rest.
        start: The first step. By default it is that of the first event.
        end: The time at which the grid ends. By default the last step is that of the last event.
        timezone: The city's, to convert to. Times without a zone are then taken to be in UTC.
        weight_column: Add up this column instead of counting rows.
        channel_column: Make a channel for each of its values, in sorted order.
        options: `timestamp_column`, `date_order`, `decimal` and `missing`, as in [`TableOptions`].
    """
    table = (read_table(events) if isinstance(events, str | Path) else events).dropna(how="all")
    table = table.reset_index(names=table.index.name or "timestamp") if table.index.dtype.kind == "M" else table
    reading, step = TableOptions(**options), pd.Timedelta(seconds=DAY_SECONDS // slots_per_day(freq))
    sides = _numbers(shape, 2, "shape", "rows and columns, such as 8x8")
    height, width = (whole_number(int(side) if side.is_integer() else side, "shape") for side in sides)
    check_size(1, (height, width))
    names = [
        _position_column(table, latitude_column, "latitude"),
        _position_column(table, longitude_column, "longitude"),
    ]
    names += [] if weight_column is None else find_columns(table, weight_column, "weight_column")
    labels = [] if channel_column is None else find_columns(table, channel_column, "channel_column")[:1]
    if reading.timestamp_column is not None:
        clocks = find_columns(table, reading.timestamp_column, "timestamp_column")
    elif not (clocks := guess_time_column(table.drop(columns=names + labels))):
        raise ValueError(f"No column holds times: {listed(table.columns, 30)}. Choose with `timestamp_column`.")
    columns = [ValueColumn(table[name], reading.missing_codes, plain=reading.decimal != ",") for name in names]
    numbers = read_values(columns, reading.decimal, table.attrs.get("decimal"))
    latitudes, longitudes, *weights = numbers.T

    kept, left_out = np.ones(len(table), bool), Counter[str]()

    def leave_out(reason: str, rows: Any) -> None:
        left_out[reason] += int((kept & rows).sum())
        kept[np.asarray(rows)] = False
        if not kept.any():
            raise ValueError(f"No event is left to count: {_reasons(left_out) or 'the table is empty'}.")

    leave_out("without a time", np.any([_is_empty(table[name], reading) for name in clocks], 0))
    leave_out("without a position", np.isnan(numbers[:, :2]).any(1) | ((latitudes == 0) & (longitudes == 0)))
    leave_out("not at a position in degrees", (np.abs(latitudes) > 90) | (np.abs(longitudes) > 360))
    leave_out("without a weight or channel", ~np.isfinite(numbers).all(1) | table[labels].isna().any(axis=1))
    south, north, west, east = box = _extent(*numbers[kept, :2].T) if bounds is None else _check_bounds(bounds)
    inside = (latitudes >= south) & (latitudes <= north) & (longitudes >= west) & (longitudes <= east)
    leave_out("far from all the others" if bounds is None else "outside the bounds", ~inside)

    times = _local_times(table.drop(columns=names + labels)[kept], clocks, reading, slots_per_day(freq), timezone)
    within = times >= (times.min() if start is None else clock_time(start))
    within &= True if end is None else times < clock_time(end, "end")
    leave_out("outside the time span", np.isin(np.arange(len(table)), np.flatnonzero(kept)[~within]))
    times = times[within]
    if start is None or end is None:
        _check_times(times, table.index[kept])
    first = times.min().floor(step) if start is None else clock_time(start)
    steps = np.asarray((times - first) // step)
    length = int(steps.max()) + 1 if end is None else -((first - clock_time(end, "end")) // step)

    codes, channels = 0, [names[2] if weights else "count"]
    if labels:
        codes, channels = pd.factorize(table[labels[0]][kept].astype("str").str.strip(), sort=True)
    size = (length, len(channels), height, width)
    check_size(length, size[1:], "Use a longer step, fewer cells or a shorter time span.")
    cells = _cell(north - latitudes[kept], north - south, height), _cell(longitudes[kept] - west, east - west, width)
    places = np.ravel_multi_index((steps, codes, *cells), size)
    values = np.bincount(places, weights[0][kept] if weights else None, np.prod(size)).reshape(size)
    notices.warning(
        f"Counted {kept.sum():,} of {len(table):,} rows, within the bounds {','.join(map(str, box))}."
        + f" Left out: {_reasons(left_out)}." * (not kept.all())
    )
    return Grid(values if weights else values.astype(np.int32), first, freq, channels, box)


def _reasons(left_out: Counter[str]) -> str:
    return ", ".join(f"{count:,} {reason}" for reason, count in left_out.items() if count)
