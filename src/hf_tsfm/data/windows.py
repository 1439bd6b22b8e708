"""Training windows, cut from series when a batch is asked for and never stored."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

_LISTED_WINDOWS = 10_000_000
_GOLDEN_SECTION = (5**0.5 - 1) / 2


@dataclass
class Batch:
    """Windows of one shape. NaN is unobserved, and pads a short history on the left or a short future on the right."""

    past: np.ndarray  # (windows, history, channels)
    future: np.ndarray  # (windows, horizon, channels)
    freqs: list[str | None]
    texts: list[str]  # What each window's source is, or "".


class Windows(Protocol):
    """An epoch of batches. A batch depends only on its arguments, so a run resumes exactly and on any worker."""

    def __len__(self) -> int: ...

    def batch(self, index: int, epoch: int) -> Batch: ...


def cut(values: np.ndarray, origin: int, history: int, horizon: int, end: int | None = None) -> np.ndarray:
    """The steps from `origin - history` to `origin + horizon` as float64, with NaN before 0 and from `end` on."""
    window = np.full((history + horizon, *values.shape[1:]), np.nan)
    first, last = max(0, origin - history), min(len(values) if end is None else end, origin + horizon)
    window[first - origin + history : last - origin + history] = values[first:last]
    return window


def standardize(windows: np.ndarray) -> np.ndarray:
    """Give each window's channels zero mean and unit variance, so that float32 holds their shape."""
    seen = ~np.isnan(windows)
    count = np.maximum(seen.sum(1, keepdims=True), 1)
    centered = windows - np.where(seen, windows, 0).sum(1, keepdims=True) / count
    scale = np.sqrt(np.square(np.where(seen, centered, 0)).sum(1, keepdims=True) / count)
    return (centered / np.where(scale > 0, scale, 1)).astype(np.float32)


def on_training_scale(values: np.ndarray, train_end: int) -> np.ndarray:
    """Standardise `(steps, channels)` by the mean and deviation of the steps before `train_end`."""
    known = np.ma.masked_invalid(values[:train_end].astype(np.float64))
    scale = known.std(0).filled(1)
    return (values - known.mean(0).filled(0)) / np.where(scale > 0, scale, 1)


def drop_flat_targets(windows: np.ndarray, history: int) -> np.ndarray:
    """Hide the future wherever the history is empty or constant: it gives no scale, and the pipeline never asks."""
    past = windows[:, :history]
    varies = np.fmax.reduce(past, 1, keepdims=True) - np.fmin.reduce(past, 1, keepdims=True) > 1e-4
    windows[:, history:] = np.where(varies, windows[:, history:], np.nan)
    return windows


class SlidingWindows:
    """Every window, one step apart, whose future starts in a given part of its series.

    Args:
        series: Arrays of shape `(steps, channels)`, all with the same number of channels.
        parts: For each, the range of steps that futures stay within. Histories may reach back before it.
        partial: Also take windows with a short history or future, and standardise each window on its own. Without it,
            windows are whole and keep their units, as in the paper.
        seed: Shuffles each epoch. `None` keeps the order.
        limit: At most this many batches an epoch: a new draw each epoch if shuffled, or else evenly spaced.
    """

    def __init__(
        self,
        series: Sequence[np.ndarray],
        parts: Sequence[tuple[int, int]],
        freqs: Sequence[str | None],
        text: str,
        *,
        history: int,
        horizon: int,
        batch_size: int,
        partial: bool = False,
        seed: int | None = None,
        limit: int | None = None,
    ) -> None:
        self.series, self.freqs, self.text = series, freqs, text
        self.history, self.horizon, self.batch_size, self.partial, self.seed = (
            history,
            horizon,
            batch_size,
            partial,
            seed,
        )
        starts, self.ends = np.array(parts).reshape(-1, 2).T
        if partial:
            self.firsts = np.maximum(starts, np.clip(self.ends // 4, 2, history))
            lasts = self.ends - np.clip((self.ends - self.firsts) // 2, 1, horizon)
        else:
            self.firsts, lasts = np.maximum(starts, history), self.ends - horizon
        self.offsets = np.cumsum([0, *np.maximum(lasts - self.firsts + 1, 0)])
        self.total = int(self.offsets[-1])
        self.count = self.total if limit is None else min(self.total, limit * batch_size)
        self._order: tuple[int, np.ndarray] | None = None

    def __len__(self) -> int:
        return -(-self.count // self.batch_size)

    def batch(self, index: int, epoch: int) -> Batch:
        chosen = self._chosen(np.arange(index * self.batch_size, min(self.count, (index + 1) * self.batch_size)), epoch)
        rows = np.searchsorted(self.offsets, chosen, side="right") - 1
        origins = self.firsts[rows] + chosen - self.offsets[rows]
        history = min(self.history, int(origins.max()))
        places = zip(rows, origins, strict=True)
        windows = np.stack([cut(self.series[row], at, history, self.horizon, self.ends[row]) for row, at in places])
        windows = drop_flat_targets(standardize(windows), history) if self.partial else windows.astype(np.float32)
        freqs = [self.freqs[row] for row in rows]
        return Batch(windows[:, :history], windows[:, history:], freqs, [self.text] * len(rows))

    def _chosen(self, places: np.ndarray, epoch: int) -> np.ndarray:
        """The windows at these places of an epoch. Too many to list are visited in strides that reach each once."""
        if self.seed is None:
            return (places * ((self.total - 1) / max(1, self.count - 1))).round().astype(int)
        rng = np.random.default_rng([self.seed, epoch])
        if self.total > _LISTED_WINDOWS:
            first, near = int(rng.integers(self.total)), int(self.total * _GOLDEN_SECTION)
            stride = next(each for each in range(near + epoch, 2 * self.total) if math.gcd(each, self.total) == 1)
            return np.array([(first + stride * place) % self.total for place in places.tolist()])
        if self._order is None or self._order[0] != epoch:
            self._order = (epoch, rng.choice(self.total, self.count, replace=False))
        return self._order[1][places]
