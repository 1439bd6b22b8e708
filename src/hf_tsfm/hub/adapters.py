"""A ChatTime model stored as what it adds to a Llama: LoRA matrices, and the rows of the value words."""

import copy
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor
from transformers import BitsAndBytesConfig, LlamaConfig, PreTrainedConfig
from transformers.utils import cached_file

from hf_tsfm.extras import require
from hf_tsfm.files import write_json
from hf_tsfm.hub.weights import load_whole
from hf_tsfm.models.binning_chattime import CENTERS, WORDS
from hf_tsfm.models.configuration_chattime import ChatTimeConfig
from hf_tsfm.models.modeling_chattime import ChatTimeModel
from hf_tsfm.models.tokenization_chattime import ChatTimeTokenizer

SETTINGS_FILE, WEIGHTS_FILE = "adapter.json", "adapter.safetensors"
ADAPTER_FILES = ("config.json", SETTINGS_FILE, WEIGHTS_FILE)


def value_basis(size: int) -> Tensor:
    """`(10001, size + 1)`: cosines of the value, the faster ones weaker, and a last column for `###Nan###`.

    It is rounded to float16, so that its product with float16 weights is exact and the same on every machine.
    """
    orders = np.arange(size)
    basis = np.zeros((len(WORDS), size + 1))
    basis[:-1, :-1] = np.cos(np.outer(CENTERS + 1, orders) * np.pi / 2) / np.sqrt(1 + orders / 2)
    basis[-1, [0, -1]] = 1
    return torch.from_numpy(basis.astype(np.float16)).float()


def chattime_config(source: str, revision: str | None = None, **settings: Any) -> ChatTimeConfig:
    """The config of a Llama or ChatTime checkpoint as a ChatTime one."""
    stored = PreTrainedConfig.get_config_dict(source, revision=revision)[0]
    if stored.get("model_type") not in (LlamaConfig.model_type, ChatTimeConfig.model_type):
        raise ValueError(f"{source} is a {stored.get('model_type')!r} model. ChatTime needs a Llama.")
    stored = {name: value for name, value in stored.items() if name not in ("model_type", "architectures")}
    return ChatTimeConfig.from_dict(stored | settings)


@dataclass
class Adapter:
    """
    Args:
        base: The Hub id or folder of the Llama, or of a whole ChatTime model.
        four_bit: The adapter was trained on the base's NF4 weights, and fits only those.
        value_basis: The value rows are sums of this many cosines of the value; with 0, each row is free.
    """

    base: str
    revision: str | None = None
    four_bit: bool = False
    rank: int = 8
    alpha: float = 16
    value_basis: int = 0

    @classmethod
    def read(cls, folder: str | Path) -> "Adapter | None":
        path = Path(folder) / SETTINGS_FILE
        return cls(**json.loads(path.read_bytes())) if path.is_file() else None

    def save(self, folder: Path, config: Any, weights: dict[str, Tensor]) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        save_file({name: tensor.detach().cpu().contiguous() for name, tensor in weights.items()}, folder / WEIGHTS_FILE)
        config.to_json_file(folder / "config.json")
        write_json(folder / SETTINGS_FILE, asdict(self))

    def load_tokenizer(self, **hub_options: Any) -> Any:
        """Without a network, transformers would retry each optional file for minutes, and then blame a package."""
        options = {"revision": self.revision, **hub_options}
        try:
            folder = Path(cached_file(self.base, "config.json", **options)).parent
        except OSError as error:
            raise ValueError(f"Cannot get the base model {self.base}: {error}") from error
        is_here = all((folder / name).exists() for name in ("tokenizer.json", "tokenizer_config.json"))
        return ChatTimeTokenizer.from_pretrained(folder if is_here else self.base, **({} if is_here else options))

    def load_base(self, config: Any, dtype: Any, device: Any = "cpu", **hub_options: Any) -> tuple[Any, Any]:
        """The base under `config`, and its tokenizer. Value rows that the base lacks are zero."""
        tokenizer, config = self.load_tokenizer(**hub_options), copy.deepcopy(config)
        config.vocab_size = PreTrainedConfig.get_config_dict(self.base, revision=self.revision, **hub_options)[0][
            "vocab_size"
        ]
        options = {"revision": self.revision, "config": config, "dtype": dtype, **hub_options}
        if self.four_bit:
            require("bitsandbytes", "train")
            options["device_map"] = {"": device}
            options["quantization_config"] = BitsAndBytesConfig(
                load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=dtype
            )
        model = load_whole(ChatTimeModel, self.base, **options)
        for module in model.modules():
            if hasattr(module, "support_avx512bf16_for_cpu"):
                module.support_avx512bf16_for_cpu = False  # One evaluation would repack the weights, and spoil them.
        if config.vocab_size <= tokenizer.nan_id:
            _add_rows(model, tokenizer.first_value_id, tokenizer.nan_id + 1)
        return model, tokenizer

    def merge(self, config: Any, weights: dict[str, Tensor], dtype: Any, **hub_options: Any) -> tuple[Any, Any]:
        """A plain model with the adapter's `weights` added in, and its tokenizer."""
        model, tokenizer = self.load_base(config, dtype, **hub_options)
        if self.four_bit:
            model = model.dequantize(dtype)
        with torch.no_grad():
            for name in (name for name, _ in model.named_modules() if name.endswith("_proj")):
                if lacking := {f"{name}.lora_A", f"{name}.lora_B"} - set(weights):
                    raise ValueError(f"The adapter lacks the tensor {min(lacking)}.")
                down, up = (weights[f"{name}.{part}"].cpu().double() for part in ("lora_A", "lora_B"))
                model.get_submodule(name).weight += (up @ down).mul_(self.alpha / self.rank).float()
            basis = value_basis(self.value_basis).double() if self.value_basis else None
            for name, layer in (("inputs", model.get_input_embeddings()), ("outputs", model.lm_head)):
                if (rows := weights.get(f"value_rows.{name}")) is not None:
                    rows = rows.cpu() if basis is None else basis @ rows.cpu().double()
                    layer.weight[tokenizer.first_value_id : tokenizer.nan_id + 1] += rows.float()
        return model.eval(), tokenizer


def _add_rows(model: Any, first: int, end: int) -> None:
    """As `resize_token_embeddings`, without drawing random rows that would only be replaced."""
    table, head = model.get_input_embeddings(), model.lm_head
    for layer in [table] if head.weight is table.weight else [table, head]:
        layer.weight.data = torch.nn.functional.pad(layer.weight.data[:first], (0, 0, 0, end - first))
    table.num_embeddings = head.out_features = model.config.vocab_size = model.vocab_size = end


def read_weights(folder: str | Path) -> dict[str, Tensor]:
    return load_file(Path(folder) / WEIGHTS_FILE)
