"""UniST's masks. Each hides about the same share of every window in a batch."""

import numpy as np
from numpy.random import Generator

MASKS = ("random", "tube", "block", "temporal")


def _scattered(rng: Generator, shape: tuple[int, ...], ratio: float) -> np.ndarray:
    size = int(np.prod(shape[1:]))
    ranks = rng.permuted(np.broadcast_to(np.arange(size), (shape[0], size)), axis=1)
    return (ranks < max(1, round(ratio * size))).reshape(shape)


def _block(rng: Generator, batch: int, rows: int, columns: int, ratio: float) -> np.ndarray:
    height = int(np.clip(round(rows * ratio ** rng.uniform(0.3, 0.7)), 1, rows))
    width = int(np.clip(round(ratio * rows * columns / height), 1, columns))
    down = np.arange(rows) - rng.integers(rows - height + 1, size=(batch, 1))
    across = np.arange(columns) - rng.integers(columns - width + 1, size=(batch, 1))
    return ((down >= 0) & (down < height))[:, None, :, None] & ((across >= 0) & (across < width))[:, None, None]


def draw_mask(kind: str, shape: tuple[int, ...], ratio: float, rng: Generator) -> np.ndarray:
    """True for what is hidden of `(batch, times, rows, columns)`, which may count tokens or single values.

    `random` hides anything, `tube` some places at all times, `block` a rectangle of places at all times, and
    `temporal` the last times everywhere.
    """
    batch, times, rows, columns = shape
    if kind == "random":
        hidden = _scattered(rng, shape, ratio)
    elif kind == "tube":
        hidden = _scattered(rng, (batch, 1, rows, columns), ratio)
    elif kind == "block":
        hidden = _block(rng, batch, rows, columns, ratio)
    elif kind == "temporal":
        hidden = (np.arange(times) >= times - max(1, round(ratio * times)))[:, None, None]
    else:
        raise ValueError(f"There is no mask {kind!r}. Choose among {', '.join(MASKS)}.")
    return np.broadcast_to(hidden, shape).copy()
