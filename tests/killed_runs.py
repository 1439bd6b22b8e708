"""Trains a recipe once whole, and once killed again and again: python killed_runs.py RECIPE FOLDER.

Runs are forks, which spares them the imports. Each dies at a random one of its file operations or training steps.
"""

import os
import random
import signal
import sys
import traceback
from importlib import import_module
from pathlib import Path

from torch.optim.optimizer import register_optimizer_step_pre_hook

import hf_tsfm

recipe, folder = map(Path, sys.argv[1:])
import_module(f"hf_tsfm.training.{recipe.stem}_run")
train = hf_tsfm.train


def attempt(output, lives):
    """Whether the run came to its end."""
    if child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, -signal.SIGKILL)
        return status == 0

    def spend(what, cost=1, written=None):
        nonlocal lives
        if lives > 0 >= (lives := lives - cost):
            if written:
                Path(written).write_text('{"half": ')
            print("killed at", what, flush=True)
            os.kill(os.getpid(), signal.SIGKILL)

    def watch(event, arguments):
        if event in ("open", "os.rename", "os.remove", "os.mkdir") and str(output) in str(arguments[0]):
            writes = event == "open" and "w" in str(arguments[1])
            if writes or event != "open":
                spend(
                    f"{event} {arguments[0]}", 1 if "checkpoint-" in str(arguments[0]) else 0.1, writes and arguments[0]
                )

    sys.addaudithook(watch)
    register_optimizer_step_pre_hook(lambda *_: spend("a step"))
    try:
        train(recipe, output_dir=output, resume=True)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


assert attempt(folder / "whole", float("inf"))
rng = random.Random(int(os.environ.get("KILL_SEED", 0)))
assert any(attempt(folder / "killed", rng.uniform(3, 20 + 2 * number)) for number in range(40))
