"""Reads a time column: timestamps, dates as people write them, years, or integer steps."""

import contextlib
import re
from datetime import datetime, timezone
from functools import cache, lru_cache
from itertools import product
from typing import Any

import numpy as np

from .optional import pd
from .timeline import Timeline

_NUMERIC_DATES = [
    mark.join(parts)
    for mark in "/.-"
    for year in ("%Y", "%y")
    for parts in (("%d", "%m", year), ("%m", "%d", year))
    if (mark, parts[0]) != (".", "%m")  # Nobody who writes dots puts the month first.
]
_NAMED_DATES = [
    "%d %b %Y",
    "%d-%b-%Y",
    "%d-%b-%y",
    "%d %b %y",
    "%d%b%Y",
    "%d/%b/%Y",
    "%d. %b %Y",
    "%b %d, %Y",
    "%b %d %Y",
]
_NAMED_DATES += [
    "%Y-%b-%d",
    "%b %Y",
    "%b-%Y",
    "%b-%y",
    "%Y %b",
    "%Y-%b",
    "%A, %b %d, %Y",
    "%A, %d %b %Y",
    "%a, %d %b %Y",
]
_DATES = [
    *_NUMERIC_DATES,
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%Y-%m-%d",
    "%m/%Y",
    "%m.%Y",
    "%m-%Y",
    "%Y/%m",
    "%YM%m",
    "%Y年%m月%d日",
]
_DATES += [*_NAMED_DATES, *(each.replace("%b", "%B") for each in _NAMED_DATES)]
_TIMES = [
    "",
    " %H:%M",
    " %H:%M:%S",
    " %H:%M:%S.%f",
    " %I:%M %p",
    " %I:%M:%S %p",
    ", %H:%M",
    ", %H:%M:%S",
    " %H:%M:%S%z",
]
_SERIAL_DAYS = (18_264, 73_051)  # 1950 to 2100, as spreadsheets count days.
_OFFSET = r"(?<=:\d\d)(\.\d+)?\s*(?:Z|[+-]\d\d(?::?\d\d)?)$"
# One zone for each widespread daylight-saving rule.
_ZONES = ["Europe/London", "Europe/Berlin", "Europe/Helsinki", "America/New_York", "America/Chicago", "America/Denver"]
_ZONES += ["America/Los_Angeles", "America/Anchorage", "America/Halifax", "America/Mexico_City", "America/Santiago"]
_ZONES += ["America/Sao_Paulo", "Australia/Sydney", "Australia/Adelaide", "Pacific/Auckland", "Asia/Jerusalem"]


def in_repeated_hour(times: Any) -> np.ndarray:
    """Which local times occur twice somewhere as daylight saving ends, whether they mark a step's start or its end."""
    moments = (times, times - pd.Timedelta(seconds=1))
    return np.any([each.tz_localize(zone, "NaT", "shift_forward").isna() for each in moments for zone in _ZONES], 0)


def _in_iso_form(texts: Any) -> Any:
    """Quarters and ISO weeks become their first days."""
    first = texts[0]
    if "Q" in first.upper() and len(first) <= 8:
        texts = texts.str.upper().str.replace(r"^Q([1-4])[ /-]?(\d{4})$", r"\2Q\1", regex=True)
        return texts.str.replace(r"^(\d{4})[ /-]?Q([1-4])$", lambda at: f"{at[1]}-{3 * int(at[2]) - 2:02}", regex=True)
    return texts.str.removesuffix(" UTC") + "Z" if first.endswith(" UTC") else texts


def _outline(text: str) -> str:
    """The punctuation of a date or of a format, without fields and spaces."""
    return re.sub(r"%.|[\w\s]", "", re.sub(r"(?<=:\d\d)\s*[+-][\d:]+$", "", text))


@cache
def _formats_by_outline() -> dict[str, list[str]]:
    formats: dict[str, list[str]] = {}
    for date, time in product(_DATES, _TIMES):
        formats.setdefault(_outline(date + time), []).append(date + time)
    return formats


