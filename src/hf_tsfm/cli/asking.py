"""The `ask` command."""

import sys
from typing import Annotated

from typer import Argument, Context, Option

from hf_tsfm.cli import options as o


@o.reads_tables
def ask(
    context: Context,
    file: o.File,
    question: Annotated[str, Argument(show_default=False)],
    choices: Annotated[
        list[str] | None, Option("--choice", help="A possible answer. Repeat for more. Without any, it is free text.")
    ] = None,
    model: o.Model = "chattime-small",
    context_length: o.ContextLength = None,
    device: o.Device = None,
    dtype: o.Dtype = None,
) -> None:
    """Ask a question about each series in a file."""
    import numpy as np

    from hf_tsfm.data.tables import read_table
    from hf_tsfm.models.frames import TableOptions, to_panel

    panel = to_panel(read_table(file), TableOptions(**o.given(context, *o.TABLE_OPTIONS)))

    from hf_tsfm.hub.loading import load

    pipe = load(model, **o.given(context, "device", "dtype"))
    if not hasattr(pipe, "ask"):
        raise ValueError(f"{model} does not answer questions. Those need a ChatTime model, such as chattime-small.")
    answers = [
        pipe.ask(values, question, choices=choices or None, context_length=context_length, name=panel.label(row))
        for row, values in enumerate(panel.values)
    ]
    shares = {f"P({choice})": [answer.probabilities[choice] for answer in answers] for choice in choices or []}
    table = panel.frame(np.arange(len(answers)), None, {"answer": [answer.text for answer in answers], **shares})
    table.to_csv(sys.stdout, index=False, float_format="%.4f", lineterminator="\n")
