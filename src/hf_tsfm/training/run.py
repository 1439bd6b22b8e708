"""A training run, from a recipe to a finished model folder."""

import shutil
from pathlib import Path
from typing import Any

import torch
from transformers import set_seed
from transformers.trainer_utils import sort_checkpoints

from hf_tsfm.data.sources import describe_source
from hf_tsfm.files import check_folder
from hf_tsfm.hub.exporting import MODEL_FILES, export
from hf_tsfm.hub.facts import Facts, facts_of, weights_fingerprint
from hf_tsfm.hub.loading import load, pipeline_of
from hf_tsfm.hub.publishing import publish
from hf_tsfm.hub.uploading import check_upload
from hf_tsfm.models.frames import notices
from hf_tsfm.training.recipe import build_config
from hf_tsfm.training.setup import build_model, domain_settings, load_domain
from hf_tsfm.training.unitime_config import UniTimeTrainingConfig
from hf_tsfm.training.unitime_trainer import UniTimeTrainer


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


def _base_name(args: UniTimeTrainingConfig, base: Facts) -> str | None:
    source = args.model or args.backbone
    return base.name or Path(source).resolve().name if source and Path(source).exists() else source


def _facts(recipe: str, trainer: UniTimeTrainer, settings: dict[str, dict[str, Any]], base: Facts) -> Facts:
    args, state = trainer.args, trainer.state
    sources = [describe_source(each["source"]) for each in settings.values() if not each.get("validation_only")]
    device = torch.cuda.get_device_name() if args.device.type == "cuda" else args.device.type.upper()
    name = _base_name(args, base)
    how = f"fine-tuned from {name}" if args.model else f"trained around {name}" if name else "trained from scratch"
    training = {
        "Recipe": Path(recipe).name,
        "Training": f"{state.global_step:,} steps on {args.world_size} x {device}" + ", bfloat16" * args.bf16,
        "Seed": str(args.seed),
    }
    if args.lora_rank:
        training["Adapters"] = f"LoRA of rank {args.lora_rank}, merged"
    inherited = [source for source in base.data if source not in sources]
    return Facts(
        origin=f"It was {how}.", license=base.license, base_model=name, data=sources + inherited, training=training
    )


def _finish(recipe: str, trainer: UniTimeTrainer, settings: dict[str, Any], base: Facts, losses: list[float]) -> None:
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
    facts = _facts(recipe, trainer, settings, base)
    facts.weights = weights_fingerprint(model)
    if losses:
        before = {"Before training": losses[0]} if len(losses) == 2 else {}
        facts.results = [{"suite": "validation data", "metric": "Loss", "value": losses[-1], "peers": before}]
        notices.warning("Validation loss: " + " before, ".join(f"{loss:.4g}" for loss in losses) + " after training.")
    export(pipeline_of(model, trainer.processing_class, "cpu"), args.output_dir, facts=facts, overwrite=True)


def train(recipe: str | Path, **overrides: Any) -> Path:
    """Run a recipe, and return the folder of the model, which `hf_tsfm.load` opens.

    Args:
        recipe: A built-in name (`finetune`, `finetune-lora`, `unitime-mini`, `unitime-paper`, `unitime-transfer`) or a
            YAML file.
        overrides: Fields of [`UniTimeTrainingConfig`], such as `data` and `output_dir`.
    """
    args = build_config(recipe, overrides)
    folder = Path(args.output_dir)
    repo_id = (args.hub_model_id or folder.resolve().name) if args.push_to_hub else None
    if repo_id:
        check_upload(repo_id, args.hub_token)
    args.push_to_hub = False  # The upload comes after the model is safely on disk.
    checkpoint = _starting_point(args, folder)
    settings = domain_settings(args)
    domains = {name: load_domain(each, args.window_seed) for name, each in settings.items()}
    set_seed(args.seed)
    model, tokenizer = build_model(args, domains)
    base = facts_of(model) if args.model else Facts()
    trainer = UniTimeTrainer(model, args, domains, tokenizer)

    losses = [trainer.evaluate()["eval_loss"]] if args.model and trainer.eval_dataset else []
    trainer.accelerator.wait_for_everyone()
    if args.should_save and checkpoint is None:
        for stale in sort_checkpoints(output_dir=str(folder), use_mtime=False):
            shutil.rmtree(stale)
    trainer.train(resume_from_checkpoint=checkpoint)
    losses += [trainer.evaluate()["eval_loss"]] if trainer.eval_dataset else []
    if args.should_save:
        _finish(str(recipe), trainer, settings, base, losses)
        notices.warning(f"The model is in {folder}.")
        if repo_id:
            address = publish(
                folder,
                repo_id,
                private=args.hub_private_repo is not False,
                token=args.hub_token,
                revision=args.hub_revision,
            )
            notices.warning(f"Uploaded: {address}")
    return folder
