"""Loads a checkpoint as a pipeline."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub.errors import HFValidationError
from huggingface_hub.utils import validate_repo_id
from safetensors import SafetensorError
from transformers import AutoConfig, AutoTokenizer, PreTrainedConfig

from hf_tsfm.hub.adapters import Adapter, read_weights
from hf_tsfm.hub.weights import load_whole
from hf_tsfm.models.configuration_chattime import ChatTimeConfig
from hf_tsfm.models.configuration_unist import UniSTConfig
from hf_tsfm.models.configuration_unitime import UniTimeConfig
from hf_tsfm.models.modeling_chattime import ChatTimeModel
from hf_tsfm.models.modeling_unist import UniSTModel
from hf_tsfm.models.modeling_unitime import UniTimeModel
from hf_tsfm.models.pipeline_chattime import ChatTimePipeline
from hf_tsfm.models.pipeline_unist import UniSTPipeline
from hf_tsfm.models.pipeline_unitime import UniTimePipeline
from hf_tsfm.models.tokenization_chattime import ChatTimeTokenizer

TASK = "time-series-forecasting"
CHECKPOINTS = Path(__file__).parents[1] / "checkpoints"
_CLASSES: dict[str, tuple[Any, Any]] = {
    UniTimeConfig.model_type: (UniTimeModel, UniTimePipeline),
    ChatTimeConfig.model_type: (ChatTimeModel, ChatTimePipeline),
    UniSTConfig.model_type: (UniSTModel, UniSTPipeline),
}
_HUB_OPTIONS = ("revision", "token", "cache_dir", "local_files_only", "force_download", "subfolder")

for _kind, (_model, _) in _CLASSES.items():
    AutoConfig.register(_kind, _model.config_class, exist_ok=True)
    for _auto in set(_model.config_class().auto_map) - {"AutoConfig"}:
        getattr(transformers, _auto).register(_model.config_class, _model, exist_ok=True)
AutoTokenizer.register(ChatTimeConfig, ChatTimeTokenizer, exist_ok=True)


@contextmanager
def quiet() -> Iterator[None]:
    """Without the progress bars of transformers and of pipelines."""
    previous = transformers.logging.set_tqdm_hook(lambda make, args, kwargs: make(*args, **{**kwargs, "disable": True}))
    try:
        yield
    finally:
        transformers.logging.set_tqdm_hook(previous)


def embedded_names() -> list[str]:
    return sorted(path.parent.name for path in CHECKPOINTS.glob("*/config.json"))


def locate(model: str | Path) -> str:
    """The folder or Hub id that a name stands for. An embedded name wins over a folder; `./name` is the folder."""
    if isinstance(model, str) and model in embedded_names():
        return str(CHECKPOINTS / model)
    path = Path(model).expanduser()
    if (path / "config.json").is_file():
        return str(path)
    if (path / "adapter_config.json").is_file():
        raise ValueError(f"{path} holds only adapters, to resume training from. Load the run's output folder instead.")
    try:
        validate_repo_id(str(model))
        if isinstance(model, str) and "/" in model and not path.exists():
            return model
    except HFValidationError:
        pass
    raise ValueError(
        f"There is no model {str(model)!r}. Give {', '.join(embedded_names())}, a folder with a config.json, or a "
        "Hub id."
    )


def shareable_name(source: str | Path) -> str:
    """A Hub id as it is. A folder gives only its last part, since cards and reports get shared."""
    return Path(source).resolve().name if source and Path(source).is_dir() else str(source)


def load_tokenizer(source: str, config: Any, **hub_options: Any) -> Any:
    if config.model_type == UniSTConfig.model_type:
        return None
    if adapter := Adapter.read(source):
        return adapter.load_tokenizer()
    if config.model_type == ChatTimeConfig.model_type:
        if Path(source).is_dir() and not (Path(source, hub_options.get("subfolder", "")) / "tokenizer.json").is_file():
            raise ValueError(f"{source} has no tokenizer. Save the whole pipeline, or use `hf_tsfm.export`.")
        return ChatTimeTokenizer.from_pretrained(source, **hub_options)
    return AutoTokenizer.from_pretrained(source, config=config, trust_remote_code=False, **hub_options)


def _load_adapter(source: str, adapter: Adapter, dtype: Any = None, **options: Any) -> tuple[Any, Any]:
    """The base, which comes from the Hub on first use, with the adapter merged in."""
    hub_options = {name: options.pop(name) for name in _HUB_OPTIONS if name in options}
    hub_options = {name: value for name, value in hub_options.items() if name not in ("revision", "subfolder")}
    if unknown := set(options) - set(ChatTimeConfig.__dataclass_fields__):
        raise ValueError(f"An adapter does not load with `{min(unknown)}`. Export it, and load that folder.")
    config = ChatTimeConfig.from_pretrained(source, **options)
    dtype = config.dtype if dtype in (None, "auto") else getattr(torch, dtype) if isinstance(dtype, str) else dtype
    network, tokenizer = adapter.merge(config, read_weights(source), dtype, **hub_options)
    network.name_or_path = network.config.name_or_path = source
    return network, tokenizer


def pipeline_of(model: Any, tokenizer: Any, device: Any = None) -> Any:
    return _CLASSES[model.config.model_type][1](model=model, tokenizer=tokenizer, task=TASK, device=device)


def for_series(name: str, forecaster: Any) -> Any:
    if hasattr(forecaster, "predict_origins"):
        raise ValueError(f"{name} forecasts grids, not series. Use unitime-mini, or make a grid with rasterize.")
    return forecaster


def load(
    model: str | Path = "unitime-mini", *, device: Any = None, trust_remote_code: bool = False, **options: Any
) -> Any:
    """The pipeline of an embedded checkpoint, a folder or a Hub id.

    Args:
        device: Defaults to a GPU if there is one.
        trust_remote_code: Allow a repository's own code, for a model that this package does not know.
        options: Passed to `from_pretrained`, such as `dtype`, `revision` and `token`.
    """
    source = locate(model)
    if isinstance(dtype := options.get("dtype"), str) and dtype not in (
        "auto",
        "float32",
        "bfloat16",
        "float16",
        "float64",
    ):
        raise ValueError(f"`dtype` is {dtype!r}; choose float32 or bfloat16.")
    try:
        torch.empty(0, device=None if isinstance(device, int) else device)
    except (RuntimeError, AssertionError) as error:
        raise ValueError(f"`device` is {device!r}, which this machine does not have.") from error
    hub_options = {name: options[name] for name in _HUB_OPTIONS if name in options}
    try:
        kind = PreTrainedConfig.get_config_dict(source, **hub_options)[0].get("model_type")
        if kind not in _CLASSES:
            if trust_remote_code:
                return transformers.pipeline(TASK, source, device=device, trust_remote_code=True, **options)
            raise ValueError(
                f"{model} is a {kind!r} model, which hf-tsfm does not have. Its own code needs `trust_remote_code`."
            )
        with quiet():
            if adapter := Adapter.read(source):
                return pipeline_of(*_load_adapter(source, adapter, **options), device)
            network = load_whole(_CLASSES[kind][0], source, **options)
        tokenizer = load_tokenizer(source, network.config, **hub_options)
    except (OSError, SafetensorError, RuntimeError) as error:
        raise ValueError(f"Cannot load the model {str(model)!r}: {error}") from error
    network.revision = options.get("revision")  # Where its card's facts are.
    return pipeline_of(network, tokenizer, device)
