"""One run of a `DomainTrainer` in its output folder: resume, train, validate, and write the model."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from transformers import set_seed

from hf_tsfm.hub.exporting import export
from hf_tsfm.hub.loading import load
from hf_tsfm.models.frames import notices
from hf_tsfm.training.checkpoints import is_unfinished, mark_finished, steps_done, train_from
from hf_tsfm.training.domain_trainer import DomainTrainer
from hf_tsfm.training.validation import keeps_start


def starting_pipeline(args: Any, config_class: Any, **settings: Any) -> Any:
    """That of `args.model`, which must be of the kind that the recipe trains."""
    pipe = load(args.model, device="cpu", dtype="float32", **settings)
    if (kind := pipe.model.config.model_type) != config_class.model_type:
        recipe = "finetune" if kind == "unitime" else f"{kind}-finetune"
        name = config_class.__name__.removesuffix("Config")
        raise ValueError(f"{args.model} is a {kind} model, and this recipe trains {name}. Use {recipe}.")
    return pipe


def _finish(recipe: str, trainer: DomainTrainer, losses: list[float]) -> None:
    """Write the model. `losses` are those on the validation data before (if fine-tuning) and after."""
    args = trainer.args
    if keeps_start(losses):
        export(args.model, args.output_dir, overwrite=True)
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
    export(model, args.output_dir, tokenizer=trainer.processing_class, facts=facts, overwrite=True)


def run_trainer(
    recipe: str, args: Any, checkpoint: str | None, fingerprint: str, build: Callable[[], tuple[Any, bool]]
) -> None:
    """`build` gives the trainer, and whether to keep the starting weights unless validation improves."""
    done = steps_done(checkpoint, fingerprint)
    if (
        0 < args.max_steps <= done
        and Path(args.output_dir, "config.json").exists()
        and not is_unfinished(args.output_dir)
    ):
        notices.warning(f"This run has finished its {done:,} steps. Raise `max_steps` to go on.")
        return
    set_seed(args.seed)
    try:
        trainer, compare = build()
    except (RuntimeError, ImportError) as error:  # An argument needs a package or a device that is not here.
        raise ValueError(str(error)) from error
    losses = [trainer.evaluate()["eval_loss"]] if compare and trainer.eval_dataset else []
    train_from(trainer, checkpoint, fingerprint)
    losses += [trainer.evaluate()["eval_loss"]] if trainer.eval_dataset else []
    if args.should_save:
        _finish(recipe, trainer, losses)
        mark_finished(args.output_dir)
    trainer.accelerator.wait_for_everyone()
