"""The ways that people write dates, and parsing a column in one of them."""

import contextlib
import re
from datetime import datetime, timezone
from functools import cache, lru_cache
from itertools import product
from typing import Any

import numpy as np

from .optional import pd

# Dates of three numbers, whose order only the rest of the column can tell. Nobody who writes dots puts the month first.
ORDERS = {
    "dmy": [f"%d{mark}%m{mark}{year}" for mark in "/.-" for year in ("%Y", "%y")],
    "mdy": [f"%m{mark}%d{mark}{year}" for mark in "/-" for year in ("%Y", "%y")],
    "ymd": ["%y-%m-%d"],
}
_NAMED = "%d %b %Y|%d-%b-%Y|%d-%b-%y|%d %b %y|%d%b%Y|%d/%b/%Y|%d. %b %Y|%b %d, %Y|%b %d %Y|%Y-%b-%d|%b %Y|%b-%Y|%b-%y"
_NAMED += "|%Y %b|%Y-%b|%A, %b %d, %Y|%a, %b %d, %Y|%A, %d %b %Y|%a, %d %b %Y|%A %d %b %Y|%a %d %b %Y|%a %b %d %Y"
_YEAR_FIRST = "%Y/%m/%d|%Y.%m.%d|%Y/%m|%YM%m|%Y年%m月%d日"
_DATES = [form for forms in ORDERS.values() for form in forms]
_DATES += "|".join([_YEAR_FIRST, "%m/%Y|%m.%Y|%m-%Y", _NAMED, _NAMED.replace("%b", "%B")]).split("|")
_TIMES = "| %H:%M| %H:%M:%S| %H:%M:%S.%f| %I:%M %p| %I:%M:%S %p|, %H:%M|, %H:%M:%S| %H:%M:%S%z".split("|")
_OFFSET = r"\s*(?:Z|[+-]\d\d(?::?\d\d)?)$"
_END_OF_DAY = r"([ T])24:00"
_PROBE = 100
_YEARS_AHEAD = 10  # A two-digit year further ahead than this is in the last century.
# One zone for each widespread daylight-saving rule.
_ZONES = ["Europe/London", "Europe/Berlin", "Europe/Helsinki", "America/New_York", "America/Chicago", "America/Denver"]
_ZONES += ["America/Los_Angeles", "America/Anchorage", "America/Halifax", "America/Mexico_City", "America/Santiago"]
_ZONES += ["America/Sao_Paulo", "Australia/Sydney", "Australia/Adelaide", "Pacific/Auckland", "Asia/Jerusalem"]


def in_repeated_hour(times: Any) -> np.ndarray:
    """Which local times occur twice somewhere as daylight saving ends, whether they mark a step's start or its end."""
    moments = (times, times - pd.Timedelta(seconds=1))
    return np.any([each.tz_localize(zone, "NaT", "shift_forward").isna() for each in moments for zone in _ZONES], 0)


def standard_spelling(values: Any) -> Any:
    """An index of text that pandas can parse: quarters and ISO weeks become their first days."""
    texts = pd.Index(values).astype("str").str.strip()
    if re.search("[A-Za-z]{3}", texts[0]):
        texts = texts.str.replace(r"\bSept\b", "Sep", regex=True)
    first = texts[0]
    if "Q" in first.upper() and len(first) <= 8:
        texts = texts.str.upper().str.replace(r"^Q([1-4])[ /-]?(\d{4})$", r"\2Q\1", regex=True)
        return texts.str.replace(r"^(\d{4})[ /-]?Q([1-4])$", lambda at: f"{at[1]}-{3 * int(at[2]) - 2:02}", regex=True)
    if re.fullmatch(r"\d{4}-W\d\d", first):
        return pd.to_datetime(texts + "-1", format="%G-W%V-%u", errors="coerce").astype("str").fillna("")
    return texts.str.removesuffix(" UTC") + "Z" if first.endswith(" UTC") else texts


def _outline(text: str) -> str:
    """The punctuation of a date or of a format, without fields and spaces."""
    return re.sub(r"%.|[\w\s]", "", re.sub(rf"(?<=:\d\d){_OFFSET}", "", text))


@cache
def _formats_by_outline() -> dict[str, list[str]]:
    formats: dict[str, list[str]] = {}
    for date, time in product(_DATES, _TIMES):
        formats.setdefault(_outline(date + time), []).append(date + time)
    return formats


@lru_cache(maxsize=1024)
def formats_of(text: str) -> tuple[str, ...]:
    """The formats that `text` fits."""
    if re.match(r"\d{4}-\d", text):
        return ("ISO8601",)
    found = []
    if len(text) < 60 and not re.fullmatch(r"[+-]?\d+", text):
        for form in _formats_by_outline().get(_outline(text), []):
            with contextlib.suppress(ValueError):
                datetime.strptime(re.sub(_END_OF_DAY, r"\g<1>00:00", text), form)
                found.append(form)
    return tuple(found)


def _parse_plain(texts: Any, form: str) -> Any:
    times = pd.to_datetime(texts, format=form, errors="coerce")
    if times.hasnans:  # Midnight may be written as 24:00, or left out.
        rest = texts.where(times.isna())
        ends = pd.to_datetime(rest.str.replace(_END_OF_DAY, r"\g<1>00:00", regex=True), format=form, errors="coerce")
        days = pd.to_datetime(rest, format=re.sub(r",? %[HI].*", "", form), errors="coerce")
        times = times.where(times.notna(), days.where(days.notna(), ends + pd.Timedelta(days=1)))
    if "%y" in form:
        times = times.where(times.year <= datetime.now().year + _YEARS_AHEAD, times - pd.DateOffset(years=100))
    return times


def parse_dates(texts: Any, form: str) -> Any:
    """`texts` in one format, with NaT where they do not fit."""
    if form == "ISO8601" and len(texts) > _PROBE and getattr(texts.dtype, "storage", None) == "pyarrow":
        with contextlib.suppress(ValueError):  # Arrow reads whole local times, and no others, many times faster.
            texts[:_PROBE].astype("timestamp[us][pyarrow]")  # It is slow to fail on a long column.
            return pd.DatetimeIndex(texts.array.astype("timestamp[us][pyarrow]").to_numpy("datetime64[us]"))
    zoned = texts.str.contains(rf":\d\d(?:\.\d+)?{_OFFSET}")
    if not zoned[0]:
        return _parse_plain(texts.where(~(zoned | texts.isin(["now", "today"]))), form)  # pandas reads those.
    moments = pd.to_datetime(texts.where(zoned), format=form, errors="coerce", utc=True)
    local = texts.where(moments.notna()).str.replace(_OFFSET, "", regex=True)
    wall = pd.to_datetime(local, format=form.removesuffix("%z"), errors="coerce")
    shifts = (wall - moments.tz_localize(None)).dropna().unique()
    if len(shifts) == 1:
        return moments.tz_convert(timezone(shifts[0]))
    matching = (zone for zone in _ZONES if moments.tz_convert(zone).tz_localize(None).equals(wall))
    return moments.tz_convert(next(matching, "UTC"))


@lru_cache(maxsize=1024)
def is_date(text: str) -> bool:
    if not re.search(r"\d\d", text):
        return False
    texts = standard_spelling([text])
    return any(parse_dates(texts, form).notna()[0] for form in formats_of(texts[0]))
