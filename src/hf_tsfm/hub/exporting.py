"""Writes a complete Hub repository into a folder."""

import copy
import json
from collections.abc import Sequence
from operator import itemgetter
from pathlib import Path
from typing import Any

import torch
from accelerate.utils import extract_model_from_parallel

from hf_tsfm.files import check_folder, filling
from hf_tsfm.hub.adapters import SETTINGS_FILE
from hf_tsfm.hub.cards import MODEL_FIGURE, draw_model_figure, placeholder_id, render_model_card
from hf_tsfm.hub.facts import Facts, facts_of, weights_fingerprint
from hf_tsfm.hub.loading import load, load_tokenizer, pipeline_of, quiet

MODEL_FILES = ("config.json", "model.safetensors", "README.md", "tokenizer.json", "card.json", MODEL_FIGURE)


def as_pipeline(model: Any, tokenizer: Any = None) -> Any:
    """The pipeline of a name, folder, Hub id, model or pipeline. A bare model's tokenizer is in its checkpoint."""
    if isinstance(model, str | Path):
        return load(model, device="cpu")
    if not isinstance(model, torch.nn.Module):
        model, tokenizer = model.model, tokenizer or model.tokenizer
    model = plain_model(model)
    if tokenizer is None and not model.name_or_path and "text" in model.input_modalities:
        raise ValueError(
            "This model was not loaded from a checkpoint, so it has no tokenizer. Pass one as `tokenizer`."
        )
    tokenizer = tokenizer or load_tokenizer(model.name_or_path, model.config)
    return pipeline_of(model, tokenizer, model.device)


def plain_model(model: Any) -> Any:
    """`model`; or, if training has left adapters or other stand-ins in it, a copy with these merged in."""
    model = extract_model_from_parallel(model, keep_torch_compile=False)
    model = model.get_base_model() if hasattr(model, "get_base_model") else model
    if "forward" not in vars(model) and not any(map(_is_stand_in, model.modules())):
        return model
    model = extract_model_from_parallel(copy.deepcopy(model), keep_fp32_wrapper=False)
    while name := next((name for name, layer in model.named_modules() if _is_stand_in(layer)), None):
        layer = model.get_submodule(name)
        if hasattr(layer, "merged_table"):
            model.set_submodule(name, layer.merged_table())
        elif hasattr(layer, "unload_and_optionally_merge_module"):
            model.set_submodule(
                name, layer.unload_and_optionally_merge_module(merge=True, safe_merge=False, adapter_names=None)
            )
        else:
            layer.merge()
            model.set_submodule(name, layer.get_base_layer())
    vars(model).pop("peft_config", None)
    return model.requires_grad_()


def _is_stand_in(layer: Any) -> bool:
    return any(
        hasattr(type(layer), name) for name in ("merged_table", "get_base_layer", "unload_and_optionally_merge_module")
    )


def _compact_weights(model: Any) -> dict[str, torch.Tensor]:
    """The state dict, in float16 if that loses nothing. It still loads in the config's dtype."""
    state = model.state_dict()
    if model.dtype == torch.float32 and all(torch.equal(tensor.half().float(), tensor) for tensor in state.values()):
        return {name: tensor.half() for name, tensor in state.items()}
    return state


def write_repository(pipe: Any, folder: Path, facts: Facts, repo_id: str) -> None:
    training = pipe.model.training
    with quiet():
        pipe.model.save_pretrained(folder, state_dict=_compact_weights(pipe.model))
    if pipe.tokenizer is not None:
        pipe.tokenizer.save_pretrained(folder)
    facts.save(folder)
    draw_model_figure(pipe, folder / MODEL_FIGURE)
    pipe.model.train(training)
    (folder / "README.md").write_text(render_model_card(pipe.model, facts, repo_id), "utf-8")


def describe(pipe: Any, results: Sequence[str | Path] = (), license: str | None = None) -> Facts:
    """The pipeline's stored facts, with scores from files that `hf-tsfm benchmark` wrote. Other models become peers."""
    facts = facts_of(pipe.model)
    facts.license = license or facts.license
    own: list[dict[str, Any]] = []
    others: list[dict[str, Any]] = []
    fingerprints = [facts.weights, weights_fingerprint(pipe.model, torch.bfloat16)] if results else []
    for path in results:
        try:
            for record in json.loads(Path(path).read_bytes()):
                itemgetter("suite", "title", "settings", "scores", "summary", "data_fingerprint")(record)
                (own if record["model"].get("weights") in fingerprints else others).append(record)
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise ValueError(f"{path} is not a file of benchmark results.") from error
    if results and not own:
        raise ValueError(
            "None of the results are for these weights. Run the benchmark on this model, in its own dtype."
        )
    for record in own:
        facts.add_results(record, others, "" if record["model"]["weights"] == facts.weights else ", in bfloat16")
    return facts


def export(
    model: Any,
    folder: str | Path,
    *,
    results: Sequence[str | Path] = (),
    license: str | None = None,
    overwrite: bool = False,
    tokenizer: Any = None,
    facts: Facts | None = None,
) -> Path:
    """Write weights, config, tokenizer, code and card, so that the folder works without this package.

    Args:
        model: An embedded name, a folder, a Hub id, a model or a pipeline.
        results: Files written by `hf-tsfm benchmark`, whose scores go on the card.
        license: A Hub licence identifier, in place of the checkpoint's.
        overwrite: Replace a model or README that is already in `folder`.
    """
    folder = Path(folder).expanduser()
    check_folder(folder, MODEL_FILES, overwrite)
    pipe = as_pipeline(model, tokenizer)
    facts = facts or describe(pipe, results, license)
    facts.name = facts.name or folder.resolve().name
    with filling(folder) as draft:
        write_repository(pipe, draft, facts, placeholder_id(facts.name))
    (folder / SETTINGS_FILE).unlink(missing_ok=True)  # An adapter that was here would load in this model's place.
    return folder
