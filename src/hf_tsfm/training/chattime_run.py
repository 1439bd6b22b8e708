"""Runs the stages of a ChatTime recipe. Each trains in a folder of its own, and hands its adapter to the next."""

import gc
from dataclasses import fields
from pathlib import Path
from typing import Any

from datasets import Dataset

from hf_tsfm.data.examples import examples_fingerprint, join_examples, without_task
from hf_tsfm.data.instruction_mix import load_part, mix_credits
from hf_tsfm.files import check_folder
from hf_tsfm.hub.adapters import ADAPTER_FILES, SETTINGS_FILE
from hf_tsfm.hub.exporting import MODEL_FILES, export
from hf_tsfm.models.frames import TableOptions, notices
from hf_tsfm.training.chattime_config import ChatTimeTrainingConfig
from hf_tsfm.training.chattime_trainer import ChatTimeTrainer
from hf_tsfm.training.checkpoints import starting_checkpoint, steps_done, train_from


def _parts(args: ChatTimeTrainingConfig, last: ChatTimeTrainingConfig, table: Any) -> dict[str, dict[str, Any]]:
    """The recipe's parts; or one for each of `data`."""
    if args.data or table is not None:
        options = {each.name: value for each in fields(TableOptions) if (value := getattr(args, each.name))}
        sources = list(dict.fromkeys(map(str, args.data or []))) if table is None else [table]
        return {f"data {index + 1}": {"source": source, **options} for index, source in enumerate(sources)}
    if not (parts := (args if args.autoregressive else last).mapping("examples")):
        raise ValueError("There is no data to train on. Give some with `data`.")
    return parts


def _load(parts: dict[str, Any], split: str, args: ChatTimeTrainingConfig) -> dict[str, Dataset]:
    loaded = {name: load_part(name, part, split, args.window_seed, args.cluster) for name, part in parts.items()}
    if not args.text_task:
        loaded = {name: without_task(each, "text") for name, each in loaded.items()}
    return {name: each for name, each in loaded.items() if len(each)}


def _run_stage(
    recipe: str, args: ChatTimeTrainingConfig, parts: dict[str, Any], own: bool, result: Path | None
) -> None:
    checkpoint = starting_checkpoint(args, ADAPTER_FILES)
    with args.main_process_first():
        training = _load(parts, "train", args)
        held_out = _load(parts if own else args.mapping("validation"), "validation", args)
    if not training:
        raise ValueError("The data gives no training example. A series needs at least 20 steps that vary.")
    examples = join_examples(list(training.values()))
    fingerprint = examples_fingerprint(examples)
    done = steps_done(checkpoint, fingerprint)
    credits = mix_credits({name: parts[name] for name in training})
    validation = join_examples(list(held_out.values())) if own and held_out else held_out
    trainer = ChatTimeTrainer(args, examples, validation, credits)

    compare = own and args.model and trainer.eval_dataset
    losses = [trainer.evaluate()["eval_loss"]] if compare else []
    if 0 < args.max_steps <= done:
        trainer._load_from_checkpoint(str(checkpoint))
        trainer.state.global_step = done
    else:
        train_from(trainer, checkpoint, fingerprint)
    if compare:
        losses.append(trainer.evaluate()["eval_loss"])
        notices.warning(f"Validation loss: {losses[0]:.4g} before, {losses[1]:.4g} after training.")
    if args.should_save:
        model = trainer.final_model()
        facts = trainer.card_facts(model)
        facts.training = {"Recipe": recipe, **facts.training}
        trainer.save_adapter(args.output_dir, facts)
        if result is not None and compare and not losses[1] < losses[0]:
            notices.warning("Training did not lower the validation loss, so the starting weights are kept.")
            export(args.model, result, overwrite=True)
        elif result is not None:
            export(model, result, tokenizer=trainer.processing_class, facts=facts, overwrite=True)
    trainer.accelerator.wait_for_everyone()


def run(recipe: str, stages: dict[str, ChatTimeTrainingConfig], table: Any) -> None:
    last = list(stages.values())[-1]
    folder, only = Path(last.output_dir), last.stage
    if only not in (None, *stages):
        raise ValueError(f"`stage` is {only!r}; this recipe has {', '.join(stages)}.")
    resuming = last.resume or str(last.resume_from_checkpoint).lower() not in ("none", "false")
    is_ours = resuming and any((folder / name).is_dir() for name in stages)
    check_folder(folder, MODEL_FILES, last.overwrite or is_ours)
    previous = None
    for name, args in stages.items():
        args.output_dir = str(folder / name)
        if previous is not None and (only is None or (previous / SETTINGS_FILE).exists()):
            args.model, args.backbone = str(previous), None
        previous, final = folder / name, name == only or args is last
        finished = resuming and not final and (previous / SETTINGS_FILE).exists()
        if only in (None, name) and not finished:
            own = bool(args.data) or table is not None
            _run_stage(recipe, args, _parts(args, last, table), own, folder if final else None)
            gc.collect()
    if last.should_save:
        notices.warning(f"The model is in {folder}.")
