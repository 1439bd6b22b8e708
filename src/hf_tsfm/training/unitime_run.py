"""Runs a UniTime recipe."""

from pathlib import Path
from typing import Any

from transformers import set_seed

from hf_tsfm.data.series import series_fingerprint, series_values
from hf_tsfm.hub.exporting import MODEL_FILES, export
from hf_tsfm.hub.loading import load
from hf_tsfm.models.frames import notices
from hf_tsfm.training.checkpoints import starting_checkpoint, steps_done, train_from
from hf_tsfm.training.unitime_config import UniTimeTrainingConfig
from hf_tsfm.training.unitime_setup import build_model, domain_settings, load_domain
from hf_tsfm.training.unitime_trainer import UniTimeTrainer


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
    facts.training = {"Recipe": recipe, **facts.training}
    if losses:
        before = {"Before training": losses[0]} if len(losses) == 2 else {}
        facts.results = [{"suite": "validation data", "metric": "Loss", "value": losses[-1], "peers": before}]
        notices.warning("Validation loss: " + " before, ".join(f"{loss:.4g}" for loss in losses) + " after training.")
    export(model, args.output_dir, tokenizer=trainer.processing_class, facts=facts, overwrite=True)


def run(recipe: str, stages: dict[str, UniTimeTrainingConfig], table: Any) -> None:
    args, *others = stages.values()
    if others:
        raise ValueError("A UniTime recipe has no `stages`.")
    folder = Path(args.output_dir)
    checkpoint = starting_checkpoint(args, MODEL_FILES)
    domains = {name: load_domain(each, args.window_seed) for name, each in domain_settings(args, table).items()}
    fingerprint = series_fingerprint({name: series_values(domain.dataset) for name, domain in domains.items()})
    done = steps_done(checkpoint, fingerprint)
    if 0 < args.max_steps <= done and (folder / "config.json").exists():
        notices.warning(f"This run has finished its {done:,} steps. Raise `max_steps` to go on.")
        return
    set_seed(args.seed)
    model, tokenizer = build_model(args, domains)
    try:
        trainer = UniTimeTrainer(model, args, domains, tokenizer)
    except (RuntimeError, ImportError) as error:  # An argument needs a package or a device that is not here.
        raise ValueError(str(error)) from error

    losses = [trainer.evaluate()["eval_loss"]] if args.model and trainer.eval_dataset else []
    train_from(trainer, checkpoint, fingerprint)
    losses += [trainer.evaluate()["eval_loss"]] if trainer.eval_dataset else []
    if args.should_save:
        _finish(recipe, trainer, losses)
        notices.warning(f"The model is in {folder}.")
