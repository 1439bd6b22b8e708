"""What commands do under `accelerate launch`."""

import os

from typer import Context

SHARED_COMMANDS = ("train", "forecast", "backtest", "benchmark")


def is_launched() -> bool:
    return "LOCAL_RANK" in os.environ and int(os.environ.get("WORLD_SIZE", 1)) > 1


def is_main() -> bool:
    """Whether this process is the one that prints and writes."""
    return not is_launched() or os.environ.get("RANK") == "0"


def share_work(context: Context) -> None:
    """Split the command's forecasts between the processes, if there are several."""
    if is_launched():
        from hf_tsfm.processes import sharing_batches

        device = context.with_resource(sharing_batches())
        context.params["device"] = context.params["device"] or device
