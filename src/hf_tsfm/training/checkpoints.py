"""Finds where a run resumes, and keeps it from replacing another."""

import json
import shutil
from collections.abc import Collection
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from transformers import TrainerState
from transformers.trainer_pt_utils import safe_globals
from transformers.trainer_utils import sort_checkpoints

from hf_tsfm.files import check_folder, write_json
from hf_tsfm.training.options import RunConfig

UNFINISHED = "unfinished"  # A file in a checkpoint while it is being written.
_RUN_FILE, _STATE_FILE = "run.json", "trainer_state.json"


def _is_whole(checkpoint: str) -> bool:
    return Path(checkpoint, _STATE_FILE).exists() and not Path(checkpoint, UNFINISHED).exists()


def _check_readable(checkpoint: Path) -> None:
    """The Trainer would fail with a traceback on a damaged file, and go on without an optimiser's state unasked."""
    optimizer = "optimizer.bin" if (checkpoint / "optimizer.bin").exists() else "optimizer.pt"  # The first is FSDP's.
    files = {checkpoint / name for name in (_STATE_FILE, optimizer, "scheduler.pt")}
    for path in sorted(files | {*checkpoint.glob("*.pth"), *checkpoint.glob("*.safetensors")}):
        try:
            if path.suffix == ".json":
                json.loads(path.read_bytes())
            elif path.suffix == ".safetensors":
                safe_open(path, "pt")
            else:
                with safe_globals():
                    torch.load(path, "cpu", weights_only=True, mmap=True)
        except (ValueError, OSError, RuntimeError, EOFError, UnpicklingError, SafetensorError) as error:
            raise ValueError(
                f"{path} is missing or damaged. Delete {checkpoint.name}, and the run resumes from before it."
            ) from error


def starting_checkpoint(args: RunConfig, results: Collection[str]) -> str | None:
    """The checkpoint to resume from. An earlier run's checkpoints and `results` files are never replaced unasked."""
    folder = Path(args.output_dir)
    checkpoints = sort_checkpoints(output_dir=str(folder), use_mtime=False) if folder.is_dir() else []
    whole = [path for path in checkpoints if _is_whole(path)]
    asked = str(args.resume_from_checkpoint or args.resume)
    if asked.lower() not in ("true", "false"):
        if not _is_whole(asked):
            raise ValueError(f"{asked} is not a whole training checkpoint.")
        whole = [asked]
    resuming = asked.lower() != "false"
    if checkpoints and not (resuming or args.overwrite):
        raise ValueError(f"{folder} holds an earlier run. Continue it with `resume`, or start anew with `overwrite`.")
    check_folder(folder, results, args.overwrite or (resuming and (bool(whole) or is_unfinished(folder))))
    if not (resuming and whole):
        return None
    _check_readable(Path(whole[-1]))
    return whole[-1]


def is_unfinished(folder: str | Path) -> bool:
    """Whether a run began in this folder, and has not written its result."""
    record = Path(folder) / _RUN_FILE
    return record.exists() and json.loads(record.read_bytes()).get(UNFINISHED, False)


def mark_finished(folder: str | Path) -> None:
    record = Path(folder) / _RUN_FILE
    write_json(record, {"data": json.loads(record.read_bytes())["data"]})


def steps_done(checkpoint: str | None, fingerprint: str) -> int:
    """The step of a checkpoint. One from a run on other data is refused."""
    if checkpoint is None:
        return 0
    record = Path(checkpoint).parent / _RUN_FILE
    if record.exists() and json.loads(record.read_bytes())["data"] != fingerprint:
        raise ValueError(
            f"{checkpoint} was trained on other data. To go on with new data, start a run with it as `model`."
        )
    return json.loads((Path(checkpoint) / _STATE_FILE).read_bytes())["global_step"]


def train_from(trainer: Any, checkpoint: str | None, fingerprint: str) -> None:
    """Resume; or start anew, without the checkpoints of an earlier run."""
    folder = Path(trainer.args.output_dir)
    trainer.accelerator.wait_for_everyone()
    if trainer.args.should_save:
        for stale in sort_checkpoints(output_dir=str(folder), use_mtime=False):
            if not (checkpoint and _is_whole(stale)):
                Path(stale, _STATE_FILE).unlink(missing_ok=True)
                shutil.rmtree(stale)
        write_json(folder / _RUN_FILE, {"data": fingerprint, UNFINISHED: True})
    if checkpoint and 0 < trainer.args.max_steps <= steps_done(checkpoint, fingerprint):
        trainer.state = TrainerState.load_from_json(Path(checkpoint) / _STATE_FILE)  # The Trainer would take a step.
        best = trainer.state.best_model_checkpoint if trainer.args.load_best_model_at_end else None
        trainer._load_from_checkpoint(best or checkpoint)
    else:
        trainer.train(resume_from_checkpoint=checkpoint)
