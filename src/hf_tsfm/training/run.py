"""A training run, from a recipe to a finished model folder."""

import json
import shutil
from pathlib import Path
from typing import Any

import pandas as pd
from datasets import Dataset
from transformers import set_seed
from transformers.trainer_utils import sort_checkpoints

from hf_tsfm.data.series import series_fingerprint, series_values
from hf_tsfm.files import check_folder
from hf_tsfm.hub.exporting import MODEL_FILES, export
from hf_tsfm.hub.loading import load
from hf_tsfm.hub.publishing import publish
from hf_tsfm.hub.uploading import check_upload
from hf_tsfm.models.frames import notices
from hf_tsfm.training.recipe import build_config
from hf_tsfm.training.setup import build_model, domain_settings, load_domain
from hf_tsfm.training.unitime_config import UniTimeTrainingConfig
from hf_tsfm.training.unitime_trainer import UniTimeTrainer

_RUN_FILE = "run.json"


def _starting_point(args: UniTimeTrainingConfig, folder: Path) -> str | None:
    """The checkpoint to resume from. An earlier run's files are never replaced unasked."""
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
    check_folder(folder, MODEL_FILES, args.overwrite or (resuming and bool(whole)))
    return whole[-1] if resuming and whole else None


def _steps_done(checkpoint: Path, fingerprint: str) -> int:
    """The step of a checkpoint. One from a run on other data is refused."""
    record = checkpoint.parent / _RUN_FILE
    if record.exists() and json.loads(record.read_bytes())["data"] != fingerprint:
        raise ValueError(
            f"{checkpoint} was trained on other data. To go on with new data, start a run with it as `model`."
        )
    return json.loads((checkpoint / "trainer_state.json").read_bytes())["global_step"]


def _finish(recipe: str, trainer: UniTimeTrainer, losses: list[float]) -> None:
    """Write the model. `losses` are those on the validation data before (if fine-tuning) and after."""
    args = trainer.args
    if args.model and len(losses) == 2 and not losses[1] < losses[0]:
        notices.warning(
            f"Training did not lower the validation loss ({losses[0]:.4g}), so the starting weights are kept."
        )
        export(load(args.model, device="cpu"), args.output_dir, overwrite=True)
        return
    model = trainer.final_model().cpu()
    if not all(weight.isfinite().all() for weight in model.parameters()):
        raise ValueError("Training diverged, so no model was written. Lower `learning_rate`.")
    if args.save_dtype == "float16":
        model.half().float()
    facts = trainer.card_facts(model)
    facts.training = {"Recipe": Path(recipe).name, **facts.training}
    if losses:
        before = {"Before training": losses[0]} if len(losses) == 2 else {}
        facts.results = [{"suite": "validation data", "metric": "Loss", "value": losses[-1], "peers": before}]
        notices.warning("Validation loss: " + " before, ".join(f"{loss:.4g}" for loss in losses) + " after training.")
    export(model, args.output_dir, tokenizer=trainer.processing_class, facts=facts, overwrite=True)


def _run(recipe: str, args: UniTimeTrainingConfig, table: Any) -> None:
    folder = Path(args.output_dir)
    checkpoint = _starting_point(args, folder)
    domains = {name: load_domain(each, args.window_seed) for name, each in domain_settings(args, table).items()}
    fingerprint = series_fingerprint({name: series_values(domain.dataset) for name, domain in domains.items()})
    steps_done = 0 if checkpoint is None else _steps_done(Path(checkpoint), fingerprint)
    if 0 < args.max_steps <= steps_done and (folder / "config.json").exists():
        notices.warning(f"This run has finished its {steps_done:,} steps. Raise `max_steps` to go on.")
        return
    set_seed(args.seed)
    model, tokenizer = build_model(args, domains)
    try:
        trainer = UniTimeTrainer(model, args, domains, tokenizer)
    except (RuntimeError, ImportError) as error:  # An argument needs a package or a device that is not here.
        raise ValueError(str(error)) from error

    losses = [trainer.evaluate()["eval_loss"]] if args.model and trainer.eval_dataset else []
    trainer.accelerator.wait_for_everyone()
    if args.should_save:
        for stale in [] if checkpoint else sort_checkpoints(output_dir=str(folder), use_mtime=False):
            shutil.rmtree(stale)
        (folder / _RUN_FILE).write_text(json.dumps({"data": fingerprint}) + "\n")
    trainer.train(resume_from_checkpoint=checkpoint)
    losses += [trainer.evaluate()["eval_loss"]] if trainer.eval_dataset else []
    if args.should_save:
        _finish(recipe, trainer, losses)
        notices.warning(f"The model is in {folder}.")


def train(recipe: str | Path, **overrides: Any) -> Path:
    """Run a recipe, and return the folder of the model, which `hf_tsfm.load` opens.

    Args:
        recipe: A built-in name (`finetune`, `finetune-lora`, `unitime-mini`, `unitime-paper`, `unitime-transfer`) or a
            YAML file.
        overrides: Fields of [`UniTimeTrainingConfig`], such as `output_dir`. `data` may also be a DataFrame or Dataset.
    """
    table = overrides.pop("data") if isinstance(overrides.get("data"), pd.DataFrame | Dataset) else None
    args = build_config(recipe, overrides)
    upload = args.upload_options() if args.push_to_hub else None
    if upload:
        check_upload(upload["repo_id"], upload["token"])
    args.push_to_hub = False  # The upload comes after the model is safely on disk.
    _run(str(recipe), args, table)
    if upload and args.should_save:
        notices.warning(f"Uploaded: {publish(Path(args.output_dir), **upload)}")
    return Path(args.output_dir)
