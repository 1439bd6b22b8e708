"""Figures of grids: maps over time, with one colour scale for each channel."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib import colormaps, colors, ticker
from matplotlib.figure import Figure

from hf_tsfm.data.grids import Grid
from hf_tsfm.models.frames import notices
from hf_tsfm.models.grids_unist import value_range

MAX_CHANNELS, MAX_STEPS = 4, 6
_COLORS = colormaps["magma_r"].with_extremes(bad="#b4b9bf")


def spaced(count: int, most: int = MAX_STEPS) -> np.ndarray:
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def draw_maps(
    grid: Grid, steps: Sequence[int] | np.ndarray, rows: Mapping[str, np.ndarray], title: str = "", ahead: int = 0
) -> Figure:
    """A row of maps for each channel of each of `rows`, which hold a frame for each of the grid's `steps`.

    Args:
        ahead: How many of the last steps are marked as forecasts.
    """
    if len(grid.channels) > MAX_CHANNELS:
        notices.warning(f"The plot shows the first {MAX_CHANNELS} of {len(grid.channels):,} channels.")
    channels, (height, width) = grid.channels[:MAX_CHANNELS], grid.values.shape[-2:]
    tall = 1.5 * np.clip(height / width, 0.5, 1.6)
    figure = Figure((max(7, 1.5 * len(steps) + 1.8), tall * len(channels) * len(rows) + 1.2), layout="constrained")
    axes = figure.subplots(len(channels) * len(rows), len(steps), squeeze=False).reshape(len(channels), len(rows), -1)
    for channel, name in enumerate(channels):
        low, high = np.nan_to_num(value_range(np.array([each[:, channel] for each in rows.values()], float), None))
        scale = colors.PowerNorm(0.6 if 0 <= low < 0.1 * high else 1, low, high if high > low else low + 1)
        for line, (label, frames) in zip(axes[channel], rows.items(), strict=True):
            for each, frame in zip(line, frames[:, channel], strict=True):
                image = each.imshow(frame, _COLORS, scale, aspect=None if 0.2 < height / width < 5 else "auto")
                each.set(xticks=[], yticks=[])
            words = [f"channel {name}" if name.isdigit() else name[:24]] * (len(channels) > 1) + [label[:24]]
            line[0].set_ylabel("\n".join(filter(None, words)), fontsize=9, parse_math=False)
        figure.colorbar(
            image, ax=axes[channel].ravel().tolist(), shrink=0.9, pad=0.01, ticks=ticker.MaxNLocator(5, integer=True)
        )
    for place, (each, time) in enumerate(zip(axes[0, 0], grid.times(steps), strict=True)):
        is_forecast = place >= len(steps) - ahead
        kind = "" if not ahead else "\nforecast" if is_forecast else "\nobserved"
        each.set_title(f"{time:%a %d %b %H:%M}{kind}", fontsize=9, color="#1f6fd0" if is_forecast else "#2b2f36")
    if title:
        figure.suptitle(title, x=0.006, ha="left", fontsize=13, parse_math=False)
    return figure


def draw_grid(grid: Grid, title: str = "") -> Figure:
    """The last day of a grid, or its last steps."""
    span = min(len(grid.values), max(MAX_STEPS, grid.calendar.slots))
    steps = len(grid.values) - span + spaced(span)
    return draw_maps(grid, steps, {"": grid.frames[steps]}, title)


def draw_grid_forecast(grid: Grid, forecast: Grid, title: str = "") -> Figure:
    """The last two steps of a grid, and then its forecast."""
    past, future = np.arange(len(grid.values))[-2:], spaced(len(forecast.values))
    frames = np.concatenate([grid.frames[past], forecast.frames[future]])
    return draw_maps(grid, [*past, *(len(grid.values) + future)], {"": frames}, title, len(future))


def draw_imputation(grid: Grid, filled: Grid, title: str = "") -> Figure:
    """Steps that had gaps, before and after."""
    gaps = np.flatnonzero(np.isnan(grid.frames).any((1, 2, 3)))
    steps = gaps[spaced(len(gaps))] if len(gaps) else spaced(len(grid.values))
    return draw_maps(grid, steps, {"given (gaps grey)": grid.frames[steps], "filled": filled.frames[steps]}, title)
