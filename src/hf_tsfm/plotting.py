"""Figures of forecasts, backtests and series. They need no display, and leave pyplot's state alone."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hf_tsfm.files import FIGURE_SUFFIXES, check_output, replacing
from hf_tsfm.models.frames import Panel, TableOptions, notices, to_panel

MAX_PANELS = 12
_INK, _COLORS = "#2b2f36", ("#1f6fd0", "#e0791b", "#1d9a6c", "#9a55c7", "#c93a52", "#8a8f98")


def _panels(names: Sequence[str], title: str = "") -> tuple[Figure, list[Axes]]:
    if len(names) > MAX_PANELS:
        notices.warning(f"The plot shows the first {MAX_PANELS} of {len(names):,} series.")
    count = min(len(names), MAX_PANELS)
    columns = 1 if count < 4 else 2
    rows = -(-count // columns)
    figure = Figure((10 if columns == 1 else 14, 0.9 + rows * (3.2 if count == 1 else 2.2)), layout="constrained")
    axes = [figure.add_subplot(rows, columns, place + 1) for place in range(count)]
    for each, name in zip(axes, names, strict=False):
        each.set_title(
            name if len(name) < 70 else name[:67] + "...", loc="left", fontweight="bold", fontsize=11, parse_math=False
        )
        each.spines[["top", "right"]].set_visible(False)
        each.grid(color="#e6e8eb", linewidth=0.7)
        each.set_axisbelow(True)
        each.margins(x=0.005)
        each.tick_params(labelsize=9)
    if title:
        figure.suptitle(title, x=0.006, ha="left", fontsize=13, parse_math=False)
    return figure, axes


def _times(panel: Panel, series: int, first: int, last: int) -> np.ndarray:
    times = panel.timeline.stamps(np.full(last - first, series // len(panel.targets)), np.arange(first, last))
    return (times.tz_localize(None) if isinstance(times, pd.DatetimeIndex) else times).to_numpy()


def _line(axes: Axes, times: np.ndarray, values: np.ndarray, **style: Any) -> None:
    """A line, with a dot for each value that has no neighbour to join."""
    seen = np.pad(~np.isnan(values), 1)
    alone = seen[1:-1] & ~seen[:-2] & ~seen[2:]
    axes.plot(times, values, marker="o" if alone.any() else "", markersize=2.5, markevery=alone.tolist(), **style)


def _history(axes: Axes, panel: Panel, series: int, first: int, last: int, label: str) -> None:
    times = _times(panel, series, first, last)
    _line(axes, times, panel.values[series][first:last], color=_INK, linewidth=1.1, label=label)
    if times.dtype.kind == "M":
        axes.xaxis.set_major_locator(locator := dates.AutoDateLocator(minticks=3, maxticks=9))
        axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
    else:
        axes.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))


def _bands(axes: Axes, times: np.ndarray, quantiles: np.ndarray, levels: Sequence[float]) -> None:
    order = np.argsort(levels)
    for depth, (low, high) in enumerate(zip(order[: len(order) // 2], order[::-1], strict=False)):
        centered = abs(levels[low] + levels[high] - 1) < 1e-9
        label = (
            f"{100 * (levels[high] - levels[low]):.4g}% interval"
            if centered
            else f"Quantiles {levels[low]} to {levels[high]}"
        )
        style: dict[str, Any] = {"color": _COLORS[0], "alpha": min(0.18 + 0.06 * depth, 0.4), "label": label}
        axes.fill_between(times, quantiles[:, low], quantiles[:, high], linewidth=8 * (len(times) == 1), **style)


def _legend(figure: Figure) -> Figure:
    entries = {
        label: handle for each in figure.axes for handle, label in zip(*each.get_legend_handles_labels(), strict=True)
    }
    legend = figure.legend(
        entries.values(), entries, loc="outside lower center", ncols=min(len(entries), 6), frameon=False
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure


def draw_forecasts(
    panel: Panel,
    quantiles: np.ndarray,
    point: np.ndarray,
    levels: Sequence[float],
    *,
    origins: Sequence[int] | None = None,
    title: str = "",
) -> Figure:
    """Each series' recent past and forecast. `origins` are where forecasts start, if before the series' ends."""
    figure, panels = _panels([panel.name(series) for series in range(len(point))], title)
    horizon = point.shape[1]
    for series, axes in enumerate(panels):
        length = len(panel.values[series])
        origin = length if origins is None else origins[series]
        _history(axes, panel, series, max(0, origin - max(4 * horizon, 48)), length, "Observed")
        times = _times(panel, series, origin, origin + horizon)
        _line(axes, times, point[series], color=_COLORS[0], linewidth=1.7, label="Forecast (median)")
        _bands(axes, times, quantiles[series], levels)
        axes.axvline(_times(panel, series, origin - 1, origin)[0], color=_COLORS[-1], linewidth=0.8, linestyle=":")
    return _legend(figure)


def draw_backtest(result: Any, title: str = "") -> Figure:
    """What happened, against each model's forecasts from every origin. The first model also shows its interval."""
    panel, horizon = result.panel, result.actual.shape[1]
    scored = np.unique(result.series)
    figure, panels = _panels([panel.name(series) for series in scored], title)
    for series, axes in zip(scored, panels, strict=False):
        rows = np.flatnonzero(result.series == series)
        _history(
            axes, panel, series, max(0, result.origins[rows].min() - horizon), len(panel.values[series]), "Observed"
        )
        for row in rows:
            times = _times(panel, series, result.origins[row], result.origins[row] + horizon)
            axes.axvline(times[0], color=_COLORS[-1], linewidth=0.8, linestyle=":")
            for place, (name, (quantiles, point)) in enumerate(result.predictions.items()):
                style = {"linewidth": 0.9, "alpha": 0.8} if place else {"linewidth": 1.7, "zorder": 3}
                _line(axes, times, point[row], color=_COLORS[place % len(_COLORS)], label=name, **style)
                if not place:
                    _bands(axes, times, quantiles[row][:, [0, -1]], [result.levels[0], result.levels[-1]])
    return _legend(figure)


def draw_series(series: Sequence[np.ndarray], names: Sequence[str], steps: int = 500) -> Figure:
    figure, panels = _panels([str(name) for name in names])
    for values, axes in zip(series, panels, strict=False):
        _line(axes, np.arange(len(values))[-steps:], values[-steps:], color=_INK, linewidth=0.9)
    return figure


def save_figure(figure: Figure, path: str | Path) -> None:
    with replacing(check_output(path, FIGURE_SUFFIXES)) as draft, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(draft, dpi=110)


def plot_forecast(df: pd.DataFrame, forecast: pd.DataFrame, path: str | Path | None = None, **options: Any) -> Figure:
    """Draw what `predict_df` returned for `df`. `options` are the table options that it was called with."""
    panel = to_panel(df, TableOptions(**{"target": list(forecast["target_name"].unique()), **options}))
    names = list(forecast.columns[forecast.columns.get_loc("predictions") + 1 :])
    if len(forecast) % len(panel.values):
        raise ValueError("The forecast does not match the table. Pass both whole.")
    point = forecast["predictions"].to_numpy().reshape(len(panel.values), -1)
    figure = draw_forecasts(
        panel, forecast[names].to_numpy().reshape(*point.shape, -1), point, [float(name) for name in names]
    )
    if path is not None:
        save_figure(figure, path)
    return figure
