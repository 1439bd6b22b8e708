"""Arithmetic on quantile forecasts of shape `(series, horizon, levels)`."""

from collections.abc import Sequence

import numpy as np


def _logit(levels: Sequence[float]) -> np.ndarray:
    return np.log(levels) - np.log1p(-np.asarray(levels))


def at_levels(quantiles: np.ndarray, known: Sequence[float], wanted: Sequence[float]) -> np.ndarray:
    """Quantiles at other levels. They are linear in the logit of the level, which gives exponential tails."""
    if set(wanted) <= set(known):
        return quantiles[..., [list(known).index(level) for level in wanted]]
    knots, places = _logit(known), _logit(wanted)
    lower = np.clip(np.searchsorted(knots, places, side="right") - 1, 0, len(knots) - 2)
    share = (places - knots[lower]) / (knots[lower + 1] - knots[lower])
    values = quantiles[..., lower] + share * (quantiles[..., lower + 1] - quantiles[..., lower])
    return np.where(share < 1, np.minimum(values, quantiles[..., lower + 1]), values)  # Rounding must not cross them.


def widen(quantiles: np.ndarray, levels: Sequence[float], growth: float) -> np.ndarray:
    """At step n, move the quantiles `n ** growth` times as far from the median."""
    stretch = np.arange(1.0, quantiles.shape[1] + 1)[:, None] ** growth - 1
    return quantiles + stretch * (quantiles - at_levels(quantiles, levels, [0.5]))


def carry_spread(offsets: np.ndarray, reach: int) -> np.ndarray:
    """Widen the quantiles' offsets from the median after step `reach`, where the model restarts from its own median.

    A restart takes that median for fact. So the offsets stay at least as wide as at the end of the pass before, and
    their square goes on growing at the rate that it did in the first.
    """
    third = max(1, reach // 3)
    squares = np.square(offsets[:, :reach])
    late, earlier = squares[:, -third:].mean(1), squares[:, max(0, reach - 2 * third) : max(1, reach - third)].mean(1)
    growth, sides = np.maximum(late - earlier, 0)[:, None] / third, np.sign(offsets[:, :reach].sum(1, keepdims=True))
    first, *later = np.split(offsets, range(reach, offsets.shape[1], reach), 1)
    parts = [first]
    for part in later:
        start = np.maximum(late, np.square(parts[-1][:, -max(1, reach // 32) :]).mean(1))
        floor = np.sqrt(start[:, None] + growth * np.arange(1, part.shape[1] + 1)[:, None])
        parts.append(np.sort(sides * np.maximum(np.abs(part), floor)))
    return np.concatenate(parts, 1)


def error_offsets(errors: np.ndarray, horizon: int, levels: Sequence[float]) -> np.ndarray:
    """`(horizon, levels)` offsets from a point forecast, given its past errors `(origins, leads)`, or NaN."""
    squares = np.ma.masked_invalid(errors) ** 2
    leads = np.arange(errors.shape[1])
    totals, counts = (np.concatenate([[0], each.cumsum()]) for each in (squares.sum(0).filled(0), squares.count(0)))
    first, last = leads // 2, np.minimum(leads + leads // 2 + 1, len(leads))  # Nearby leads pool their errors.
    size = np.maximum.accumulate(np.sqrt((totals[last] - totals[first]) / np.maximum(counts[last] - counts[first], 1)))
    shape = np.abs(errors / np.where(size > 0, size, 1))
    widths = np.nanquantile(shape, np.abs(2 * np.asarray(levels) - 1)) * np.sign(np.asarray(levels) - 0.5)
    beyond = size[-1] * np.sqrt(np.arange(len(size) + 1, horizon + 1) / len(size))
    return np.concatenate([size, beyond])[:horizon, None] * widths
