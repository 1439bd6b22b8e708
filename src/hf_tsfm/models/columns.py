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


def guess_time_column(frame: Any) -> list[Any]:
    """The time column, or an empty list if the table has none."""
    candidates = _named(frame, _STANDARD_TIMES) or [name for name in frame if looks_like_dates(frame[name])]
    if not candidates:
        named = _named(frame, _TIME_NAMES + _CALENDAR_PARTS)
        candidates = [
            name for name in named if plain_name(name) != "t" or _counts(frame[name])
        ]  # T is often a temperature.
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
    named = [name for name in named if not frame[name].is_unique]
    if times is None or times.duplicated(keep=False).mean() < 0.5:
        return _only([name for name in named if name in text_columns or plain_name(name) == "id"], "id", "id_column")
    codes = pd.factorize(times)[0]
    rows_at_once = np.bincount(codes).max()
    candidates = [
        name for name in frame if name in named or (name in text_columns and not _is_time_of_day(frame[name]))
    ]
    separating = [
        name for name in candidates if pd.MultiIndex.from_arrays([frame[name], codes]).duplicated().mean() < 0.1
    ]
    return _only(
        [name for name in separating if frame[name].nunique() <= max(len(frame) / 2, rows_at_once)], "id", "id_column"
    )


def _is_time_of_day(column: Any) -> bool:
    return re.match(r"\s*\d{1,2}:\d\d", str(column.iloc[0])) is not None


def standard_target(frame: Any, taken: Sequence[Any]) -> list[Any]:
    """`target`, or Nixtla's `y` beside its other names: the other columns of such a table are covariates."""
    nixtla = any(plain_name(name) in ("ds", "unique_id") for name in taken)
    return _named(frame, ("target",)) or _named(frame, ("y",) if nixtla else ())
