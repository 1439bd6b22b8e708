"""A grid's steps as weekdays and slots of the day, and the values of the same slots on other days."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .frequency import step_seconds, to_offset
from .optional import pd

DAY_SECONDS = 86_400


def slots_per_day(freq: Any) -> int:
    seconds = step_seconds(to_offset(freq))
    if seconds is None or seconds < 1 or DAY_SECONDS % seconds:
        raise ValueError(f"`freq` is {freq!r}. A grid's step must divide a day, as 10min, 30min, h, 4h and D do.")
    return round(DAY_SECONDS / seconds)


def slot_alias(slots: int) -> str:
    """The frequency with so many steps a day."""
    return "D" if slots == 1 else to_offset(pd.Timedelta(days=1) / slots).freqstr


def clock_time(value: Any, name: str = "start") -> Any:
    """A timestamp as the local clock shows it. Text must have the year first, since 01/02/2024 could be two days."""
    try:
        is_number = isinstance(value, int | float | np.number)
        time = None if is_number else pd.to_datetime(value, format="ISO8601" if isinstance(value, str) else None)
    except (ValueError, TypeError):
        time = None
    if not isinstance(time, pd.Timestamp):
        raise ValueError(f"`{name}` is {value!r}; give a time such as 2024-12-31 or 2024-12-31T23:00.")
    return time.tz_localize(None)


@dataclass(frozen=True)
class Calendar:
    """Every day has `slots` steps, and step 0 is `first` slots after the start of a Monday."""

    slots: int
    first: int

    @classmethod
    def of(cls, start: Any, freq: Any) -> "Calendar":
        slots, time = slots_per_day(freq), clock_time(start)
        seconds = int((time - time.normalize()).total_seconds())
        return cls(slots, time.day_of_week * slots + seconds * slots // DAY_SECONDS)

    def at(self, steps: np.ndarray) -> np.ndarray:
        """The weekday and slot of each step, along a new last axis."""
        days, slots = np.divmod(steps + self.first, self.slots)
        return np.stack([days % 7, slots], -1)

    def is_weekend(self, steps: np.ndarray) -> np.ndarray:
        return (steps + self.first) // self.slots % 7 > 4


def frames_at(values: np.ndarray, steps: np.ndarray, channels: np.ndarray) -> np.ndarray:
    """`(windows, ..., height, width)` of `(steps, channels, height, width)`, with NaN for steps outside it."""
    frames = values[steps.clip(0, len(values) - 1), channels.reshape(-1, *[1] * (steps.ndim - 1))]
    frames[(steps < 0) | (steps >= len(values))] = np.nan
    return frames


def other_days(
    values: np.ndarray,
    steps: np.ndarray,
    channels: np.ndarray,
    limits: np.ndarray,
    calendar: Calendar,
    config: Any,
    direction: int = -1,
) -> np.ndarray:
    """The config's earlier days of `(windows, steps)`, as `(windows, days, steps, height, width)`.

    All lie before their window's limit: where a day earlier would not, they step back by whole days or whole weeks,
    and single days are unknown. With `direction` 1 they are later days, after the limit.
    """
    beyond = (direction * (limits[:, None] - steps) // calendar.slots)[:, None]
    skipped = np.maximum(beyond, 0)
    groups = [*config.earlier_days, *[range(1, config.like_days + 1)] * bool(config.like_days)]
    means = []
    for index, group in enumerate(groups):
        days = np.array(group)[:, None]
        days = days + (skipped if (days % 7).any() else skipped // 7 * 7)
        sources = steps[:, None] + direction * calendar.slots * days
        if index == len(config.earlier_days):
            sources[calendar.is_weekend(sources) != calendar.is_weekend(steps)[:, None]] = -1
        frames = frames_at(values, sources, channels)
        if len(group) > 1:
            unknown = np.isnan(frames)
            frames[unknown] = 0
            with np.errstate(invalid="ignore"):
                frames = frames.sum(1, keepdims=True) / (len(group) - unknown.sum(1, np.int16, keepdims=True))
        means.append(frames)
    sources = steps[:, None] + direction * calendar.slots * np.array(config.single_days, int)[:, None]
    sources[np.array(config.single_days)[:, None] <= beyond] = -1
    return np.concatenate([*means, frames_at(values, sources, channels)], 1)
