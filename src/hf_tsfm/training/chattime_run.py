"""Runs the stages of a ChatTime recipe. Each trains in a folder of its own, and hands its adapter to the next."""

import gc
import shutil
from dataclasses import fields
from pathlib import Path
from typing import Any

from datasets import Dataset

from hf_tsfm.data.examples import examples_fingerprint, join_examples, without_task
from hf_tsfm.data.instruction_mix import load_part, mix_credits, sliced_sources
from hf_tsfm.files import check_folder
from hf_tsfm.hub.adapters import ADAPTER_FILES, SETTINGS_FILE, Adapter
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


def _validation(args: ChatTimeTrainingConfig, parts: dict[str, Any]) -> dict[str, Any]:
    """A `slices` part is not split, so a source that it shares with training would validate nothing."""
    held_out = args.mapping("validation")
    if shared := sliced_sources(held_out) & sliced_sources(parts):
        raise ValueError(f"{min(shared)} is sliced for both training and validation. Validate on another source.")
    return held_out


def _run_stage(
    recipe: str, args: ChatTimeTrainingConfig, parts: dict[str, Any], table: Any, result: Path | None, stale: list[Path]
) -> None:
    """Train; write the adapter, and the merged model into `result`. `stale` are the folders of later stages."""
    checkpoint, own = starting_checkpoint(args, ADAPTER_FILES), bool(args.data) or table is not None
    with args.main_process_first():
        training = _load(parts, "train", args)
        held_out = _load(parts if own else _validation(args, parts), "validation", args)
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
        if args.should_save:  # An interrupted run must not pass for the finished one that it replaces.
            for name in ADAPTER_FILES:
                (Path(args.output_dir) / name).unlink(missing_ok=True)
            for later in stale:
                shutil.rmtree(later)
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


def _is_begun(folder: Path) -> bool:
    return (folder / SETTINGS_FILE).exists() or any(folder.glob("checkpoint-*"))


def _settle(stages: dict[str, ChatTimeTrainingConfig], folder: Path) -> None:
    """Give each stage its folder, and the adapter before it to start from. A checkpoint's path is for its own stage."""
    previous = None
    for name, args in stages.items():
        args.output_dir = str(folder / name)
        if args.model and Path(args.model).resolve() == folder.resolve():
            raise ValueError(f"{folder} is the `model` that the adapter builds on. Choose another `output_dir`.")
        if previous is not None and not (args.model or args.backbone):
            args.model = str(previous)
        previous, asked = folder / name, str(args.resume_from_checkpoint)
        if asked.lower() not in ("none", "false"):
            owner = Path(asked).parent.name
            args.resume = True
            if name != (owner if owner in stages else args.stage or next(iter(stages))):
                args.resume_from_checkpoint = None


def run(recipe: str, stages: dict[str, ChatTimeTrainingConfig], table: Any) -> None:
    names, last = list(stages), list(stages.values())[-1]
    folder, only = Path(last.output_dir), last.stage
    if only not in (None, *names):
        raise ValueError(f"`stage` is {only!r}; this recipe has {', '.join(names)}.")
    _settle(stages, folder)
    earlier = names[: names.index(only)] if only else []
    if only and earlier and stages[only].model == str(folder / earlier[-1]) and not Adapter.read(folder / earlier[-1]):
        raise ValueError(f"The stage {earlier[-1]} has not finished in {folder}. Run it first, or name a `model`.")
    continued = any(_is_begun(folder / name) for name in (names if last.resume else earlier))
    check_folder(folder, MODEL_FILES, last.overwrite or continued)
    for name in [only] if only else names:
        args, final = stages[name], name in (only, names[-1])
        if args.resume and not (final or args.resume_from_checkpoint) and Adapter.read(folder / name):
            continue
        later = [folder / each for each in names[names.index(name) + 1 :] if _is_begun(folder / each)]
        if later and not args.overwrite:
            raise ValueError(f"{later[0]} builds on the stage {name}. Use `resume` for the run, or `overwrite` it.")
        _run_stage(recipe, args, _parts(args, last, table), table, folder if final else None, later)
        gc.collect()
    if last.should_save:
        notices.warning(f"The model is in {folder}.")
