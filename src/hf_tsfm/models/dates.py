"""Reads time columns: timestamps, dates as text or numbers, years, or integer steps."""

import re
from typing import Any

import numpy as np

from .date_formats import ORDERS, formats_of, is_date, parse_dates, standard_spelling
from .optional import pd
from .timeline import Timeline

_SERIAL_DAYS = (18_264, 73_051)  # 1950 to 2100, as spreadsheets count days.
_UNIX_SECONDS = (3e8, 4.2e9)  # 1979 to 2103.
_PACKED = {"%Y%m": 6, "%Y%m%d": 8, "%Y%m%d%H": 10, "%Y%m%d%H%M": 12, "%Y%m%d%H%M%S": 14}


def _density(times: Any) -> float:
    """The share of a regular grid that `times` fill, or 0 if they lie on none."""
    try:
        return times.nunique() / Timeline(times.unique().sort_values(), np.array([times.nunique()]), str).lengths[0]
    except ValueError:
        return 0.0


def looks_like_dates(column: Any) -> bool:
    if column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype):
        return True
    if column.dtype.kind in "biufcm" or not len(sample := column.iloc[:50].dropna()):
        return False
    first = str(sample.iloc[0]).strip()
    if re.fullmatch(r"[+-]?\d*[.,]?\d*", first):  # 05.2024 is a month only if all its neighbours are too.
        return all(re.fullmatch(r"(0[1-9]|1[0-2])\.(19|20)\d\d", str(each).strip()) for each in sample)
    return is_date(first)


def _clearest(column: Any, given: Any, readings: list[Any]) -> Any:
    """Of several readings of a whole column, the one that clearly best fills a regular grid."""
    distinct = [times for at, times in enumerate(readings) if not any(map(times.equals, readings[:at]))]
    if len(distinct) == 1:
        return distinct[0]
    (top, best), (second, rival), *_ = sorted(
        ((_density(times), times) for times in distinct), key=lambda pair: -pair[0]
    )
    if top <= 2 * second:
        at = int((best != rival).argmax())
        raise ValueError(
            f"In column {column.name!r}, {given[at]!r} could be {best[at]:%d %B %Y} or {rival[at]:%d %B %Y}. "
            "Set `date_order` to dmy, mdy or ymd."
        )
    return best