@lru_cache(maxsize=1024)
def _formats(text: str) -> tuple[str, ...]:
    """The formats that `text` fits."""
    if re.match(r"\d{4}-\d", text):
        return ("ISO8601",)
    found = []
    if len(text) < 60 and re.search(r"\d\d", text) and not re.fullmatch(r"[+-]?\d+", text):
        for form in _formats_by_outline().get(_outline(text), []):
            with contextlib.suppress(ValueError):
                datetime.strptime(text, form)
                found.append(form)
    return tuple(found)


def _parse(texts: Any, form: str) -> Any:
    """`texts` in one format, with NaT where they do not fit."""
    offsets = texts.str.contains(r":\d\d(?:\.\d+)?\s*(?:Z|[+-]\d\d(?::?\d\d)?)$")
    if not offsets[0]:
        return pd.to_datetime(texts.where(~offsets), format=form, errors="coerce")
    moments = pd.to_datetime(texts.where(offsets), format=form, errors="coerce", utc=True)
    local = texts.str.replace(_OFFSET, r"\1", regex=True)
    wall = pd.to_datetime(local.where(moments.notna()), format=form.removesuffix("%z"), errors="coerce")
    shifts = (wall - moments.tz_localize(None)).dropna().unique()
    if len(shifts) == 1:
        return moments.tz_convert(timezone(shifts[0]))
    matching = (zone for zone in _ZONES if moments.tz_convert(zone).tz_localize(None).equals(wall))
    return moments.tz_convert(next(matching, "UTC"))


def _density(times: Any) -> float:
    """The share of a regular grid that `times` fill, or 0 if they lie on none."""
    try:
        return times.nunique() / Timeline(times.unique().sort_values(), np.array([times.nunique()]), str).lengths[0]
    except ValueError:
        return 0.0


def _prepared(texts: Any) -> Any:
    texts = _in_iso_form(texts.astype("str").str.strip())
    if texts[0][4:6] == "-W" and len(texts[0]) == 8:
        return pd.to_datetime(texts + "-1", format="%G-W%V-%u", errors="coerce").astype("str")
    return texts


def looks_like_dates(column: Any) -> bool:
    if column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype):
        return True
    if column.dtype.kind in "biufcm" or not len(sample := column.iloc[:50].dropna()):
        return False
    first = str(sample.iloc[0]).strip()
    if re.fullmatch(r"[+-]?\d*[.,]?\d*", first):  # 05.2024 is a month only if all its neighbours are too.
        return all(re.fullmatch(r"(0[1-9]|1[0-2])\.(19|20)\d\d", str(each).strip()) for each in sample)
    return _is_date(first)


@lru_cache(maxsize=1024)
def _is_date(text: str) -> bool:
    if not re.search(r"\d\d", text):
        return False
    texts = _prepared(pd.Index([text]))
    return isinstance(texts[0], str) and any(_parse(texts, form).notna()[0] for form in _formats(texts[0]))


