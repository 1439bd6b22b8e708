"""Generated city grids: daily rhythms by land use, weather, holidays and local events, seen as counts or readings."""

import numpy as np
import pandas as pd
from numpy.random import Generator

from hf_tsfm.data.grids import Grid
from hf_tsfm.data.synthetic import log_uniform
from hf_tsfm.models.calendar_unist import Calendar, slot_alias

_SLOTS = (1, 4, 8, 12, 24, 24, 24, 24, 48, 48, 48, 72, 96, 96, 144, 288)
_LAND_USES = 4


def _drift(rng: Generator, steps: int, count: int, memory: float) -> np.ndarray:
    """`(steps, count)` series of unit variance, which forget over `memory` steps."""
    kept = np.exp(-1 / memory)
    shocks = pd.DataFrame(rng.normal(size=(steps, count)) * np.sqrt((1 + kept) / (1 - kept)))
    shocks.iloc[0] = rng.normal(size=count)
    return shocks.ewm(alpha=1 - kept, adjust=False).mean().to_numpy()


def _hills(rng: Generator, count: int, height: int, width: int, narrowest: float, widest: float) -> np.ndarray:
    """`(count, cells)` bumps of height 1."""
    rows, columns = np.indices((height, width)).reshape(2, 1, -1) - rng.random((2, count, 1)) * [[[height]], [[width]]]
    return np.exp(-(rows**2 + columns**2) / (2 * rng.uniform(narrowest, widest, (count, 1)) ** 2))


def disruptions(rng: Generator, steps: int, slots: int, per_day: float) -> np.ndarray:
    """A factor for each step: 1, but for spells of hours to days in which a city slows, stops or is busier."""
    factor, days = np.ones(steps), np.arange(steps) / slots
    for start in rng.uniform(0, steps / slots, rng.poisson(per_day * steps / slots)):
        length, onset = log_uniform(rng, 0.1, 4), log_uniform(rng, 0.02, 0.3)
        span = slice(int(start * slots), int((start + 4 * length + 1) * slots))
        since = np.maximum(days[span] - start, 0)
        shape = np.minimum(since / onset, 1) * np.exp(
            -np.maximum(since - length, 0) / (length * rng.uniform(0.05, 0.6))
        )
        factor[span] *= 1 - shape * (min(1, rng.uniform(0.2, 1.15)) if rng.random() < 0.8 else -rng.uniform(0.2, 0.8))
    return factor


def _rhythms(rng: Generator, calendar: Calendar, steps: int) -> np.ndarray:
    """`(steps, land uses)`."""
    hours = (np.arange(max(calendar.slots, 24)) + 0.5) * 24 / max(calendar.slots, 24)
    centres, widths = rng.uniform(6, 25, (2, 4, 1, _LAND_USES)), rng.uniform(0.9, 4, (2, 4, 1, _LAND_USES))
    distances = (hours[:, None] - centres + 12) % 24 - 12
    shapes = (rng.exponential(size=centres.shape) * np.exp(-((distances / widths) ** 2) / 2)).sum(1)
    shapes[1] += (shapes[0] * rng.uniform(0.4, 1.1) - shapes[1]) * rng.random()
    distances = (hours[:, None] - rng.uniform(0, 24, (3, 8, 1, _LAND_USES)) + 12) % 24 - 12
    habits = (rng.normal(size=(3, 8, 1, _LAND_USES)) * np.exp(-((distances / 3) ** 2) / 2)).sum(0)
    shapes = shapes[[0] * 5 + [1] * 3] * np.exp(habits * log_uniform(rng, 0.05, 0.7))  # Each weekday, and a holiday.
    nights_out = np.exp(-(((24 * np.arange(8)[:, None] + hours - np.array([120, 144])[:, None, None]) / 3) ** 2)).sum(0)
    shapes[:7, :, 0] += nights_out[:7] * rng.uniform(0, 5)
    shapes = shapes.reshape(8, calendar.slots, -1, _LAND_USES).mean(2) + log_uniform(rng, 0.01, 1)
    weekday, slot = calendar.at(np.arange(steps)).T
    is_holiday = (rng.random(steps + 1) < 0.03)[np.arange(steps) // calendar.slots]
    return shapes[np.where(is_holiday, 7, weekday), slot]


def _grid(rng: Generator) -> Grid:
    slots, (height, width) = int(rng.choice(_SLOTS)), rng.integers(3, 15, 2)
    steps, cells = int(np.clip(70 * slots, 400, 4000)), height * width
    start = pd.Timestamp("2024-01-01") + pd.Timedelta(days=int(rng.integers(7)))
    uses = _hills(rng, _LAND_USES, height, width, 1.5, 6) * rng.exponential(size=(_LAND_USES, cells))
    rates = _rhythms(rng, Calendar.of(start, slot_alias(slots)), steps) @ uses
    rates *= rng.lognormal(0, rng.uniform(0.2, 1.3), cells) * (rng.random(cells) > max(0, rng.uniform(-0.5, 0.6)))
    fields = [np.ones((1, cells)), np.ones((1, cells)), _hills(rng, 5, height, width, 1, 4), np.eye(cells)]
    for field, (shortest, longest) in zip(fields, [(0.1, 2), (3, 40), (0.05, 3), (0.02, 10)], strict=True):
        memory = max(0.5, slots * log_uniform(rng, shortest, longest))
        rates *= np.exp(log_uniform(rng, 0.02, 0.3) * _drift(rng, steps, len(field), memory) @ field)
    events = np.maximum(_drift(rng, steps, 4, max(0.5, slots / 12)) - 2, 0) @ _hills(rng, 4, height, width, 0.4, 1.2)
    rates *= (1 + events * rng.uniform(0, 4)) * disruptions(rng, steps, slots, rng.uniform(0, 0.15))[:, None]
    rates /= rates.mean() or 1
    if rng.random() < 0.75:
        values = rng.poisson(
            rates * log_uniform(rng, 0.3, 200) * rng.gamma(shape := log_uniform(rng, 4, 300), 1 / shape, rates.shape)
        )
    else:  # Such as speeds, loads or temperatures.
        base = rng.normal(0, log_uniform(rng, 0.1, 3), cells)
        values = base + rng.choice([-1, 1]) * np.sqrt(rates) + rng.normal(0, log_uniform(rng, 0.005, 0.2), rates.shape)
    return Grid(values.reshape(steps, 1, height, width).astype(np.float32), start, slot_alias(slots))


def synthetic_grids(count: int, seed: int = 0) -> dict[str, Grid]:
    return {f"synthetic grid {index}": _grid(np.random.default_rng([seed, index])) for index in range(count)}
