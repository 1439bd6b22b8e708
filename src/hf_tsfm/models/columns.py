"""Decides which columns of a table are the time, the id and the values."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from .dates import looks_like_dates
from .optional import pd

_STANDARD_TIMES = ("timestamp", "ds")
_TIME_NAMES = (*_STANDARD_TIMES, "date", "datetime", "date_time", "time", "year", "period", "step", "t", "time_idx")
_CALENDAR_PARTS = ("quarter", "month", "week", "day", "hour")
_STANDARD_IDS = ("item_id", "unique_id")


def plain_name(name: Any) -> str:
    return "_".join(str(name).casefold().split())


def listed(names: Sequence[Any], most: int = 12) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(repr(name) for name in list(names)[:most]) + more


def find_columns(frame: Any, names: Any, option: str) -> list[Any]:
    """The columns that an option names, ignoring letter case and spaces where no name matches exactly."""
    found = []
    for name in names if pd.api.types.is_list_like(names) else [names]:
        matches = [name] if name in frame.columns else [each for each in frame if plain_name(each) == plain_name(name)]
        if len(matches) != 1:
            raise ValueError(
                f"There is no column {name!r} for `{option}`. The columns are {listed(frame.columns, 30)}."
            )
        found += matches
    return list(dict.fromkeys(found))


def _named(frame: Any, names: Sequence[str]) -> list[Any]:
    return [name for name in frame if plain_name(name) in names]


def _only(candidates: list[Any], role: str, option: str) -> list[Any]:
    if len(candidates) > 1:
        raise ValueError(f"Several columns could be the {role}: {listed(candidates)}. Choose with `{option}`.")
    return candidates


def has_standard_time(frame: Any) -> bool:
    return bool(_named(frame, _STANDARD_TIMES))


def is_time_name(name: Any) -> bool:
    return plain_name(name) in _TIME_NAMES + _CALENDAR_PARTS


def guess_time_column(frame: Any) -> list[Any]:
    """The time column, or an empty list if the table has none."""
    candidates = _named(frame, _STANDARD_TIMES) or [name for name in frame if looks_like_dates(frame[name])]
    if not candidates:
        named = _named(frame, _TIME_NAMES + _CALENDAR_PARTS)
        candidates = [name for name in named if plain_name(name) != "t" or _counts(frame[name])]  # Or a temperature.
    dated = (name for name in frame if re.search(r"(^|[_.-])(date|datetime|timestamp)($|[_.-])", plain_name(name)))
    candidates = candidates or list(dated)
    return _only(candidates, "time", "timestamp_column")


def _counts(column: Any) -> bool:
    numbers = pd.to_numeric(column, errors="coerce")
    return bool((numbers % 1 == 0).all())


def is_row_counter(column: Any) -> bool:
    """Whether this is the index that pandas or R wrote beside the data."""
    return column.name == "Unnamed: 0" and _counts(column)


def standard_id(frame: Any) -> list[Any]:
    return _only(_named(frame, _STANDARD_IDS), "id", "id_column")


def guess_id_column(frame: Any, times: Any, text_columns: Sequence[Any]) -> list[Any]:
    """The id column among those of `frame`, or an empty list if the table is wide."""
    named = [name for name in frame if re.fullmatch(r"(.*[_.-])?id|series|series_name", plain_name(name))]
    labels = [name for name in frame if name in named or (name in text_columns and not _is_time_of_day(frame[name]))]
    if times is None:
        return _only([name for name in named if name in text_columns and not frame[name].is_unique], "id", "id_column")
    codes = pd.factorize(times)[0]
    rows_at_once = np.bincount(codes)
    labels = [name for name in labels if frame[name].nunique() <= max(len(frame) / 2, rows_at_once.max())]
    if rows_at_once.max() == 1:
        return _only(
            [name for name in labels if _follow_one_another(frame[name], times, name in named)], "id", "id_column"
        )
    if (rows_at_once[codes] > 1).mean() < 0.5:  # A few repeats are more likely faults than series.
        labels = [name for name in labels if name in named]
    separating = [name for name in labels if pd.MultiIndex.from_arrays([frame[name], codes]).duplicated().mean() < 0.1]
    return _only(separating, "id", "id_column")


def _follow_one_another(column: Any, times: Any, named: bool) -> bool:
    """Whether each label has its own stretch of time; and, unless it is named like an id, a break before it."""
    order = times.argsort()
    changes = np.flatnonzero(np.diff(pd.factorize(column)[0][order]))
    if column.hasnans or len(changes) != column.nunique() - 1:
        return False
    gaps = np.diff(times.asi8[order] if times.dtype.kind == "M" else times[order])
    return named or bool(len(changes) and (gaps[changes] > 5 * np.median(gaps)).all())


def _is_time_of_day(column: Any) -> bool:
    return re.match(r"\s*\d{1,2}:\d\d", str(column.iloc[0])) is not None


def standard_target(frame: Any, taken: Sequence[Any]) -> list[Any]:
    """`target`, or Nixtla's `y` beside its other names: the other columns of such a table are covariates."""
    nixtla = any(plain_name(name) in ("ds", "unique_id") for name in taken)
    return _named(frame, ("target",)) or _named(frame, ("y",) if nixtla else ())
