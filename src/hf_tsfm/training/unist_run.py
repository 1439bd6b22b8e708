"""Runs a UniST recipe: pre-training, prompt tuning and few-shot tuning differ only in their arguments."""

from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from hf_tsfm.data.grid_files import GRID_OPTIONS
from hf_tsfm.data.grid_sources import grid_credit, load_grids
from hf_tsfm.data.headers import unique_names
from hf_tsfm.data.series import series_fingerprint
from hf_tsfm.hub.exporting import MODEL_FILES, export
from hf_tsfm.hub.facts import Facts, facts_of, stored_facts
from hf_tsfm.models.configuration_unist import UniSTConfig
from hf_tsfm.models.modeling_unist import UniSTModel
from hf_tsfm.training.checkpoints import starting_checkpoint
from hf_tsfm.training.domain_run import run_trainer, starting_pipeline
from hf_tsfm.training.stages import Stage, stages_to_run
from hf_tsfm.training.unist_config import UniSTTrainingConfig
from hf_tsfm.training.unist_trainer import GridDomain, UniSTTrainer

_DOMAIN_OPTIONS = [each.name for each in fields(GridDomain) if each.name not in ("grid", "credit")]


def _load_domains(args: UniSTTrainingConfig, given: Any) -> dict[str, GridDomain]:
    """The recipe's grids; or else those of `data`, or the `given` ones in memory."""
    parts = args.domain_settings(["credit", *GRID_OPTIONS, *_DOMAIN_OPTIONS])
    if args.data or given is not None:
        parts = {str(each): {"source": each} for each in args.data or []} if given is None else {"": {"source": given}}
    if not parts:
        raise ValueError("There is no data to train on. Give some with `data`.")
    names, domains = [], []
    for part in parts.values():
        options = {name: part.get(name, getattr(args, name)) for name in GRID_OPTIONS}
        settings = {name: part[name] for name in _DOMAIN_OPTIONS if name in part}
        for name, grid in load_grids(part["source"], seed=args.window_seed, **options).items():
            names.append(name)
            domains.append(GridDomain(grid, credit=grid_credit(part["source"], part.get("credit")), **settings))
    return dict(zip(unique_names(names), domains, strict=True))


def _build_model(args: UniSTTrainingConfig) -> tuple[Any, Facts | None, bool]:
    """The model, the facts of its starting weights, and whether it is exactly that checkpoint.

    Only a prompt network may be new: this is the one place where one is added to trained weights.
    """
    settings = args.model_settings(UniSTConfig)
    if not args.model:
        return UniSTModel(UniSTConfig(**settings)), None, False
    start = starting_pipeline(args, UniSTConfig).model
    model, weights = UniSTModel(UniSTConfig(**start.config.to_dict() | settings)), start.state_dict()
    for name, tensor in model.state_dict().items():
        fits = name in weights and weights[name].shape == tensor.shape
        if not fits and (name in weights or not name.startswith("prompt_network.")):
            raise ValueError(f"With this `model_config`, the tensor {name} of {args.model} does not fit.")
    model.load_state_dict(weights, strict=False)
    model.name_or_path = start.name_or_path
    return model, facts_of(start), all(getattr(start.config, name) == value for name, value in settings.items())


def _run_stage(recipe: str, stage: Stage, given: Any, is_staged: bool) -> None:
    args = stage.args
    checkpoint, domains = starting_checkpoint(args, MODEL_FILES), _load_domains(args, given)
    fingerprint = series_fingerprint({name: [np.ravel(each.grid.values)] for name, each in domains.items()})

    def build() -> tuple[UniSTTrainer, bool]:
        model, facts, unchanged = _build_model(args)
        trainer = UniSTTrainer(model, args, domains, base_facts=facts)
        trainer.continues = bool(args.model) and Path(args.model).parent == Path(args.output_dir).parent and is_staged
        stage.clear(["config.json"] * is_staged)
        return trainer, unchanged

    run_trainer(recipe, args, checkpoint, fingerprint, build)


def run(recipe: str, stages: dict[str, UniSTTrainingConfig], given: Any) -> None:
    first, *others = stages.values()
    if not others and not first.stage:
        return _run_stage(recipe, Stage(first, None, []), given, False)
    for stage in stages_to_run(stages, "config.json"):
        _run_stage(recipe, stage, given, True)
        if stage.result is not None and stage.args.should_save:
            facts = replace(stored_facts(stage.args.output_dir), name=None)
            export(stage.args.output_dir, stage.result, facts=facts, overwrite=True)
