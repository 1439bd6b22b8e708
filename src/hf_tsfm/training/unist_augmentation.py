"""Varies training grids and masks, so that a model meets the shapes, storms and gaps that users will bring."""

import numpy as np
from numpy.random import Generator

from hf_tsfm.data.synthetic import log_uniform
from hf_tsfm.data.synthetic_grids import disruptions
from hf_tsfm.models.masking_unist import draw_mask


def cropped(values: np.ndarray, longest: int | None, vary: bool, rng: Generator) -> np.ndarray:
    """A view of at most `longest` cells a side. With `vary` it may be smaller, flipped and transposed."""
    for axis in (2, 3):
        side = values.shape[axis]
        size = min(side, longest or side)
        size = int(rng.integers(min(size, 3), size + 1)) if vary and rng.random() < 0.3 else size
        start = int(rng.integers(side - size + 1))
        values = values[(slice(None),) * axis + (slice(start, start + size),)]
        values = np.flip(values, axis) if vary and rng.random() < 0.5 else values
    return values.swapaxes(2, 3) if vary and rng.random() < 0.5 else values


def with_short_history(origins: np.ndarray, allowed: np.ndarray, slots: int, rng: Generator) -> tuple[np.ndarray, int]:
    """Origins, and the first step that they may read. Now and then they move to just after a late first step."""
    if rng.random() > 0.12:
        return origins, 0
    place = int(rng.integers(len(allowed)))
    end = np.searchsorted(allowed, allowed[place] + slots * log_uniform(rng, 0.7, 10), side="right")
    return rng.choice(allowed[place:end], len(origins)), int(allowed[place]) - 1


def varied(values: np.ndarray, slots: int, rng: Generator) -> np.ndarray:
    """Scaled values, perhaps with days out of place, disruptions of the whole city, noise or gaps."""
    kind, steps = rng.random(), np.arange(len(values))
    if kind < 0.15:  # As on a holiday, some days are like other days of the week.
        days = (steps + rng.integers(slots)) // slots
        moves = rng.integers(-6, 7, days[-1] + 1) * (rng.random(days[-1] + 1) < 0.12)
        sources = steps + moves[days] * slots
        return values[np.where((sources >= 0) & (sources < len(values)), sources, steps)]
    if kind < 0.5:
        factor = disruptions(rng, len(values), slots, 0.12).astype(np.float32)[:, None, None, None]
        exposure = rng.uniform(-1, 1, values.shape[1:]).astype(np.float32) * np.float32(rng.uniform(0, 0.6))
        return (values + 1) * (factor + factor * (1 - factor) * exposure) - 1
    if kind < 0.54:
        spread = np.nan_to_num(values[:: 1 + len(values) // 200], nan=-1).std(0) * rng.uniform(0.02, 0.2)
        return values + rng.standard_normal(values.shape, np.float32) * spread
    if kind > 0.82:  # The noise of lower counts.
        counts = np.maximum(values + 1, 0)
        spread = np.sqrt(counts * np.float32(np.nan_to_num(counts[-slots:]).mean() / log_uniform(rng, 3, 50)))
        return np.maximum(counts + rng.standard_normal(values.shape, np.float32) * spread, 0) - 1
    if kind < 0.6:
        shape = [side if rng.random() < 0.6 else 1 for side in (len(values), values[0, 0].size)]
        gaps = rng.random(shape, np.float32) < log_uniform(rng, 0.02, 0.5)
        gaps = np.broadcast_to(gaps & (gaps.size > 1), (len(values), values[0, 0].size))
        return np.where(gaps.reshape(len(values), 1, *values.shape[2:]), np.float32("nan"), values)
    return values


def varied_mask(kind: str, days: np.ndarray, rng: Generator) -> np.ndarray:
    """A mask of single values, of any share and duration. Some outages also take the earlier `days`, in place."""
    batch, _, steps, height, width = days.shape
    hidden = draw_mask(kind, (batch, steps, height, width), rng.uniform(0.1, 0.7), rng)
    if kind == "random":
        return hidden
    form = rng.random()
    if form < 0.12:
        np.copyto(days, np.nan, where=hidden[:, None])
    if form < 0.4:
        return hidden
    lengths = rng.integers(1, steps + 1, (batch, 1))
    since = np.arange(steps) - np.clip(rng.integers(-2, steps - lengths + 5), 0, steps - lengths)
    return (hidden | (form > 0.85)) & ((since >= 0) & (since < lengths))[..., None, None]
