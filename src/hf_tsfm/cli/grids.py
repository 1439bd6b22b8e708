"""The `rasterize` and `impute` commands, and what `forecast` and `backtest` do with a grid."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

from hf_tsfm.cli import options as o
from hf_tsfm.cli.launching import is_main

GridOutput = Annotated[Path, Option("--output", "-o", help="The grid to write: .npz, .npy, or a table such as .csv.")]
_RUNNING = ("prediction_length", "batch_size", "allow_negative")
_ONLY_FOR_TABLES = """quantile_levels text text_column num_samples id_column timestamp_column target date_order decimal
context_length season""".split()


def _read(context: Context, file: Path) -> Any:
    from hf_tsfm.data.grid_files import GRID_OPTIONS, read_grid

    if unused := o.given(context, *(name for name in _ONLY_FOR_TABLES if name in context.params)):
        raise ValueError(f"`{next(iter(unused))}` is for tables, and {file.name} is a grid. Leave it out.")
    return read_grid(file, **o.given(context, *GRID_OPTIONS))


def _check_outputs(file: Path, plot: Path | None, output: Path | None) -> None:
    from hf_tsfm.data.grid_files import GRID_OUTPUT_SUFFIXES

    o.check_outputs(file, plot, output, suffixes=GRID_OUTPUT_SUFFIXES)


def _plot(path: Path | None, kind: str, *arguments: Any) -> None:
    if path is not None:
        from hf_tsfm import plotting, plotting_grids

        plotting.save_figure(getattr(plotting_grids, kind)(*arguments), path)


def forecast(context: Context, file: Path, model: str, output: Path | None, plot: Path | None) -> None:
    from hf_tsfm.data.delimited import write_delimited
    from hf_tsfm.data.grid_files import write_grid

    _check_outputs(file, plot, output)
    grid = _read(context, file)

    from hf_tsfm.evaluation.grid_forecasters import for_grids
    from hf_tsfm.hub.loading import load

    pipe = for_grids(load(model, **o.given(context, "device", "dtype")))
    result = grid.following(pipe.predict_grid(grid.values, **grid.timing, **o.given(context, *_RUNNING)))
    if not is_main():
        return
    _plot(plot, "draw_grid_forecast", grid, result, f"{file.name}: the next {len(result.values)} steps")
    if output is None:
        write_delimited(result.table("predictions"), sys.stdout)
    else:
        write_grid(result, output, "predictions")


def backtest(context: Context, file: Path, models: list[str]) -> Any:
    grid = _read(context, file)

    from hf_tsfm.evaluation.grid_backtesting import backtest_grid

    return backtest_grid(grid, models, **o.given(context, "windows", "step", "device", "dtype", *_RUNNING))


def impute(
    context: Context,
    file: Annotated[Path, Argument(help="An .npz, .npy or ST-ResNet .h5 grid, with NaN for what is missing.")],
    output: GridOutput,
    model: o.Model = "unist-mini",
    plot: o.Plot = None,
    start: o.Start = None,
    freq: o.Freq = None,
    missing: o.Missing = None,
    aggregate: o.Aggregate = None,
    allow_negative: o.AllowNegative = False,
    batch_size: o.BatchSize = None,
    device: o.Device = None,
    dtype: o.Dtype = None,
) -> None:
    """Fill the gaps of a grid."""
    import numpy as np

    from hf_tsfm.data.grid_files import write_grid

    _check_outputs(file, plot, output)
    grid = _read(context, file)

    from hf_tsfm.hub.loading import load

    pipe = load(model, **o.given(context, "device", "dtype"))
    if not hasattr(pipe, "impute_grid"):
        raise ValueError(f"{model} does not fill grids. Use unist-mini, or another UniST model.")
    values = pipe.impute_grid(grid.values, **grid.timing, **o.given(context, "batch_size", "allow_negative"))
    filled, count = replace(grid, values=values), np.isnan(grid.values).sum()
    _plot(plot, "draw_imputation", grid, filled, f"{file.name}: gaps filled")
    write_grid(filled, output)
    hint = "" if count else " If a number such as -1 marks a gap, name it with --missing."
    print(f"Filled {count:,} of {values.size:,} values.{hint} The grid is in {output}.", file=sys.stderr)


def rasterize(
    context: Context,
    file: Annotated[Path, Argument(help="A table with a time, a latitude and a longitude for each event.")],
    freq: Annotated[str, Option(help="The step, such as 30min or 1h. It must divide a day.")],
    shape: Annotated[str, Option(help="Rows and columns, such as 8x8. Row 0 is the northernmost.")],
    output: GridOutput,
    bounds: Annotated[
        str | None, Option(help="South,north,west,east in degrees. Defaults to the box around the events.")
    ] = None,
    start: Annotated[str | None, Option(help="The first step. Defaults to that of the first event.")] = None,
    end: Annotated[str | None, Option(help="Leave out events from this time on.")] = None,
    timezone: Annotated[str | None, Option(help="The city's, such as Europe/Paris, for times in UTC.")] = None,
    plot: o.Plot = None,
    timestamp_column: o.TimestampColumn = None,
    latitude_column: Annotated[str | None, Option(help="Needed if its name does not show it.")] = None,
    longitude_column: Annotated[str | None, Option(help="Needed if its name does not show it.")] = None,
    weight_column: Annotated[str | None, Option(help="Add up this column instead of counting rows.")] = None,
    channel_column: Annotated[str | None, Option(help="Make a channel for each value of this column.")] = None,
    date_order: o.DateOrder = None,
    decimal: o.Decimal = None,
    missing: o.Missing = None,
) -> None:
    """Count the events of a table in a grid."""
    from hf_tsfm.data import rasterizing
    from hf_tsfm.data.grid_files import write_grid

    _check_outputs(file, plot, output)
    grid = rasterizing.rasterize(file, **o.given(context, *set(context.params) - {"file", "output", "plot"}))
    _plot(plot, "draw_grid", grid, f"{file.name}: the last steps, with north up")
    write_grid(grid, output)
    print(f"The grid of {len(grid.values):,} steps from {grid.start} is in {output}.", file=sys.stderr)
