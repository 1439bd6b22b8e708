"""Recipes: YAML files of training arguments, which the command line overrides."""

import argparse
import json
from collections.abc import Sequence
from dataclasses import fields
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn

import torch
import yaml
from transformers import HfArgumentParser

from hf_tsfm.extras import require
from hf_tsfm.models.fast_ops import has_native_bfloat16

RECIPES = Path(__file__).parent / "recipes"
_CONFIGS = {"unitime": "UniTimeTrainingConfig", "chattime": "ChatTimeTrainingConfig", "unist": "UniSTTrainingConfig"}


class _Parser(HfArgumentParser):
    def add_argument(self, *names: str, **settings: Any) -> Any:
        if settings.get("nargs") == "+":
            settings["action"] = "extend"  # A repeated option adds to its list instead of replacing it.
        return super().add_argument(*names, **settings)

    def error(self, message: str) -> NoReturn:
        raise ValueError(f"Bad training argument: {message}.")


def read_recipe(recipe: str | Path) -> dict[str, Any]:
    """The settings of a built-in recipe or a YAML file, on top of those of the built-in recipe that it `extends`."""
    built_in = {path.stem: path for path in sorted(RECIPES.glob("*.yaml"))}
    path = built_in.get(str(recipe), Path(recipe))
    if not path.is_file():
        raise ValueError(f"There is no recipe {str(recipe)!r}. Give a YAML file or one of {', '.join(built_in)}.")
    try:
        settings = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError as error:
        raise ValueError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(settings, dict):
        raise ValueError(f"{path} must hold training arguments, one `name: value` a line.")
    if (parent := settings.pop("extends", None)) not in (None, *built_in):
        raise ValueError(f"{path} extends {parent!r}, which is not one of {', '.join(built_in)}.")
    return settings if parent is None else read_recipe(parent) | settings


def architecture_of(recipe: str | Path) -> str:
    architecture = read_recipe(recipe).get("architecture", "unitime")
    if architecture not in _CONFIGS:
        raise ValueError(f"The recipe's `architecture` is {architecture!r}; choose {' or '.join(_CONFIGS)}.")
    return architecture


def _config_class(recipe: str | Path) -> Any:
    if (architecture := architecture_of(recipe)) == "chattime":
        require("trl", "train")
    return getattr(import_module(f"hf_tsfm.training.{architecture}_config"), _CONFIGS[architecture])


def parse_arguments(recipe: str | Path, words: Sequence[str]) -> dict[str, Any]:
    """The training arguments that command-line words set, such as `--max-steps 10 --data a.csv --data b.csv`."""
    parser = _Parser(_config_class(recipe), prog="hf-tsfm train RECIPE", allow_abbrev=False, usage="%(prog)s [options]")
    for action in parser._actions:
        action.default = argparse.SUPPRESS
    return vars(parser.parse_args(words))


def _with_overrides(settings: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    """An override also moves those settings of the recipe that would otherwise contradict it."""
    merged = settings | overrides
    if isinstance(extra := overrides.get("model_config"), str) and extra.startswith("{"):
        extra = json.loads(extra)
    if isinstance(extra, dict):
        base = settings.get("model_config") or {}
        backbone = {**base.get("backbone_config", {}), **extra.get("backbone_config", {})}
        merged["model_config"] = {**base, **extra, **({"backbone_config": backbone} if backbone else {})}
    for given, rival in [("model", "backbone"), ("backbone", "model"), ("num_train_epochs", "max_steps")]:
        if overrides.get(given) and rival not in overrides:
            merged.pop(rival, None)
    if settings.get("load_best_model_at_end") and "load_best_model_at_end" not in overrides:
        if "no" in (merged.get("eval_strategy"), merged.get("save_strategy")):
            return merged | {"load_best_model_at_end": False}
        for pair in [("eval_strategy", "save_strategy"), ("eval_steps", "save_steps")]:
            if len(given_values := [overrides[name] for name in pair if name in overrides]) == 1:
                merged |= dict.fromkeys(pair, given_values[0])
    return merged


def build_stages(recipe: str | Path, overrides: dict[str, Any]) -> dict[str, Any]:
    """The arguments of each of a recipe's `stages`: the recipe's, then the stage's own, then `overrides`."""
    shared = {name: value for name, value in read_recipe(recipe).items() if name != "architecture"}
    stages = shared.pop("stages", None) or {"adapter": {}}
    if not isinstance(stages, dict) or not all(isinstance(each, dict) for each in stages.values()):
        raise ValueError("`stages` must map each stage's name to its training arguments.")
    kind, built = _config_class(recipe), dict[str, Any]()
    for name, own in stages.items():
        settings = _with_overrides(shared | own, overrides)
        if built:  # It starts from the stage before, unless it is run alone from a given model.
            settings |= {key: overrides.get(key) if settings.get("stage") else None for key in ("model", "backbone")}
        built[str(name)] = _build(kind, settings)
    return built


def _build(kind: Any, settings: dict[str, Any]) -> Any:
    known = {field.name: field for field in fields(kind) if field.init}
    if unknown := [name for name in settings if name not in known]:
        raise ValueError(f"{unknown[0]!r} is not a training argument. `hf-tsfm train RECIPE --options` lists them.")
    for name, value in settings.items():
        if isinstance(value, str) and isinstance(known[name].default, float):
            settings[name] = float(value)  # YAML reads 1e-4 as text.
        elif isinstance(value, str | Path) and name in ("data", "target", "timestamp_column", "missing"):
            settings[name] = [str(value)]
        elif isinstance(value, Path):
            settings[name] = str(value)
    if settings.get("bf16") == "auto":
        on_gpu = torch.cuda.is_available() and not settings.get("use_cpu")
        native = torch.cuda.is_bf16_supported(including_emulation=False) if on_gpu else has_native_bfloat16()
        settings["bf16"] = native and not settings.get("fp16")
    if not settings.get("output_dir"):
        raise ValueError("Say where to write the model with `output_dir`.")
    return kind(**settings)
