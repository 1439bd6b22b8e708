"""Synthetic series: KernelSynth (Ansari et al., 2024), and seasonal, trend and spike families."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
from datasets import Dataset
from numpy.random import Generator

from hf_tsfm.data.series import series_dataset
from hf_tsfm.models.frequency import parse_frequency

Sample = tuple[np.ndarray, str | None]  # Values and their frequency.

_FREQUENCIES = ("min", "5min", "5min", "10min", "10min", "15min", "15min", "30min", "h", "h", "D", "B", "W", "MS", "QS")
_KERNEL_PERIODS = (4, 6, 7, 10, 12, 14, 24, 26, 30, 40, 48, 52, 60, 96, 168, 336, 365)


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def colored_noise(rng: Generator, length: int, memory: float, roughness: float = 1.0) -> np.ndarray:
    """Unit-variance noise that forgets in about `memory` steps. Roughness 1 is like a random walk; 0.5 is smooth."""
    size = 1 << length.bit_length()
    gain = (1 + (2 * np.pi * memory * np.fft.rfftfreq(size)) ** 2) ** (-0.5 / roughness)
    gain[0] = 0
    noise = np.fft.irfft(np.fft.rfft(rng.standard_normal(size)) * gain)
    return noise[:length] / noise.std()


def _shocks(rng: Generator, length: int) -> np.ndarray:
    """Innovations with tails from Gaussian to heavy, and sometimes with calm and wild spells."""
    shocks = rng.standard_t(log_uniform(rng, 3, 50), length)
    if rng.random() < 0.3:
        shocks *= np.exp(rng.uniform(0.1, 0.7) * colored_noise(rng, length, log_uniform(rng, 10, 500)))
    return shocks


def _events(rng: Generator, length: int, spacing: float) -> np.ndarray:
    return (rng.random(length) < 1 / spacing) * rng.standard_normal(length)


def _cycle(rng: Generator, phase: np.ndarray, period: float) -> np.ndarray:
    """A random unit-variance shape of a cycle, read at `phase` in [0, 1): waves, peaks or a plateau."""
    grid = np.arange(256) / 256
    kind = rng.random()
    if kind < 0.5:
        orders = np.arange(1, int(min(period / 2, 24)) + 1)[:, None]
        sizes = rng.standard_normal(orders.shape) * orders ** -rng.uniform(0.5, 3)
        shape = (sizes * np.cos(2 * np.pi * (orders * grid + rng.random(orders.shape)))).sum(0)
    elif kind < 0.8:
        centers, sizes, widths = rng.random((3, rng.integers(1, 4), 1))
        shape = ((0.3 + sizes) * np.exp((np.cos(2 * np.pi * (grid - centers)) - 1) * 2 * 40**widths)).sum(0)
    else:
        wave = np.cos(2 * np.pi * (grid - rng.random())) + rng.uniform(-0.6, 0.6)
        shape = np.tanh(log_uniform(rng, 2, 30) * wave) * (1 + 0.3 * rng.random() * np.cos(4 * np.pi * grid))
    return np.interp(phase, grid, (shape - shape.mean()) / (shape.std() + 1e-9), period=1)


def _observe(rng: Generator, values: np.ndarray) -> np.ndarray:
    """What an instrument makes of a signal: itself, a skewed or clipped copy, or counts."""
    values = (values - values.mean()) / (values.std() + 1e-9)
    kind = rng.random()
    if kind < 0.15:
        return np.exp(rng.uniform(0.2, 1) * values.clip(-6, 6))
    if kind < 0.23:
        return np.maximum(values + rng.uniform(-0.3, 1), 0)
    if kind < 0.33:
        return rng.poisson(log_uniform(rng, 0.5, 100) * np.exp(rng.uniform(0.3, 1) * values.clip(-4, 4))).astype(float)
    return np.round(values * log_uniform(rng, 2, 20)) if kind < 0.38 else values


def _seasonal(rng: Generator, length: int) -> Sample:
    """A main cycle whose strength wanders, often inside a week, on a drifting level."""
    freq: str | None = str(rng.choice(_FREQUENCIES))
    period, longer = parse_frequency(freq).periods
    if rng.random() < 0.2:
        freq, period, longer = None, log_uniform(rng, 3, 500), 0.0
        period = round(period) if rng.random() < 0.6 else period
    return _with_cycle(rng, length, period, longer), freq


def _short_cycles(rng: Generator, length: int) -> Sample:
    """As `_seasonal`, with periods that fit several times into a hundred steps or so."""
    period = int(rng.choice([7, 12, 24, 24, 48])) if rng.random() < 0.6 else round(log_uniform(rng, 3, 60))
    return _with_cycle(rng, length, period, 0.0), None


def _with_cycle(rng: Generator, length: int, period: float, longer: float) -> np.ndarray:
    cycles = (np.arange(length) + rng.integers(10_000)) / period
    season = _cycle(rng, cycles % 1, period)
    if longer == 7 * period and rng.random() < 0.7:
        day = cycles.astype(int) % 7
        weekend = (
            rng.uniform(0.2, 1) * season + rng.uniform(0, 0.6) * _cycle(rng, cycles % 1, period) + rng.normal(-0.4)
        )
        season = np.where(day >= rng.choice([5, 5, 5, 6]), weekend, season) * rng.normal(1, 0.08, 7)[day]
    elif longer > period and rng.random() < 0.6:
        season += log_uniform(rng, 0.2, 3) * _cycle(rng, cycles * period / longer % 1, longer / period)
    season *= np.exp(log_uniform(rng, 0.02, 0.6) * colored_noise(rng, length, period * log_uniform(rng, 0.5, 20), 0.7))
    level = log_uniform(rng, 0.05, 5) * colored_noise(
        rng, length, period * log_uniform(rng, 1, 100), rng.uniform(0.7, 1.2)
    )
    wander = log_uniform(rng, 0.03, 1) * colored_noise(rng, length, period * log_uniform(rng, 0.02, 0.5))
    values = season + level + wander + log_uniform(rng, 0.005, 0.8) * _shocks(rng, length)
    if rng.random() < 0.2:
        values += _events(rng, length, period * log_uniform(rng, 5, 50)).cumsum()
    if rng.random() < 0.15:
        values += 4 * _events(rng, length, log_uniform(rng, 50, 1000))
    if rng.random() < 0.2:
        values += rng.normal() * log_uniform(rng, 0.02, 0.5) * cycles
    return _observe(rng, values)


def _trend(rng: Generator, length: int) -> Sample:
    """A random walk, a process that returns to its mean, changing slopes, growth that saturates, or steps."""
    kind = rng.random()
    if kind < 0.4:
        values = _shocks(rng, length).cumsum()
    elif kind < 0.6:
        values = colored_noise(rng, length, log_uniform(rng, 1, 300), rng.uniform(0.6, 1.5))
    elif kind < 0.8:
        slope = rng.normal() + _events(rng, length, log_uniform(rng, 30, 1000)).cumsum()
        values = (slope + log_uniform(rng, 0.02, 5) * _shocks(rng, length)).cumsum()
    elif kind < 0.9:
        values = np.tanh((np.arange(length) / length - rng.uniform(0, 1.3)) * log_uniform(rng, 2, 30))
    else:
        values = _events(rng, length, log_uniform(rng, 20, 300)).cumsum()
    noise = log_uniform(rng, 0.1, 10) * (rng.random() < (0.25 if kind < 0.6 else 0.8))
    values = values + noise * np.diff(values).std() * _shocks(rng, length)
    return values, str(rng.choice(["min", "5min", "10min", "15min", "h", "D", "D", "D", "B", "W"]))


def _spikes(rng: Generator, length: int) -> Sample:
    """Bursts that fade, on a schedule or at random, over a quiet floor; or sales on few days."""
    freq = str(rng.choice(_FREQUENCIES))
    period = parse_frequency(freq).season if rng.random() < 0.5 else round(log_uniform(rng, 4, 200))
    kind = rng.random()
    if kind < 0.25:
        rate = log_uniform(rng, 0.05, 2) * np.exp(0.5 * colored_noise(rng, length, log_uniform(rng, 10, 500)))
        return rng.poisson(rate) * np.ceil(rng.lognormal(0, rng.random(), length)), freq
    starts = (np.arange(length) + rng.integers(period)) % period == 0 if kind < 0.7 else rng.random(length) < 1 / period
    bursts = starts * rng.lognormal(0, log_uniform(rng, 0.02, 0.8), length)
    tail = np.exp(-np.arange(64) / log_uniform(rng, 0.1, 1 + period / 8))
    floor = _shocks(rng, length) + rng.uniform(0, 3) * colored_noise(rng, length, log_uniform(rng, 5, 500))
    return np.convolve(bursts, tail)[:length] + log_uniform(rng, 0.002, 0.2) * floor, freq


def periodic_kernel(lags: np.ndarray, period: float, smoothness: float) -> np.ndarray:
    return np.exp(-2 * (np.sin(np.pi * lags / period) / smoothness) ** 2)


def covariance_of(by_lag: np.ndarray) -> np.ndarray:
    """The matrix of a stationary kernel, as a view."""
    mirrored = np.concatenate([by_lag[:0:-1], by_lag])
    return np.lib.stride_tricks.sliding_window_view(mirrored, len(by_lag))[::-1]


def gaussian_process(rng: Generator, covariance: np.ndarray, jitter: float) -> np.ndarray:
    """One sample. `jitter` is the share of white noise that keeps the matrix positive definite."""
    noise = jitter * covariance.diagonal().mean() * np.eye(len(covariance))
    return np.linalg.cholesky(covariance + noise) @ rng.standard_normal(len(covariance))


def _kernel(rng: Generator, length: int) -> np.ndarray:
    steps = np.arange(length)
    kind = rng.random()
    if kind < 0.12:
        line = steps / length - rng.uniform(-0.5, 1)
        return np.outer(line, line)
    scaled = steps / log_uniform(rng, 8, 2 * length)
    if kind < 0.55:
        by_lag = periodic_kernel(steps, rng.choice(_KERNEL_PERIODS), log_uniform(rng, 0.4, 2))
    elif kind < 0.7:
        by_lag = np.exp(-(scaled**2) / 2)
    elif kind < 0.88:
        alpha = log_uniform(rng, 0.1, 10)
        by_lag = (1 + scaled**2 / (2 * alpha)) ** -alpha
    else:
        by_lag = (steps == 0) * log_uniform(rng, 0.01, 1)
    return covariance_of(by_lag)


def _kernel_synth(rng: Generator, length: int) -> Sample:
    """A sample of a Gaussian process whose kernel is a random sum and product of up to five simple ones."""
    covariance = np.array(_kernel(rng, length))
    for _ in range(rng.integers(5)):
        (np.add if rng.random() < 0.5 else np.multiply)(covariance, _kernel(rng, length), out=covariance)
    return gaussian_process(rng, covariance, log_uniform(rng, 1e-6, 1e-2)), None


FAMILIES: dict[str, tuple[Callable[[Generator, int], Sample], int]] = {
    "kernel": (_kernel_synth, 768),
    "seasonal": (_seasonal, 6000),
    "trend": (_trend, 3000),
    "spikes": (_spikes, 3000),
    "cycles": (_short_cycles, 768),
}


def synthetic_series(family: str, count: int, *, length: int | None = None, seed: int = 0) -> Dataset:
    """Generate `count` series of a family: `"kernel"`, `"seasonal"`, `"cycles"`, `"trend"` or `"spikes"`.

    Args:
        length: Steps per series. Each family has its own default; the cost of `"kernel"` grows with the cube of it.
    """
    if family not in FAMILIES:
        raise ValueError(f"There is no synthetic family {family!r}. Choose one of {', '.join(FAMILIES)}.")
    draw, usual_length = FAMILIES[family]
    length = usual_length if length is None else length
    if count < 1 or length < 4:
        raise ValueError(f"Cannot generate {count} series of {length} steps: ask for at least 1 series of 4 steps.")
    stream = list(FAMILIES).index(family)
    values, freqs = np.empty((count, length), np.float32), []
    for index in range(count):
        values[index], freq = draw(np.random.default_rng([seed, stream, index]), length)
        freqs.append(freq)
    ids = [f"{family}_{index}" for index in range(count)]
    return series_dataset(ids, pa.nulls(count), freqs, list(values))
