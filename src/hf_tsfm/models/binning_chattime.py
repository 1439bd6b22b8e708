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
