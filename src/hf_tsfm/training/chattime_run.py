"""Runs the stages of a ChatTime recipe. Each trains in a folder of its own, and hands its adapter to the next."""

from dataclasses import fields
from typing import Any

from datasets import Dataset

from hf_tsfm.data.examples import examples_fingerprint, join_examples, without_task
from hf_tsfm.data.instruction_mix import load_part, mix_credits, sliced_sources
from hf_tsfm.hub.adapters import ADAPTER_FILES, SETTINGS_FILE
from hf_tsfm.hub.exporting import export
from hf_tsfm.models.frames import TableOptions
from hf_tsfm.training.chattime_config import ChatTimeTrainingConfig
from hf_tsfm.training.chattime_trainer import ChatTimeTrainer
from hf_tsfm.training.checkpoints import mark_finished, starting_checkpoint, steps_done, train_from
from hf_tsfm.training.stages import Stage, stages_to_run
from hf_tsfm.training.validation import keeps_start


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


def _run_stage(recipe: str, stage: Stage, parts: dict[str, Any], table: Any) -> None:
    """Train; write the adapter, and after the last stage the merged model."""
    args, result = stage.args, stage.result
    checkpoint, own = starting_checkpoint(args, ADAPTER_FILES), bool(args.data) or table is not None
    with args.main_process_first():
        training = _load(parts, "train", args)
        held_out = _load(parts if own else _validation(args, parts), "validation", args)
    if not training:
        raise ValueError("The data gives no training example. A series needs at least 20 steps that vary.")
    examples = join_examples(list(training.values()))
    fingerprint = examples_fingerprint(examples)
    steps_done(checkpoint, fingerprint)  # Refuses other data before a large model loads.
    credits = mix_credits({name: parts[name] for name in training})
    validation = join_examples(list(held_out.values())) if own and held_out else held_out
    trainer = ChatTimeTrainer(args, examples, validation, credits)

    compare = own and args.model and trainer.eval_dataset
    losses = [trainer.evaluate()["eval_loss"]] if compare else []
    stage.clear(ADAPTER_FILES)
    train_from(trainer, checkpoint, fingerprint)
    losses += [trainer.evaluate()["eval_loss"]] if compare else []
    if args.should_save:
        model = trainer.final_model()
        facts = trainer.card_facts(model)
        facts.training = {"Recipe": recipe, **facts.training}
        trainer.save_adapter(args.output_dir, facts)
        if result is not None and keeps_start(losses):
            export(args.model, result, overwrite=True)
        elif result is not None:
            export(model, result, tokenizer=trainer.processing_class, facts=facts, overwrite=True)
        mark_finished(args.output_dir)
    trainer.accelerator.wait_for_everyone()


def run(recipe: str, stages: dict[str, ChatTimeTrainingConfig], table: Any) -> None:
    last = list(stages.values())[-1]
    for stage in stages_to_run(stages, SETTINGS_FILE):
        _run_stage(recipe, stage, _parts(stage.args, last, table), table)
