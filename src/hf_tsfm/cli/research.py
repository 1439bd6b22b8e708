"""The `train`, `benchmark` and `convert` commands."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

from hf_tsfm.cli import options as o
from hf_tsfm.cli.launching import is_main, share_work

_RECIPES = sorted(path.stem for path in Path(__file__).parents[1].glob("training/recipes/*.yaml"))


def train(
    context: Context,
    recipe: Annotated[
        str | None,
        Argument(help=f"{', '.join(_RECIPES)}, or a YAML file."),
    ] = None,
    options: Annotated[bool, Option("--options", help="List every training argument of the recipe.")] = False,
) -> None:
    """Train or fine-tune a model: hf-tsfm train RECIPE [--data FILE ...] --output-dir DIR [any training argument].

    The usual arguments are --data, --model, --prediction-length, --max-steps, --learning-rate, --resume, --push-to-hub
    and --hub-model-id, and the table options of forecast.
    """
    if not options and (recipe is None or recipe.startswith("-")):
        raise ValueError("Name a recipe first, as in: hf-tsfm train finetune --data FILE --output-dir DIR")

    from hf_tsfm.training import run
    from hf_tsfm.training.recipe import parse_arguments

    run.train(str(recipe), **parse_arguments(recipe or "finetune", ["--help"] if options else context.args))
    run.end_processes()


def benchmark(
    context: Context,
    suite: Annotated[
        str, Argument(help="long-horizon, short-history, zero-shot, context, questions, grids or grid-gaps.")
    ],
    models: o.Models = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="The JSON file of results. [default: SUITE-results.json, numbered if taken]"),
    ] = None,
    sets: Annotated[list[str] | None, Option("--set", help="Only this set. Repeat for more.")] = None,
    transfer: Annotated[bool, Option("--transfer", help="In long-horizon, the paper's zero-shot setting.")] = False,
    context_length: o.ContextLength = None,
    stride: Annotated[int, Option(help="Score only every so many windows.")] = 1,
    prediction_length: Annotated[int | None, Option(help="In grids and zero-shot, the steps to forecast.")] = None,
    noise: Annotated[float, Option(min=0, help="In grids, noise on the input, such as 0.1 of a cell's deviation.")] = 0,
    text: Annotated[str | None, Option(help="In long-horizon and zero-shot, the instruction; empty for none.")] = None,
    device: o.Device = None,
    dtype: o.Dtype = None,
) -> None:
    """Score models on a benchmark suite."""
    from hf_tsfm.files import check_output, free_name, write_json

    output = check_output(output or free_name(Path(f"{Path(suite).name}-results.json")), [".json"])

    from rich.console import Console
    from rich.progress import track

    from hf_tsfm.evaluation.suites import results_table, run_benchmark

    share_work(context)
    console = Console(stderr=True, quiet=not is_main())
    records = run_benchmark(
        suite,
        models,
        progress=lambda jobs: track(jobs, suite, console=console, transient=True, disable=not console.is_terminal),
        **o.given(
            context,
            "sets",
            "transfer",
            "context_length",
            "stride",
            "prediction_length",
            "noise",
            "text",
            "device",
            "dtype",
        ),
    )
    if not is_main():
        return
    write_json(output, records)
    results_table(records).to_csv(sys.stdout, index=False, float_format="%.4f", lineterminator="\n")
    print(f"The results are in {output}.", file=sys.stderr)


def convert_unitime(
    context: Context,
    source: Annotated[Path, Argument(help="The authors' state dict, such as model_s2036.pth.")],
    folder: Path,
    num_heads: Annotated[int, Option(help="Attention heads of the backbone.")] = 12,
    decoder_num_heads: Annotated[int | None, Option(help="Those of the decoder. Defaults to the backbone's.")] = None,
    context_length: Annotated[int, Option(help="How many of the head's outputs are the backcast.")] = 96,
    instructions: Annotated[Path | None, Option(help="The authors' JSON map from dataset name to sentence.")] = None,
    tokenizer: Annotated[str | None, Option(help="A folder or Hub id with GPT-2's tokenizer.")] = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Import a checkpoint saved by the UniTime authors' code."""
    from hf_tsfm.hub import convert_unitime as converter

    options = o.given(context, "num_heads", "decoder_num_heads", "context_length", "instructions", "tokenizer")
    _export_converted(converter.convert_unitime(source, **options), folder, overwrite, base_model=converter.GPT2)


def convert_chattime(
    source: Annotated[str, Argument(help="A folder or Hub id, such as ChengsenWang/ChatTime-1-7B-Chat.")],
    folder: Path,
    prompts: Annotated[
        Path | None, Option(help="The authors' utils/prompt.py. By default it is fetched from GitHub.")
    ] = None,
    license: o.License = "llama2",
    overwrite: o.Overwrite = False,
) -> None:
    """Import a checkpoint released by the ChatTime authors."""
    from hf_tsfm.files import check_folder
    from hf_tsfm.hub import convert_chattime as converter
    from hf_tsfm.hub.exporting import MODEL_FILES
    from hf_tsfm.hub.loading import shareable_name

    check_folder(folder, MODEL_FILES, overwrite)
    pipe = converter.convert_chattime(source, prompts=prompts)
    _export_converted(pipe, folder, overwrite, base_model=shareable_name(source), license=license)


def convert_unist(
    context: Context,
    source: Annotated[Path, Argument(help="The authors' state dict, such as model_best.pkl.")],
    folder: Path,
    num_heads: Annotated[int, Option(help="Attention heads of the encoder.")] = 8,
    decoder_num_heads: Annotated[int, Option(help="Those of the decoder.")] = 4,
    context_length: Annotated[int | None, Option(help="Steps of history. [default: the prompts', or 6]")] = None,
    prediction_length: Annotated[int | None, Option(help="Steps forecast. Defaults to the history's.")] = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Import a checkpoint saved by the UniST authors' code."""
    from hf_tsfm.hub import convert_unist as converter

    options = o.given(context, "num_heads", "decoder_num_heads", "context_length", "prediction_length")
    _export_converted(converter.convert_unist(source, **options), folder, overwrite)


def _export_converted(pipe: Any, folder: Path, overwrite: bool, **facts: Any) -> None:
    from hf_tsfm.hub.exporting import export
    from hf_tsfm.hub.facts import Facts, weights_fingerprint

    origin = "It was converted from a checkpoint saved by the authors' code."
    export(pipe, folder, overwrite=overwrite, facts=Facts(weights_fingerprint(pipe.model), origin=origin, **facts))
    print(f"The model is in {folder}.", file=sys.stderr)
