"""What a pandas frequency says about a series: its words, and the cycles that the calendar suggests."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from .optional import pd

_DAY = 86_400
_YEAR = 365.25 * _DAY
_UNITS = {"year": _YEAR, "quarter": _YEAR / 4, "month": _YEAR / 12, "week": 7 * _DAY, "day": _DAY, "hour": 3600}
_UNITS |= {"minute": 60, "second": 1, "millisecond": 1e-3, "microsecond": 1e-6, "nanosecond": 1e-9}
_CYCLES = ("day", "week", "year", "hour", "minute")  # In order of how often they matter.
_LONGEST_PERIOD = 3000
# Spellings that pandas has retired and people still type.
_OLD_ALIASES = {"H": "h", "T": "min", "S": "s", "L": "ms", "d": "D", "w": "W", "M": "ME", "BM": "BME", "SM": "SME"}
_OLD_ALIASES |= {"Q": "QE", "BQ": "BQE", "Y": "YE", "A": "YE", "AS": "YS"}


@dataclass(frozen=True)
class Frequency:
    """A step of `count` times `unit`, and up to two calendar cycles in steps, padded with 0."""

    count: int
    unit: str
    periods: tuple[float, float]

    @property
    def instruction(self) -> str:
        return f"readings every {self.unit}." if self.count == 1 else f"readings every {self.count} {self.unit}s."

    @property
    def season(self) -> int:
        """The lag of a seasonal-naive forecast."""
        return max(1, round(self.periods[0]))


def to_offset(freq: Any) -> Any:
    """The pandas offset of an alias such as `"15min"`, an offset or a timedelta."""
    alias = freq
    if isinstance(freq, str) and (parts := re.fullmatch(r"(\d*)([A-Za-z]+)(-\w+)?", freq.strip())):
        alias = parts[1] + _OLD_ALIASES.get(parts[2], parts[2]) + (parts[3] or "")
    try:
        offset = pd.tseries.frequencies.to_offset(alias)
    except (ValueError, TypeError):
        offset = None
    if offset is None or offset.n < 1:
        raise ValueError(f"{freq!r} is not a frequency. Use a pandas alias such as 15min, h, D, B, W, MS, QS or YS.")
    return offset


def step_seconds(offset: Any) -> float | None:
    """The length of a step on the wall clock, if it never varies."""
    if isinstance(offset, pd.offsets.Week):
        return offset.n * _UNITS["week"]
    if isinstance(offset, pd.offsets.Day):
        return offset.n * _DAY
    return offset.nanos / 1e9 if isinstance(offset, pd.offsets.Tick) else None


def step_months(offset: Any) -> int | None:
    """The length of a step in months, if it is a whole number of them."""
    kind = type(offset).__name__
    if "Semi" in kind:
        return None
    sizes = {"Month": 1, "Quarter": 3, "HalfYear": 6, "Year": 12}
    return next((offset.n * size for name, size in sizes.items() if name in kind), None)


@lru_cache(maxsize=256)
def parse_frequency(freq: Any) -> Frequency:
    """
    >>> parse_frequency("30min")
    Frequency(count=30, unit='minute', periods=(48.0, 336.0))
    """
    offset = to_offset(freq)
    if isinstance(offset, pd.offsets.BusinessDay):
        return Frequency(offset.n, "day", (5.0, 261.0) if offset.n == 1 else (0.0, 0.0))
    if isinstance(offset, pd.offsets.BusinessHour):
        return Frequency(offset.n, "hour", (0.0, 0.0))
    months = step_months(offset)
    seconds = months * _UNITS["month"] if months else step_seconds(offset)
    if seconds is None:  # Twice a month, or a fiscal calendar.
        origin = pd.Timestamp("2000-01-03")
        seconds = (origin + 48 * offset - origin).total_seconds() / 48
    whole = (name for name, size in _UNITS.items() if abs(seconds / size - max(1, round(seconds / size))) < 1e-9)
    unit = next(whole, "second")
    periods = [steps for name in _CYCLES if 2 <= (steps := _UNITS[name] / seconds) <= _LONGEST_PERIOD]
    first, second, *_ = [*periods, 0.0, 0.0]
    return Frequency(round(seconds / _UNITS[unit]), unit, (first, second))


def default_horizon(freq: Any) -> int:
    """A horizon that suits the step: a day of readings within a day, two weeks of days, a year of months."""
    if freq is None:
        return 24
    frequency = parse_frequency(freq)
    usual = {"day": 14, "week": 13, "month": 12, "quarter": 8, "year": 5}
    return usual.get(frequency.unit, frequency.season if 12 <= frequency.season <= 288 else 60)