def _from_text(column: Any, date_order: str | None) -> Any:
    codes, given = pd.factorize(column)
    texts = standard_spelling(given)
    if len(texts) > 1 and all(
        re.fullmatch(r"\d{4}[-/]\d\d", text) and int(text[5:]) == (int(text[:4]) + 1) % 100 for text in texts
    ):
        return pd.Index([int(text[:4]) for text in texts])[codes]  # Fiscal years such as 2011-12.
    unwanted = [form for order, forms in ORDERS.items() if date_order not in (None, order) for form in forms]
    fullest = texts[int(np.argmax([":" in text for text in texts[:100]]))]  # Midnight may have no time.
    forms = [form for form in formats_of(fullest) if form[:8] not in unwanted]
    if len(forms) > 1:
        forms = [form for form in forms if not parse_dates(texts[:: 1 + len(texts) // 200], form).hasnans] or forms
    readings = sorted((parse_dates(texts, form) for form in forms), key=lambda times: times.isna().sum())
    if not readings or readings[0].hasnans:
        bad = int(readings[0].isna().argmax()) if readings else 0
        like = f" like {texts[0]!r}" if bad else ""
        raise ValueError(
            f"Column {column.name!r} has {given[bad]!r} in row {column.index[(codes == bad).argmax()]}, which is not a "
            f"date{like}. Write every time in one format, such as 2024-12-31 23:00."
        )
    if (
        forms[0].lower() == "%b-%y"
        and all(1 <= int(text[-2:]) <= 31 for text in texts)
        and readings[0].month.nunique() < 4
    ):
        raise ValueError(
            f"In column {column.name!r}, {given[0]!r} could end in a day or a year. Write the year in full."
        )
    return _clearest(column, given, [times for times in readings if not times.hasnans])[codes]


def _from_numbers(column: Any, numbers: Any) -> Any:
    name = str(column.name).lower()
    if ("date" in name or ("time" in name and (numbers % 1 != 0).any())) and numbers.between(*_SERIAL_DAYS).all():
        return pd.to_datetime(numbers.to_numpy(float), unit="D", origin="1899-12-30").round("s").as_unit("us")
    if (broken := numbers % 1 != 0).any():
        if numbers.between(*_UNIX_SECONDS).all():
            return pd.to_datetime(numbers.to_numpy(float), unit="s").round("ms").as_unit("us")
        at = int(broken.to_numpy().argmax())
        raise ValueError(
            f"Column {column.name!r} has {column.iloc[at]} in row {column.index[at]}. Times must be dates or whole "
            "numbers."
        )
    steps = pd.Index(numbers.to_numpy(np.int64))
    for form, digits in _PACKED.items():
        if 17 * 10 ** (digits - 2) <= steps.min() and steps.max() < 23 * 10 ** (digits - 2):
            texts = steps.astype("str")
            weekly = digits == 6 and ("week" in name or 12 < (steps % 100).max() <= 53)
            dates = pd.to_datetime(texts + "1" * weekly, format="%G%V%u" if weekly else form, errors="coerce")
            if not dates.hasnans and (digits < 10 or _density(dates) >= _density(steps)):
                return dates
    for power, unit in enumerate(("s", "ms", "us", "ns")):
        if _UNIX_SECONDS[0] <= steps.min() / 1000**power <= steps.max() / 1000**power <= _UNIX_SECONDS[1]:
            return pd.to_datetime(steps, unit=unit)
    return steps


def _read_column(column: Any, date_order: str | None) -> Any:
    if isinstance(column.dtype, pd.CategoricalDtype):
        distinct = column.drop_duplicates()
        places = np.zeros(len(column.cat.categories), np.int32)
        places[distinct.cat.codes] = range(len(distinct))
        return _read_column(distinct.astype(column.cat.categories.dtype), date_order)[places[column.cat.codes]]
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
    if hours.between(0, 2400).all() and (hours % 100 < 60).all() and hours.max() >= 100:  # Such as 0801.
        return pd.to_timedelta((hours // 100 * 60 + hours % 100).to_numpy(float), unit="min")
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


def _from_parts(columns: list[Any]) -> Any:
    """A year, then a quarter, a week, or a month with perhaps a day, an hour, a minute and a second."""
    year, second, *rest = (pd.to_numeric(column, errors="coerce") for column in columns)
    name, texts = str(columns[1].name).strip().lower(), columns[1].astype("str").str.strip()
    if re.search("w(ee)?k", name) and not rest:
        weeks = year.astype("Int64").astype("str") + "-" + texts.str.extract(r"(\d+)")[0] + "-1"
        return pd.to_datetime(weeks, format="%G-%V-%u", errors="coerce")
    if re.search("^q$|qtr|quarter", name) or texts.str.fullmatch(r"[Qq]\d").all():
        second = 3 * pd.to_numeric(texts.str.lstrip("Qq"), errors="coerce") - 2
    second = second.fillna(pd.to_datetime(texts.str[:3], format="%b", errors="coerce").dt.month)
    names = ("year", "month", "day", "hour", "minute", "second")
    parts = {name: part.to_numpy() for name, part in zip(names, [year, second, *rest], strict=False)}
    return pd.to_datetime(pd.DataFrame({"day": 1, **parts}), errors="coerce")


def read_times(columns: list[Any], date_order: str | None = None) -> Any:
    """Timestamps or integers, from a time column, a date and an hour, or year, month, day and hour."""
    if date_order not in (None, *ORDERS):
        raise ValueError(f"`date_order` is {date_order!r}; choose dmy, mdy or ymd.")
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
    times = pd.DatetimeIndex(_from_parts(columns))
    if times.hasnans:
        raise ValueError(
            f"Row {columns[0].index[times.isna().argmax()]} gives no time. Several `timestamp_column` names must be a "
            "date and an hour; a year and a quarter or week; or a year, month, day and hour."
        )
    return times