def _from_text(column: Any, date_order: str | None) -> Any:
    codes, given = pd.factorize(column)
    texts = _prepared(pd.Index(given))
    unwanted = {"dmy": "%m", "mdy": "%d"}.get(date_order or "")
    forms = [form for form in _formats(str(texts[0])) if not (form[:2] == unwanted and form[:8] in _NUMERIC_DATES)]
    if len(forms) > 1:
        forms = [form for form in forms if not _parse(texts[:: 1 + len(texts) // 200], form).hasnans] or forms
    readings = sorted((_parse(texts, form) for form in forms), key=lambda times: times.isna().sum())
    if not readings or readings[0].hasnans:
        bad = int(readings[0].isna().argmax()) if readings else 0
        like = f" like {texts[0]!r}" if bad else ""
        raise ValueError(
            f"Column {column.name!r} has {given[bad]!r} in row {column.index[(codes == bad).argmax()]}, which is not a "
            f"date{like}. Write every time in one format, such as 2024-12-31 23:00."
        )
    best = readings[0]
    if rival := [times for times in readings if not times.hasnans and not times.equals(best)]:
        ratio = (_density(rival[0]) + 1e-9) / (_density(best) + 1e-9)
        if 0.5 < ratio < 2:
            at = int((best != rival[0]).argmax())
            raise ValueError(
                f"In column {column.name!r}, {given[at]!r} could be {best[at]:%d %B %Y} or {rival[0][at]:%d %B %Y}. "
                "Set `date_order` to dmy or mdy."
            )
        best = rival[0] if ratio > 1 else best
    return best[codes]


def _from_numbers(column: Any, numbers: Any) -> Any:
    if "date" in str(column.name).lower() and numbers.between(*_SERIAL_DAYS).all():
        return pd.to_datetime(numbers.to_numpy(float), unit="D", origin="1899-12-30").round("s").as_unit("us")
    if (broken := numbers % 1 != 0).any():
        at = int(broken.to_numpy().argmax())
        raise ValueError(
            f"Column {column.name!r} has {column.iloc[at]} in row {column.index[at]}. Times must be dates or whole "
            "numbers."
        )
    steps = pd.Index(numbers.to_numpy(np.int64))
    for form, digits in {"%Y%m": 6, "%Y%m%d": 8, "%Y%m%d%H": 10, "%Y%m%d%H%M": 12}.items():
        if 17 * 10 ** (digits - 2) <= steps.min() and steps.max() < 23 * 10 ** (digits - 2):
            dates = pd.to_datetime(steps.astype("str"), format=form, errors="coerce")
            return steps if dates.hasnans else dates
    return steps


def _read_column(column: Any, date_order: str | None) -> Any:
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(column.cat.categories.dtype)
    if isinstance(column.dtype, pd.PeriodDtype):
        return pd.PeriodIndex(column).to_timestamp()
    if column.dtype.kind == "M":
        return pd.DatetimeIndex(column)
    if column.dtype.kind in "iuf":
        return _from_numbers(column, column)
    if (
        not looks_like_dates(column)
        and (numbers := pd.to_numeric(column.astype("str"), errors="coerce")).notna().iloc[0]
    ):
        return _from_numbers(column, numbers)
    return _from_text(column, date_order)


def _time_of_day(column: Any) -> Any:
    texts = column.astype("str").str.strip()
    hours = pd.to_numeric(texts, errors="coerce")
    if hours.between(0, 24).all():
        return pd.to_timedelta(hours.to_numpy(float), unit="h")
    codes, given = pd.factorize(texts.str.replace(r"^24:00(:00)?$", "1900-01-02", regex=True))
    times = pd.to_datetime(
        given.where(~given.str.contains(":"), "1900-01-01 " + given), format="mixed", errors="coerce"
    )
    if (bad := np.asarray(times.year != 1900)[codes] & ~hours.between(0, 24).to_numpy()).any() or hours.notna().any():
        at = int(bad.argmax())
        raise ValueError(
            f"Column {column.name!r} has {column.iloc[at]!r} in row {column.index[at]}, which is not a time of day."
        )
    return (times - pd.Timestamp("1900-01-01"))[codes]


def read_times(columns: list[Any], date_order: str | None = None) -> Any:
    """Timestamps or integers, from a time column, a date and an hour, or year, month, day and hour."""
    if date_order not in (None, "dmy", "mdy"):
        raise ValueError(f"`date_order` is {date_order!r}; choose dmy or mdy.")
    for column in columns:
        if column.hasnans:
            raise ValueError(
                f"Column {column.name!r} is empty in row {column.isna().idxmax()}. Fill it in or drop the row."
            )
    times = _read_column(columns[0], date_order)
    if len(columns) == 1:
        return times
    if isinstance(times, pd.DatetimeIndex) and len(columns) == 2:
        return times + _time_of_day(columns[1])
    parts = (pd.to_numeric(column, errors="coerce").to_numpy() for column in columns)
    named = {"day": 1, **dict(zip(("year", "month", "day", "hour", "minute", "second"), parts, strict=False))}
    times = pd.DatetimeIndex(pd.to_datetime(pd.DataFrame(named), errors="coerce"))
    if times.hasnans:
        raise ValueError(
            f"Row {columns[0].index[times.isna().argmax()]} gives no time. Several `timestamp_column` names must be a "
            "date and an hour, or a year, month, day and hour, in that order."
        )
    return times
