"""ChatTime's pre-training slices: sliding windows of several sizes, thinned by k-means."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from datasets import Dataset
from numpy.random import Generator

from hf_tsfm.data.examples import example_dataset
from hf_tsfm.data.mixture import SIZE_EXPONENT
from hf_tsfm.data.series import series_column, series_values
from hf_tsfm.extras import require
from hf_tsfm.models.binning_chattime import ValueScale

WINDOWS = ((512, 64, 32), (256, 32, 16), (128, 16, 8), (64, 8, 4), (32, 4, 2))  # History, future and step.
CANDIDATES = 10  # For each slice kept, as in the paper.
_SHAPE_POINTS = 36
_BRANCHES = 32
_FIT_POINTS = 100 * _BRANCHES


def share_out(total: int, weights: np.ndarray, caps: np.ndarray) -> np.ndarray:
    """Whole shares of `total` by `weights`. What is over a cap goes to the others."""
    shares = np.zeros(len(caps), np.int64)
    while (left := min(total, caps.sum()) - shares.sum()) > 0:
        odds = (weights + 1e-12) * (shares < caps)
        shares = np.minimum(caps, shares + np.diff(np.round(left * odds.cumsum() / odds.sum()), prepend=0).astype(int))
    return shares


def representatives(points: np.ndarray, count: int, rng: Generator) -> np.ndarray:
    """The rows of one random point from each of `count` clusters.

    Flat k-means costs points times clusters. This splits into at most 32 clusters at a time and shares the count among
    them by their spread, so its cost grows with the points times the logarithm of the count.
    """
    if count >= len(points) or count < 2:
        return rng.permutation(len(points))[:count]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Number of distinct clusters")
        means = require("sklearn.cluster", "train").KMeans(
            min(count, _BRANCHES), n_init=1, max_iter=20, random_state=rng.integers(2**31)
        )
        labels = means.fit(points[rng.permutation(len(points))[:_FIT_POINTS]]).predict(points)
    clusters = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    if len(clusters) == 1:
        return rng.permutation(len(points))[:count]
    spreads = np.sqrt([len(rows) * points[rows].var(0).sum() for rows in clusters])
    counts = 1 + share_out(count - len(clusters), spreads, np.array([len(rows) - 1 for rows in clusters]))
    return np.concatenate(
        [rows[representatives(points[rows], share, rng)] for rows, share in zip(clusters, counts, strict=True)]
    )


class _Windows:
    """All windows of one size in one source, by number."""

    def __init__(self, name: str, dataset: Dataset, history: int, future: int, step: int) -> None:
        self.name, self.ids, self.series = name, series_column(dataset, "id"), series_values(dataset)
        self.history, self.size, self.step = history, history + future, step
        lengths = np.array([len(values) for values in self.series])
        self.firsts = np.concatenate([[0], np.maximum((lengths - self.size) // step + 1, 0).cumsum()])

    def __len__(self) -> int:
        return int(self.firsts[-1])

    def cut(self, numbers: np.ndarray) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """For ascending `numbers`: each series, and the numbers and values of those of its windows that teach."""
        bounds = np.searchsorted(numbers, self.firsts)
        for row in np.flatnonzero(np.diff(bounds)).tolist():
            view = np.lib.stride_tricks.sliding_window_view(self.series[row], self.size)[:: self.step]
            own = numbers[bounds[row] : bounds[row + 1]]
            for part in np.array_split(own, -(-len(own) // 4096)):
                values = view[part - self.firsts[row]]
                past = values[:, : self.history]
                varies = np.fmax.reduce(past, 1) > np.fmin.reduce(past, 1)
                usable = varies & (np.isnan(past).mean(1) < 0.5) & ~np.isnan(values[:, self.history :]).all(1)
                yield row, part[usable], values[usable]

    def shapes(self, values: np.ndarray) -> np.ndarray:
        """What k-means compares: each window on its history's scale, averaged down to a few points."""
        scaled = np.nan_to_num(ValueScale.of(values[:, : self.history]).scale(values)).clip(-1, 1)
        starts = np.linspace(0, self.size, min(self.size, _SHAPE_POINTS), endpoint=False).astype(int)
        return (np.add.reduceat(scaled, starts, 1) / np.diff(starts, append=self.size)).astype(np.float32)

    def examples(self, numbers: np.ndarray) -> Iterator[dict[str, Any]]:
        for row, kept, windows in self.cut(np.sort(numbers)):
            for start, values in zip((kept - self.firsts[row]) * self.step, windows.astype(float), strict=True):
                yield {
                    "task": "forecast",
                    "id": f"{self.name}/{self.ids[row]}/{start}",
                    "history": values[: self.history],
                    "future": values[self.history :],
                }


def _choose(sources: list[_Windows], count: int, cluster: bool, rng: Generator) -> Iterator[dict[str, Any]]:
    sizes = np.array([len(source) for source in sources])
    quotas = share_out(CANDIDATES * count, sizes**SIZE_EXPONENT, sizes)
    owners, numbers, shapes = [], [], []
    for index, (source, quota) in enumerate(zip(sources, quotas, strict=True)):
        for _, kept, values in source.cut(np.sort(rng.choice(len(source), quota, replace=False))):
            owners.append(np.full(len(kept), index))
            numbers.append(kept)
            shapes += [source.shapes(values)] if cluster else []
    if numbers:
        owner, number = np.concatenate(owners), np.concatenate(numbers)
        rows = representatives(np.concatenate(shapes), count, rng) if cluster else rng.permutation(len(number))[:count]
        for index, source in enumerate(sources):
            yield from source.examples(number[rows][owner[rows] == index])


def slice_examples(
    sources: Mapping[str, Dataset],
    count: int,
    *,
    windows: Sequence[Sequence[int]] = WINDOWS,
    cluster: bool = True,
    seed: int = 0,
) -> Dataset:
    """Up to `count` slices of named datasets of series, in equal numbers of each window size that the series allow.

    Args:
        windows: The history, future and sliding step of each size.
        cluster: Keep one slice from each k-means cluster of ten times as many. Otherwise keep random ones.
    """
    if count < 1 or any(len(window) != 3 or min(window) < 1 for window in windows):
        raise ValueError("`count` must be at least 1, and each window three positive numbers: history, future, step.")
    rng = np.random.default_rng(seed)
    sizes = [[_Windows(name, dataset, *window) for name, dataset in sources.items()] for window in windows]
    counts = share_out(count, np.ones(len(sizes)), np.array([sum(map(len, size)) for size in sizes]))
    return example_dataset(
        row for size, share in zip(sizes, counts, strict=True) for row in _choose(size, share, cluster, rng)
    )
