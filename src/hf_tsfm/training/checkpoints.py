"""Finds where a run resumes, and keeps it from replacing another."""

import json
import shutil
from collections.abc import Collection
from pathlib import Path
from typing import Any

from transformers.trainer_utils import sort_checkpoints

from hf_tsfm.files import check_folder
from hf_tsfm.training.options import RunConfig

_RUN_FILE = "run.json"


def starting_checkpoint(args: RunConfig, results: Collection[str]) -> str | None:
    """The checkpoint to resume from. An earlier run's checkpoints and `results` files are never replaced unasked."""
    folder = Path(args.output_dir)
    checkpoints = sort_checkpoints(output_dir=str(folder), use_mtime=False) if folder.is_dir() else []
    whole = [path for path in checkpoints if (Path(path) / "trainer_state.json").exists()]
    asked = str(args.resume_from_checkpoint or args.resume)
    if asked.lower() not in ("true", "false"):
        if not (Path(asked) / "trainer_state.json").exists():
            raise ValueError(f"{asked} is not a training checkpoint.")
        whole = [asked]
    resuming = asked.lower() != "false"
    if checkpoints and not (resuming or args.overwrite):
        raise ValueError(f"{folder} holds an earlier run. Continue it with `resume`, or start anew with `overwrite`.")
    check_folder(folder, results, args.overwrite or (resuming and bool(whole)))
    return whole[-1] if resuming and whole else None


def steps_done(checkpoint: str | None, fingerprint: str) -> int:
    """The step of a checkpoint. One from a run on other data is refused."""
    if checkpoint is None:
        return 0
    record = Path(checkpoint).parent / _RUN_FILE
    if record.exists() and json.loads(record.read_bytes())["data"] != fingerprint:
        raise ValueError(
            f"{checkpoint} was trained on other data. To go on with new data, start a run with it as `model`."
        )
    return json.loads((Path(checkpoint) / "trainer_state.json").read_bytes())["global_step"]


def train_from(trainer: Any, checkpoint: str | None, fingerprint: str) -> None:
    """Resume; or start anew, without the checkpoints of an earlier run."""
    folder = Path(trainer.args.output_dir)
    trainer.accelerator.wait_for_everyone()
    if trainer.args.should_save:
        for stale in [] if checkpoint else sort_checkpoints(output_dir=str(folder), use_mtime=False):
            shutil.rmtree(stale)
        (folder / _RUN_FILE).write_text(json.dumps({"data": fingerprint}) + "\n")
    trainer.train(resume_from_checkpoint=checkpoint)
