"""Checks the values of a grid, and cuts them into tiles and into the windows that UniST reads."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from .calendar_unist import Calendar, frames_at, other_days

MAX_CELLS = 1024 * 1024
MAX_GRID_VALUES = 500_000_000


def check_size(steps: int, frame: Sequence[int], remedy: str = "") -> None:
    """`frame` is the shape of one step."""
    height, width = frame[-2:]
    if height * width > MAX_CELLS:
        raise ValueError(f"A grid of {height:,} by {width:,} cells is over the limit of {MAX_CELLS:,} cells.")
    if steps * math.prod(frame) > MAX_GRID_VALUES:
        raise ValueError(
            f"{steps:,} steps of {math.prod(frame):,} values are over the limit of {MAX_GRID_VALUES:,} "
            f"values in a grid. {remedy}".strip()
        )


def as_array(values: Any) -> np.ndarray:
    """A grid as a NumPy array of three or four axes, without copying one that is so already."""
    values = values.detach().cpu().double().numpy() if hasattr(values, "detach") else values
    try:
        values = np.asanyarray(values)
        values = values.astype(np.float64) if values.dtype == object else values
    except (TypeError, ValueError) as error:
        raise ValueError(f"The grid is not an array of numbers ({error}). Use NaN for missing values.") from error
    if values.dtype.kind not in "biuf":
        raise ValueError(f"The grid holds {values.dtype} values. It must hold numbers, with NaN for missing ones.")
    if values.ndim not in (3, 4) or not values.size:
        raise ValueError(
            f"The grid has the shape {values.shape}; give (steps, channels, height, width) or (steps, height, width)."
        )
    return values


def grid_values(values: Any, first: int = 0) -> np.ndarray:
    """A float64 copy from step `first` on, as `(steps, channels, height, width)`, with NaN for what is unobserved."""
    values = as_array(values)[first:]
    values = values[:, None] if values.ndim == 3 else values
    check_size(len(values), values.shape[1:])
    values = np.ma.filled(values.astype(np.float64), np.nan)
    if (infinite := np.isinf(values)).any():
        step, channel, row, column = np.unravel_index(infinite.argmax(), values.shape)
        raise ValueError(
            f"The grid is infinite at step {first + step}, channel {channel}, row {row}, column {column}. Replace "
            "that with NaN or a number."
        )
    return values


@dataclass(frozen=True)
class Tiles:
    """Equal rectangles that cover a grid, and may overlap a little. They stand side by side as channels."""

    shape: tuple[int, ...]
    places: list[tuple[slice, slice]]

    @classmethod
    def of(cls, shape: tuple[int, ...], longest: int | None) -> "Tiles":
        def spans(side: int) -> list[slice]:
            count = -(-side // (longest or side))
            size = -(-side // count)
            return [slice(start, start + size) for start in np.linspace(0, side - size, count).round().astype(int)]

        return cls(shape[-3:], list(product(spans(shape[-2]), spans(shape[-1]))))

    def cut(self, values: np.ndarray) -> np.ndarray:
        if len(self.places) == 1:
            return values
        return np.concatenate([values[..., rows, columns] for rows, columns in self.places], -3)

    def join(self, tiles: np.ndarray) -> np.ndarray:
        values = np.full(tiles.shape[:-3] + self.shape, np.nan)
        for (rows, columns), tile in zip(self.places, np.split(tiles, len(self.places), -3), strict=True):
            np.copyto(values[..., rows, columns], tile, where=~np.isnan(tile))
        return values


def value_range(values: np.ndarray, axis: Any) -> tuple[np.ndarray, np.ndarray]:
    """The least and the greatest observed value; NaN if there is none."""
    return np.fmin.reduce(values, axis), np.fmax.reduce(values, axis)


def scaled(values: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """On [-1, 1], as float32."""
    half = high / 2 - low / 2
    return ((values - low) / np.where(half > 0, half, 1) - 1).astype(np.float32)


def read_windows(
    values: np.ndarray,
    starts: np.ndarray,
    channels: np.ndarray,
    calendar: Calendar,
    config: Any,
    origins: np.ndarray | None = None,
) -> dict[str, np.ndarray]:
    """The model's inputs for windows of one channel each, in the units of `values`.

    With `origins` they are for a forecast, and hold nothing from each origin on. Without, the whole window is history,
    and its earlier days all lie before it.
    """
    steps = starts[:, None] + np.arange(config.context_length + config.prediction_length)
    length = steps.shape[1] if origins is None else config.context_length
    past = steps[:, :length] if origins is None else np.where(steps < origins[:, None], steps, -1)[:, :length]
    inputs = {"past_values": frames_at(values, past, channels), "calendar": calendar.at(steps)}
    parts = {"past_period_values": steps[:, :length]} if config.anchored else {}
    if origins is not None and (config.anchored or "period" in config.prompts):
        parts["period_values"] = steps[:, length:]
    limits = starts if origins is None else origins
    return inputs | {name: other_days(values, each, channels, limits, calendar, config) for name, each in parts.items()}
