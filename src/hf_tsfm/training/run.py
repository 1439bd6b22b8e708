"""A training run, from a recipe to a finished model folder."""

import gc
from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from datasets import Dataset

from hf_tsfm.data.grids import Grid
from hf_tsfm.hub.publishing import publish
from hf_tsfm.hub.uploading import check_upload
from hf_tsfm.models.frames import notices
from hf_tsfm.training.recipe import architecture_of, build_stages


def train(recipe: str | Path, **overrides: Any) -> Path:
    """Run a recipe, and return the folder of the model, which `hf_tsfm.load` opens.

    Args:
        recipe: A built-in name, such as `finetune`, or a YAML file.
        overrides: Fields of [`UniTimeTrainingConfig`], [`ChatTimeTrainingConfig`] or [`UniSTTrainingConfig`], such as
            `output_dir`. `data` may also be a DataFrame, a Dataset or a Grid.
    """
    table = overrides.pop("data") if isinstance(overrides.get("data"), pd.DataFrame | Dataset | Grid) else None
    stages = build_stages(recipe, overrides)
    args = list(stages.values())[-1]
    folder, upload = Path(args.output_dir), args.upload_options() if args.push_to_hub else None
    if upload:
        check_upload(upload["repo_id"], upload["token"])
    for each in stages.values():
        each.push_to_hub = False  # The upload comes after the model is safely on disk.
    import_module(f"hf_tsfm.training.{architecture_of(recipe)}_run").run(Path(recipe).name, stages, table)
    if torch.distributed.is_initialized():
        torch.distributed.barrier()  # If a process failed on its way out, the launcher would stop the one that writes.
    if args.should_save:
        notices.warning(f"The model is in {folder}.")
    if upload and args.should_save:
        notices.warning(f"Uploaded: {publish(folder, **upload)}")
    return folder


def end_processes() -> None:
    """Close the process group. Left to the interpreter's exit, its threads can abort the process."""
    if torch.distributed.is_initialized():
        gc.collect()  # The finished trainer holds on to the group.
        torch.distributed.destroy_process_group()
