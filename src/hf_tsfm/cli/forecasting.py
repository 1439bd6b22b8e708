"""The `forecast` and `backtest` commands. Heavy imports wait until the input has been checked."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Context, Option

from hf_tsfm.cli import grids, launching
from hf_tsfm.cli import options as o
from hf_tsfm.files import GRID_SUFFIXES

_PREDICT_OPTIONS = (
    "prediction_length",
    "text",
    "context_length",
    "batch_size",
    "allow_negative",
    "seed",
    "num_samples",
)


def _is_grid(context: Context, file: Path) -> bool:
    is_grid = file.suffix.lower() in GRID_SUFFIXES
    if not is_grid and o.given(context, "start"):
        raise ValueError(f"`start` is for grids, and {file.name} is a table. Leave it out.")
    return is_grid


@o.reads_tables
def forecast(
    context: Context,
    file: o.Input,
    prediction_length: o.Horizon = None,
    model: Annotated[
        str | None,
        Option(help="An embedded name, a folder or a Hub id. [default: unitime-mini, or unist-mini for grids]"),
    ] = None,
    output: Annotated[
        Path | None,
        Option(
            "--output", "-o", help="Write a .csv, .xlsx, .parquet or .json file, or a grid as .npz or .npy, not stdout."
        ),
    ] = None,
    plot: o.Plot = None,
    quantile_levels: o.Levels = None,
    text: o.Text = None,
    text_column: o.TextColumn = None,
    num_samples: o.NumSamples = None,
    seed: o.Seed = 0,
    start: o.Start = None,
    allow_negative: o.AllowNegative = False,
    context_length: o.ContextLength = None,
    batch_size: o.BatchSize = None,
    device: o.Device = None,
    dtype: o.Dtype = None,
) -> None:
    """Forecast every series in a file, with intervals; or every cell of a grid."""
    launching.share_work(context)
    if _is_grid(context, file):
        return grids.forecast(context, file, model or "unist-mini", output, plot)

    from hf_tsfm.data.delimited import write_delimited
    from hf_tsfm.data.tables import read_table, write_table
    from hf_tsfm.models.frames import TableOptions
    from hf_tsfm.models.histories import check_levels
    from hf_tsfm.models.texts import read_panel

    o.check_outputs(file, plot, output)
    levels = check_levels(o.parse_levels(quantile_levels).get("quantile_levels", [0.1, 0.5, 0.9]))
    panel = read_panel(read_table(file, compact=True), TableOptions(**o.given(context, *o.TABLE_OPTIONS)), text_column)

    from hf_tsfm.hub.loading import for_series, load

    pipe = for_series(model or "", load(model or "unitime-mini", **o.given(context, "device", "dtype")))
    quantiles, point = pipe.predict_panel(panel, quantile_levels=levels, **o.given(context, *_PREDICT_OPTIONS))
    if not launching.is_main():
        return
    table = panel.forecast_frame(quantiles, point, levels)
    if plot is not None:
        from hf_tsfm.plotting import draw_forecasts, save_figure

        save_figure(
            draw_forecasts(panel, quantiles, point, levels, title=f"{file.name}: the next {point.shape[1]} steps"), plot
        )
    if output is None:
        write_delimited(table, sys.stdout)
    else:
        write_table(table, output)


@o.reads_tables
def backtest(
    context: Context,
    file: o.Input,
    prediction_length: o.Horizon = None,
    models: o.Models = None,
    windows: Annotated[int | None, Option(help="Origins per series. [default: 5, or 28 for grids]")] = None,
    step: Annotated[int | None, Option(help="Steps between origins. Defaults to the prediction length.")] = None,
    season: Annotated[
        int | None, Option(help="The lag of seasonal naive and MASE. The default suits the data's step.")
    ] = None,
    per_series: Annotated[bool, Option("--per-series", help="Print a row for each series, or channel, too.")] = False,
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="Also write all scores, overall and per series: .csv, .json or .xlsx."),
    ] = None,
    forecasts: Annotated[Path | None, Option(help="Also write every forecast beside the actual value.")] = None,
    plot: o.Plot = None,
    quantile_levels: o.Levels = None,
    text: o.Text = None,
    text_column: o.TextColumn = None,
    num_samples: o.NumSamples = None,
    seed: o.Seed = 0,
    start: o.Start = None,
    allow_negative: o.AllowNegative = False,
    context_length: o.ContextLength = None,
    batch_size: o.BatchSize = None,
    device: o.Device = None,
    dtype: o.Dtype = None,
) -> None:
    """Score models on the end of your own series or grid, beside naive baselines."""
    from hf_tsfm.data.tables import read_table, write_table

    o.check_outputs(file, plot, output, forecasts)
    launching.share_work(context)
    if _is_grid(context, file):
        result = grids.backtest(context, file, models or ["unist-mini"])
    else:
        table = read_table(file, compact=True)

        from hf_tsfm.evaluation import backtesting

        options = o.given(
            context, "windows", "step", "season", "text_column", "device", "dtype", *_PREDICT_OPTIONS, *o.TABLE_OPTIONS
        )
        result = backtesting.backtest(table, models or ["unitime-mini"], **options, **o.parse_levels(quantile_levels))
    if not launching.is_main():
        return
    report = result.report if output or per_series else result.overall
    if plot is not None:
        result.plot(plot, f"{file.name}: forecasts of {result.actual.shape[1]} steps from past origins")
    if forecasts is not None:
        write_table(result.forecasts, forecasts)
    if output is not None:
        write_table(report, output)
    (report if per_series else result.overall).to_csv(sys.stdout, index=False, float_format="%.5g", lineterminator="\n")
