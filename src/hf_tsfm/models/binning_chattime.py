"""ChatTime's scaling and bins: from values to the numbers of their words, and back."""

from dataclasses import dataclass
from typing import Any

import numpy as np

BINS = 10_000
NAN_BIN = BINS
CENTERS = (2 * np.arange(BINS) + 1 - BINS) / BINS
_INNER_EDGES = np.linspace(-1, 1, BINS + 1)[1:-1]
WORDS = (*(f"###{center:.4f}###" for center in CENTERS), "###Nan###")


@dataclass(frozen=True)
class ValueScale:
    """Puts a history between -0.5 and 0.5, which leaves the rest of [-1, 1] to its future. Time is the last axis."""

    low: np.ndarray
    span: np.ndarray

    @classmethod
    def of(cls, history: Any) -> "ValueScale":
        history = np.asarray(history, np.float64)
        if np.isinf(history).any() or np.isnan(history).all(-1).any():
            raise ValueError("A history needs an observed value, and no infinite one.")
        low, high = np.fmin.reduce(history, -1, keepdims=True), np.fmax.reduce(history, -1, keepdims=True)
        return cls(low, np.where(high > low, high - low, 1))

    def scale(self, values: Any) -> np.ndarray:
        return (np.asarray(values, np.float64) - self.low) / self.span - 0.5

    def to_bins(self, values: Any) -> np.ndarray:
        """Bins are closed on the right, and values outside [-1, 1] go to the end ones."""
        scaled = self.scale(values)
        return np.where(np.isnan(scaled), NAN_BIN, np.searchsorted(_INNER_EDGES, scaled))

    def to_values(self, bins: Any) -> np.ndarray:
        return (np.append(CENTERS, np.nan)[bins] + 0.5) * self.span + self.low


def thinned(values: np.ndarray, length: int) -> np.ndarray:
    """At most `length` values: the middle one of each block, or one that lies far outside the course of the others."""
    if len(values) <= length:
        return values
    edges, rows = np.arange(length + 1) * len(values) // length, np.arange(length)
    sizes = np.diff(edges)[:, None]
    within = np.arange(sizes.max())
    blocks = values[(edges[:-1, None] + within).clip(max=len(values) - 1)]
    blocks = np.ma.array(blocks, mask=np.isnan(blocks) | (within >= sizes))
    middles = blocks[rows, np.ma.array(abs(within - sizes // 2), mask=blocks.mask).argmin(1)]
    course = np.ma.median(middles[(rows[:, None] + np.arange(-2, 3)).clip(0, len(rows) - 1)], 1)
    distances = abs(blocks - course[:, None])
    far = distances.max(1).filled(0) > 2 * np.quantile(distances.max(1).compressed(), 0.9)
    return np.ma.where(far, blocks[rows, distances.argmax(1)], middles).filled(np.nan)
