"""Pre-training windows: drawn across sources, with varied lengths, and altered so that few sources stand for many."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.random import Generator

from hf_tsfm.data.synthetic import log_uniform
from hf_tsfm.data.windows import Batch, cut, drop_flat_targets, standardize
from hf_tsfm.models.frequency import parse_frequency

SIZE_EXPONENT = 0.35  # A source's weight is its number of values to this power.
# For each step, the coarser ones that it pools into, with the steps that make one.
_COARSER = {
    (10, "minute"): {"30min": 3, "h": 6},
    (15, "minute"): {"30min": 2, "h": 4, "D": 96},
    (30, "minute"): {"h": 2, "2h": 4, "D": 48},
    (1, "hour"): {"2h": 2, "3h": 3, "6h": 6, "D": 24, "1D": 24, "W": 168},
    (1, "day"): {"W": 7},
    (1, "month"): {"QS": 3},
}
_FINER = {
    (1, "hour"): {"5min": 12, "10min": 6, "15min": 4, "30min": 2},
    (30, "minute"): {"5min": 6, "10min": 3, "15min": 2},
}


@dataclass
class Source:
    """Series to draw from. `share` fixes their part of the windows; sources without one split the rest by size."""

    series: Sequence[np.ndarray]
    freqs: Sequence[str | None]
    text: str = ""
    share: float | None = None


@cache
def _resamplings(freq: str | None) -> tuple[list[tuple[str, int]], list[tuple[str, int]]]:
    if freq is None or freq == "B":
        return [], []
    step = (parse_frequency(freq).count, parse_frequency(freq).unit)
    return list(_COARSER.get(step, {}).items()), list(_FINER.get(step, {}).items())


def _refine(rng: Generator, values: np.ndarray, factor: int) -> np.ndarray:
    """Fill in `factor - 1` steps between values. Bridges of noise keep the next known value from showing early."""
    bends = np.abs(np.diff(values, 2, prepend=values[0], append=values[-1]))
    bends = np.nan_to_num(bends[:-1, None])
    size = (bends + bends.mean()) / 2 * (np.diff(values)[:, None] != 0)
    ramp = np.arange(factor) / factor
    walk = rng.standard_normal((len(values) - 1, factor + 1)).cumsum(1) / np.sqrt(factor)
    bridge = walk[:, :-1] - walk[:, :1] - ramp * (walk[:, -1:] - walk[:, :1])
    noise = rng.uniform(0.4, 1.2) * bridge + log_uniform(rng, 0.02, 0.8) * rng.standard_normal(bridge.shape)
    return (values[:-1, None] + np.diff(values)[:, None] * ramp + size * noise).ravel()


def _random_window(rng: Generator, values: np.ndarray, history: int, horizon: int) -> np.ndarray:
    last = len(values) - min(horizon, max(1, len(values) // 5))
    return cut(values, int(rng.integers(min(history, max(2, last * 2 // 3)), max(2, last) + 1)), history, horizon)


class MixedWindows:
    """Random windows from all `sources`. Each batch draws one history and one horizon length, so little is padding."""

    def __init__(
        self,
        sources: Sequence[Source],
        *,
        history: int,
        horizon: int,
        patch: int,
        batch_size: int,
        batches: int,
        seed: int,
    ) -> None:
        self.sources, self.horizon, self.patch = sources, horizon, patch
        self.batch_size, self.batches, self.seed = batch_size, batches, seed
        self.rows = [(source, row) for source in sources for row in range(len(source.series))]
        lengths = [np.array([len(values) for values in source.series]) for source in sources]
        sizes = sorted({history >> halvings for halvings in range(16) if history >> halvings >= min(patch, history)})
        usable = [size for size in sizes if any((each > size // 2).any() for each in lengths)] or sizes[:1]
        self.odds = {size: self._odds(lengths, 3 if size == usable[0] else size // 2) for size in usable}

    def __len__(self) -> int:
        return self.batches

    def _odds(self, lengths: list[np.ndarray], shortest: int) -> np.ndarray:
        """The cumulative chance of each series among those longer than `shortest`."""
        sizes = [each * (each > shortest) for each in lengths]
        totals = np.array([each.sum() for each in sizes], dtype=float)
        if not totals.any():
            raise ValueError("Every series has fewer than four steps, which is too short to train on.")
        shares = np.array([source.share or 0 for source in self.sources]) * (totals > 0)
        free = totals**SIZE_EXPONENT * (shares == 0)
        shares = shares + max(0, 1 - shares.sum()) * free / max(free.sum(), 1)
        odds = np.concatenate([share * each / max(1, each.sum()) for share, each in zip(shares, sizes, strict=True)])
        return odds.cumsum() / odds.sum()

    def batch(self, index: int, epoch: int) -> Batch:
        rng = np.random.default_rng([self.seed, epoch, index])
        history = int(rng.choice(list(self.odds)))
        reach = history * log_uniform(rng, 1 / 20, 1 / 2) if rng.random() < 0.93 else rng.uniform(1, self.horizon)
        horizon = min(self.horizon, self.patch * int(np.ceil(min(reach, 16 * history) / self.patch)))
        picks = np.searchsorted(self.odds[history], rng.random(self.batch_size)).clip(max=len(self.rows) - 1)
        rows = [self.rows[pick] for pick in picks]
        drawn, freqs = zip(*(self._draw(rng, source, row, history, horizon) for source, row in rows), strict=True)
        windows = standardize(np.stack(drawn))
        self._disturb(rng, windows, history)
        windows = drop_flat_targets(windows[..., None], history)
        return Batch(windows[:, :history], windows[:, history:], list(freqs), [source.text for source, _ in rows])

    def _draw(
        self, rng: Generator, source: Source, row: int, history: int, horizon: int
    ) -> tuple[np.ndarray, str | None]:
        """A window of one series: as it is, at a coarser or finer step, or plus a window of a sibling."""
        values, freq = source.series[row], source.freqs[row]
        coarser, finer = _resamplings(freq) if source.share is None else ([], [])
        kind = rng.random()
        if kind < 0.25 and coarser:
            name, factor = coarser[rng.integers(len(coarser))]
            if len(values) >= factor * max(history // 2, 24):
                steps = min(len(values) // factor, history + horizon)
                first = rng.integers(len(values) - steps * factor + 1)
                blocks = values[first : first + steps * factor].reshape(steps, factor)
                pooled = blocks.mean(1, dtype=float) if rng.random() < 0.8 else blocks[:, 0]
                return _random_window(rng, pooled, history, horizon), name
        elif kind < 0.55 and finer and history >= 128:
            name, factor = finer[rng.integers(len(finer))]
            coarse = _random_window(rng, values, history // factor + 2, horizon // factor + 3)
            return cut(_refine(rng, coarse, factor), history + int(rng.integers(factor)), history, horizon), name
        window = _random_window(rng, values, history, horizon)
        sibling = int(rng.integers(len(source.series)))
        if kind > 0.88 and source.freqs[sibling] == freq and len(source.series[sibling]) > history:
            pair = standardize(np.stack([window, _random_window(rng, source.series[sibling], history, horizon)]))
            window = pair[0] + rng.uniform(0.2, 1) * pair[1]
        return window, freq

    def _disturb(self, rng: Generator, windows: np.ndarray, history: int) -> None:
        """Flip signs, add drift, shorten histories and hide values, in place."""
        count, steps = windows.shape
        windows[rng.random(count) < 0.2] *= -1
        for row in np.flatnonzero(rng.random(count) < 0.08):
            windows[row] += np.cumsum(rng.standard_normal(steps)) * log_uniform(rng, 0.3, 4) / np.sqrt(history)
        shortest = 2 if history == min(self.odds) else history // 2
        for row in np.flatnonzero(rng.random(count) < 0.7):
            windows[row, : history - rng.integers(min(shortest, history), history + 1)] = np.nan
        for row in np.flatnonzero(rng.random(count) < 0.08):
            if rng.random() < 0.5:
                windows[row, : history - 1][rng.random(history - 1) < rng.uniform(0, 0.6)] = np.nan
            else:
                end = rng.integers(history)
                windows[row, max(0, end - int(history * log_uniform(rng, 0.01, 0.4))) : end] = np.nan
