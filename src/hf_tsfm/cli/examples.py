"""The `dataset` commands that build ChatTime's examples."""

import sys
from typing import Annotated, Any

from typer import Argument, Context, Option

from hf_tsfm.cli import options as o

Count = Annotated[int, Option(min=1, help="How many examples to make.")]


def _build(context: Context, parts: dict[str, dict[str, Any]]) -> None:
    from hf_tsfm.hub.dataset_repository import build_examples

    names = [name for name in ("license", "credit", "seed", "overwrite") if name in context.params]
    folder = build_examples(parts, context.params["output"], **o.given(context, *names))
    print(f"The dataset is in {folder}.", file=sys.stderr)


@o.reads_tables
def slices(
    context: Context,
    sources: o.Sources,
    output: o.Folder,
    count: Count = 10_000,
    cluster: Annotated[bool, Option(help="Thin ten times as many by k-means, or draw at random.")] = True,
    license: o.License = None,
    credit: o.Credit = None,
    seed: o.Seed = 0,
    overwrite: o.Overwrite = False,
) -> None:
    """Cut series into pre-training slices of the ChatTime paper's five sizes."""
    _build(context, {"slices": {"slices": sources, **o.given(context, "count", "cluster", *o.TABLE_OPTIONS)}})


def questions(
    context: Context,
    output: o.Folder,
    count: Annotated[int, Option(min=1, help="Questions in each of the three splits.")] = 24_000,
    license: o.License = "apache-2.0",
    seed: o.Seed = 0,
    overwrite: o.Overwrite = False,
) -> None:
    """Generate questions about the trend, volatility, season and outliers of series."""
    _build(context, {"questions": {"questions": count}})


@o.reads_tables
def guided(
    context: Context,
    file: Annotated[str, Argument(help="A table, or the name of a context set such as metro_traffic.")],
    output: o.Folder,
    columns: Annotated[
        list[str] | None, Option("--column", help="A weather or event column that is known ahead. Repeat for more.")
    ] = None,
    background: Annotated[str | None, Option(help="A sentence on what the series is.")] = None,
    prediction_length: o.Horizon = None,
    periods: Annotated[
        list[int] | None, Option(help="History, in prediction lengths. Repeat for more. [default: 2 to 5]")
    ] = None,
    license: o.License = None,
    credit: o.Credit = None,
    seed: o.Seed = 0,
    overwrite: o.Overwrite = False,
) -> None:
    """Pair forecasts of a table with text on their calendar, weather and events, split 6:2:2 in time."""
    settings = o.given(context, "columns", "background", "prediction_length", "periods", *o.TABLE_OPTIONS)
    _build(context, {"context": {"context": file, **settings}})


def mix(
    context: Context,
    sources: Annotated[
        list[str], Argument(help="Built datasets, the ChatTime authors' datasets, or any in Alpaca's format.")
    ],
    output: o.Folder,
    count: Annotated[int | None, Option(min=1, help="Examples from each source. Defaults to all.")] = None,
    license: o.License = None,
    credit: o.Credit = None,
    seed: o.Seed = 0,
    overwrite: o.Overwrite = False,
) -> None:
    """Mix the training examples of several datasets, for instruction tuning."""
    _build(context, {source: {"source": source, "count": count, "series": False} for source in sources})
