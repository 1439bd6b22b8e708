"""Ways to count time, in each of which a regular series advances by a constant number of ticks.

A clock splits a time into a tick and an anchor (the day of the month, the time of day), and puts the two together
again. Times are int64 in the unit of their column, of which `day` make a day.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .frequency import step_months, step_seconds, to_offset
from .optional import pd

_MONDAY = np.datetime64("1970-01-05")


def _first_day(months: np.ndarray) -> np.ndarray:
    return months.astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)


@dataclass(frozen=True)
class Clock:
    """Elapsed time, or plain integers if `day` is 0."""

    day: int
    on_wall = False  # Whether it reads local clock time, which jumps with daylight saving.
    shortest_days = 0.0  # No series with a shorter gap is on this clock.

    def split(self, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return times, np.zeros_like(times)

    def join(self, ticks: np.ndarray, anchors: np.ndarray) -> np.ndarray:
        return ticks

    def suggests(self, steps: np.ndarray, firsts: np.ndarray, lasts: np.ndarray) -> np.ndarray:
        """Whether series with these steps and these first and last ticks should be read on this clock unasked."""
        return steps > 0

    def alias(self, step: int, anchor: int, tick: int) -> str | None:
        if not self.day:
            return None
        if step % (7 * self.day) == 0:
            return pd.offsets.Week(step // (7 * self.day), weekday=(tick // self.day + 3) % 7).freqstr
        if step % self.day == 0:
            return pd.offsets.Day(step // self.day).freqstr
        return to_offset(pd.Timedelta(step * (86_400 * 10**9 // self.day))).freqstr


class WallClock(Clock):
    on_wall = True


class WallDays(WallClock):
    shortest_days = 0.9

    def suggests(self, steps: np.ndarray, firsts: np.ndarray, lasts: np.ndarray) -> np.ndarray:
        return steps % self.day == 0


class BusinessDays(WallDays):
    def split(self, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.busday_count(_MONDAY, (times // self.day).astype("datetime64[D]")), times % self.day

    def join(self, ticks: np.ndarray, anchors: np.ndarray) -> np.ndarray:
        return np.busday_offset(_MONDAY, ticks).astype(np.int64) * self.day + anchors

    def suggests(self, steps: np.ndarray, firsts: np.ndarray, lasts: np.ndarray) -> np.ndarray:
        return (steps == 1) & (firsts // 5 != lasts // 5)  # It has skipped a weekend.

    def alias(self, step: int, anchor: int, tick: int) -> str:
        return pd.offsets.BusinessDay(step).freqstr


class Months(WallClock):
    """The same day of each month, or the last day where the month is shorter."""

    shortest_days = 25.0

    def split(self, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        days = times // self.day
        months = days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)
        day_of_month = np.where(days + 1 == _first_day(months + 1), 30, days - _first_day(months))
        return months, day_of_month * self.day + times % self.day

    def join(self, ticks: np.ndarray, anchors: np.ndarray) -> np.ndarray:
        days = np.minimum(_first_day(ticks) + anchors // self.day, _first_day(ticks + 1) - 1)
        return days * self.day + anchors % self.day

    def alias(self, step: int, anchor: int, tick: int) -> str:
        count, unit = (step // 12, "Y") if step % 12 == 0 else (step // 3, "Q") if step % 3 == 0 else (step, "M")
        return f"{count if count > 1 else ''}{unit}{'E' if anchor // self.day > 26 else 'S'}"


class BusinessMonths(Months):
    """The first or the last weekday of each month."""

    def join(self, ticks: np.ndarray, anchors: np.ndarray) -> np.ndarray:
        first = np.busday_offset(_first_day(ticks).astype("datetime64[D]"), 0, "forward")
        last = np.busday_offset((_first_day(ticks + 1) - 1).astype("datetime64[D]"), 0, "backward")
        return np.where(anchors // self.day < 15, first, last).astype(np.int64) * self.day + anchors % self.day


@dataclass(frozen=True)
class OffsetClock(WallClock):
    """Any other pandas offset, counted from `origin` by listing its times."""

    offset: Any
    origin: Any

    def _times(self, **extent: Any) -> np.ndarray:
        return pd.date_range(self.origin, freq=self.offset, unit=self.origin.unit, **extent).asi8

    def split(self, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        end = pd.Timestamp(int(times.max()), unit=self.origin.unit)
        return np.searchsorted(self._times(end=end), times), np.zeros_like(times)

    def join(self, ticks: np.ndarray, anchors: np.ndarray) -> np.ndarray:
        return self._times(periods=int(ticks.max()) + 1)[ticks]

    def suggests(self, steps: np.ndarray, firsts: np.ndarray, lasts: np.ndarray) -> np.ndarray:
        return steps == 1

    def alias(self, step: int, anchor: int, tick: int) -> str:
        return self.offset.freqstr


@dataclass(frozen=True)
class HalfMonths(OffsetClock):
    shortest_days = 12.0


def usual_clocks(day: int, origin: Any) -> list[Clock]:
    """The clocks to try on times without a given frequency, most particular first."""
    if not day:
        return [Clock(0)]
    halves = [HalfMonths(day, offset, origin) for offset in (pd.offsets.SemiMonthBegin(), pd.offsets.SemiMonthEnd())]
    return [Months(day), BusinessMonths(day), BusinessDays(day), *halves, WallDays(day), Clock(day), WallClock(day)]


def clocks_of(offset: Any, day: int, origin: Any) -> tuple[list[Clock], int]:
    """The clocks on which `offset` is a step, and its ticks. The data gives the anchor, so `W` fits any weekday."""
    if months := step_months(offset):
        business = type(offset).__name__.startswith("B")
        return ([BusinessMonths(day)] if business else [Months(day), BusinessMonths(day)]), months
    if type(offset) is pd.offsets.BusinessDay:
        return [BusinessDays(day)], offset.n
    if seconds := step_seconds(offset):
        step = max(1, round(seconds * (day // 86_400)))
        return [WallClock(day), Clock(day)][:: 1 if step % day == 0 else -1], step
    return [OffsetClock(day, offset, origin)], 1
