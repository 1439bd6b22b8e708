"""Options that several commands share."""

from collections.abc import Callable, Sequence
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

Input = Annotated[
    Path,
    Argument(help="A table (CSV, TSV, Excel, Parquet, JSON Lines) or a grid (.npz, .npy, .h5).", show_default=False),
]
File = Annotated[Path, Argument(help="A CSV, TSV, Excel, Parquet or JSON Lines file.", show_default=False)]
Horizon = Annotated[
    int | None, Option("--prediction-length", "-n", help="Steps to forecast. The default suits the data's step.")
]
Model = Annotated[str, Option(help="An embedded name, a folder or a Hub id.")]
Models = Annotated[
    list[str] | None,
    Option(
        "--model",
        help="An embedded name, folder, Hub id, baseline or Chronos model. Repeat for more. "
        "[default: unitime-mini, or unist-mini for grids]",
    ),
]
Levels = Annotated[list[str] | None, Option("--quantile-levels", help="Levels such as 0.05,0.5,0.95.")]
Plot = Annotated[Path | None, Option(help="Also draw a figure: .png, .svg or .pdf.")]
Text = Annotated[str | None, Option(help="UniTime's instruction, or ChatTime's context.")]
TextColumn = Annotated[str | None, Option(help="A column whose latest entry for each series is its text.")]
NumSamples = Annotated[int | None, Option(help="Paths that ChatTime samples.")]
Seed = Annotated[int, Option(min=0, help="For what is drawn at random.")]
Sources = Annotated[list[str], Argument(help="Files, folders, Hub ids, benchmark:NAME or synthetic:FAMILY:COUNT.")]
Folder = Annotated[Path, Option("--output", "--output-dir", "-o", help="The folder to write.")]
Credit = Annotated[str | None, Option(help="Who published the data in your files.")]
ContextLength = Annotated[int | None, Option(help="Read at most this many steps of history.")]
BatchSize = Annotated[int | None, Option(help="Series, or windows of a grid, per forward pass.")]
AllowNegative = Annotated[
    bool, Option("--allow-negative", help="Let a history that is never negative get negative forecasts.")
]
Device = Annotated[str | None, Option(help="Such as cpu or cuda. Defaults to a GPU if there is one.")]
Dtype = Annotated[str | None, Option(help="float32 or bfloat16. Defaults to the checkpoint's.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace what the folder already holds.")]
Public = Annotated[bool, Option("--public", help="Make a new repository public, or upload to one that is.")]
Results = Annotated[list[Path] | None, Option(help="A file written by `benchmark`, whose scores go on the card.")]
License = Annotated[str | None, Option(help="A Hub licence identifier, such as cc-by-4.0.")]

IdColumn = Annotated[str | None, Option(help="The column that names each series.")]
TimestampColumn = Annotated[list[str] | None, Option(help="The time column. Repeat for a date and an hour column.")]
Target = Annotated[list[str] | None, Option(help="A column to use. Repeat for more. Defaults to all numeric ones.")]
Freq = Annotated[str | None, Option(help="The step, such as 15min, h, D, B, W or MS, if the data does not show it.")]
Start = Annotated[str | None, Option(help="The time of a grid's first step, if its file does not hold it.")]
DateOrder = Annotated[str | None, Option(help="dmy, mdy or ymd, for dates such as 01/02/2024.")]
Decimal = Annotated[str | None, Option(help="The decimal mark, for numbers such as 1,234.")]
Missing = Annotated[list[str] | None, Option(help="A code that means no value, such as -9999. Repeat for more.")]
Aggregate = Annotated[
    str | None, Option(help="Combine rows with the same time: mean, median, sum, min, max, first or last.")
]

TABLE_OPTIONS = {
    "id_column": IdColumn,
    "timestamp_column": TimestampColumn,
    "target": Target,
    "freq": Freq,
    "date_order": DateOrder,
    "decimal": Decimal,
    "missing": Missing,
    "aggregate": Aggregate,
}


def reads_tables(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the table options. It gets their values from `given`."""

    @wraps(command)
    def call(**arguments: Any) -> None:
        command(**{name: value for name, value in arguments.items() if name not in TABLE_OPTIONS})

    added = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=kind) for name, kind in TABLE_OPTIONS.items()
    ]
    call.__dict__["__signature__"] = Signature([*signature(command).parameters.values(), *added])
    return call


def given(context: Context, *names: str) -> dict[str, Any]:
    """Those of the named options that the user set."""
    return {name: value for name in names if (value := context.params[name]) not in (None, (), [])}


def parse_levels(words: list[str] | None) -> dict[str, Any]:
    try:
        return (
            {"quantile_levels": [float(level) for word in words for level in word.replace(",", " ").split()]}
            if words
            else {}
        )
    except ValueError:
        raise ValueError(f"`quantile_levels` is {' '.join(words or [])!r}; give numbers such as 0.1,0.5,0.9.") from None


def check_outputs(file: Path, plot: Path | None, *tables: Path | None, suffixes: Sequence[str] = ()) -> None:
    from hf_tsfm.data.tables import OUTPUT_SUFFIXES
    from hf_tsfm.files import FIGURE_SUFFIXES, check_output

    if len({table.resolve() for table in tables if table}) < len([table for table in tables if table]):
        raise ValueError("Two outputs have the same file name. Give each its own.")
    for path, allowed in [(plot, FIGURE_SUFFIXES), *((table, suffixes or OUTPUT_SUFFIXES) for table in tables)]:
        if path is not None:
            check_output(path, allowed, [file])
