"""The `hf-tsfm` command."""

import atexit
import gc
import logging
import os
import re
import sys
from collections.abc import Sequence
from typing import Annotated, Any

import typer

from hf_tsfm import __version__
from hf_tsfm.cli import asking, examples, forecasting, grids, launching, research, sharing

_PLAIN: dict[str, Any] = {
    "no_args_is_help": True,
    "rich_markup_mode": None,
    "context_settings": {"help_option_names": ["-h", "--help"]},
}
app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, **_PLAIN)
convert = typer.Typer(help="Import a checkpoint from its authors' format.", **_PLAIN)
dataset = typer.Typer(help="Build and publish datasets.", **_PLAIN)

app.command()(forecasting.forecast)
app.command()(forecasting.backtest)
app.command()(asking.ask)
app.command()(grids.rasterize)
app.command()(grids.impute)
app.command(
    short_help="Train or fine-tune a model.",
    context_settings={"allow_extra_args": True, "ignore_unknown_options": True},
)(research.train)
app.command()(research.benchmark)
app.command()(sharing.export)
app.command()(sharing.publish)
convert.command("unitime")(research.convert_unitime)
convert.command("chattime")(research.convert_chattime)
convert.command("unist")(research.convert_unist)
dataset.command("build")(sharing.build_dataset)
dataset.command()(examples.slices)
dataset.command()(examples.questions)
dataset.command("context")(examples.guided)
dataset.command()(examples.mix)
dataset.command("publish")(sharing.publish_dataset)
app.add_typer(convert, name="convert")
app.add_typer(dataset, name="dataset")

# Messages name Python arguments in backticks. These are the ones that are also options.
_OPTIONS = """aggregate backbone batch_size bounds channel_column column context_length count data date_order decimal
device dtype end eval_batches freq id_column latitude_column learning_rate longitude_column mask_ratio masks max_length
max_steps missing model model_config noise num_samples objective output_dir overwrite periods prediction_length prompts
quantile_levels resume season seed shape stage start step stride target text text_column timestamp_column timezone
tokenizer train_fraction transfer weight_column windows""".split()


def _print_version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Forecast time series with foundation models; train, score and share them."""


def _in_command_terms(message: str, training: bool) -> str:
    message = message.replace(
        "set `private` to False", "pass --hub-private-repo false" if training else "pass --public"
    )
    message = re.sub(
        r"`(\w+)`", lambda name: "--" + name[1].replace("_", "-") if name[1] in _OPTIONS else name[0], message
    )
    return " ".join(message.split())


class _Notices(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return _in_command_terms(record.getMessage(), False)


def main(words: Sequence[str] | None = None) -> None:
    """Run a command. Bad input ends in one line on stderr and exit code 2."""
    if words is None:  # The collector's passes over the objects of torch and transformers take a third of a short run.
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
    words = list(sys.argv[1:] if words is None else words)
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    if not launching.is_main() and words[:1] not in ([name] for name in launching.SHARED_COMMANDS):
        return
    handler = logging.StreamHandler() if launching.is_main() else logging.NullHandler()
    handler.setFormatter(_Notices())
    logging.getLogger("huggingface_hub.utils._http").setLevel(logging.ERROR)  # It logs every retry of a download.
    notices = logging.getLogger("hf_tsfm")
    notices.addHandler(handler)
    try:
        app(words, prog_name="hf-tsfm")
    except (ValueError, OSError) as error:
        print(f"Error: {_in_command_terms(str(error), words[:1] == ['train'])}", file=sys.stderr)
        sys.exit(2)
    finally:
        notices.removeHandler(handler)
