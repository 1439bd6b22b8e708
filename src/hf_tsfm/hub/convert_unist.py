"""Imports a checkpoint saved by the UniST authors' code."""

from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from hf_tsfm.hub.loading import pipeline_of
from hf_tsfm.hub.state_dicts import StateDict
from hf_tsfm.models.configuration_unist import PROMPTS, UniSTConfig
from hf_tsfm.models.modeling_unist import UniSTModel

_UNUSED = r"(decoder_)?pos_embed_(spatial|temporal)"
_SPATIAL, _TEMPORAL = "st_prompt.spatial_prompt", "st_prompt.temporal_prompt"
_THEIR_NAMES = {  # From ours.
    r"^embeddings\.0\.": "Embedding.",
    r"^embeddings\.1\.": "Embedding_24.",
    r"^(Embedding\w*)\.values": r"\1.value_embedding.tokenConv",
    r"\.weekday\.": ".temporal_embedding.weekday_embed.",
    r"\.slot\.": ".temporal_embedding.hour_embed.",
    r"\.calendar\.": ".temporal_embedding.timeconv.",
    r"^encoder\.": "blocks.",
    r"^decoder\.": "decoder_blocks.",
    r"^encoder_norm": "norm",
    r"^decoder_embedding": "decoder_embed",
    r"^head\.2": "decoder_pred.4",
    r"^head\.1": "decoder_pred.2",
    r"^head\.0": "decoder_pred.0",
    r"(blocks\.\d+)\.qkv": r"\1.attn.qkv",
    r"(blocks\.\d+)\.attention_out": r"\1.attn.proj",
    r"(blocks\.\d+)\.mlp_in": r"\1.mlp.fc1",
    r"(blocks\.\d+)\.mlp_out": r"\1.mlp.fc2",
    r"^prompt_network\.convolutions": f"{_SPATIAL}.conv",
    r"^prompt_network\.spatial_memory": f"{_SPATIAL}.spatial_memory",
    r"^prompt_network\.spatial_patch": "spatial_patch.conv",
    r"^prompt_network\.temporal_memory": f"{_TEMPORAL}.temporal_memory",
    r"^prompt_network\.([cp])(loseness|eriod)": rf"{_TEMPORAL}.\1_encoder.layers.0",
    r"_memory\.query": "_memory.x_proj",
    r"_memory\.keys\.weight": "_memory.keyMatrix",
    r"_memory\.values\.weight": "_memory.memMatrix",
    r"(layers\.0)\.qkv\.": r"\1.self_attn.in_proj_",
    r"\.attention_out\.": ".self_attn.out_proj.",
    r"\.attention_norm\.": ".norm1.",
    r"\.mlp_norm\.": ".norm2.",
    r"\.mlp_in\.": ".linear1.",
    r"\.mlp_out\.": ".linear2.",
}


def _read(weights: StateDict, name: str) -> Tensor:
    """Our projections are fused, and convolutions whose stride is their size are linear layers."""
    if ".attn.qkv." in name:
        parts = [weights.take(name.replace("qkv", part)) for part in "qkv"]
        if len({part.shape for part in parts}) > 1:
            raise ValueError(f"The three parts of {name} differ in shape.")
        return torch.cat(parts)
    tensor = weights.take(name)
    if name == "spatial_patch.conv.weight":
        return tensor.movedim(1, -1).flatten(1)
    if name.endswith(("tokenConv.weight", "timeconv.weight")):
        return tensor.flatten(1)
    return tensor.flatten() if name == "mask_token" else tensor.mT if name.endswith("memMatrix") else tensor


def _sizes(weights: StateDict) -> dict[str, Any]:
    width, _, length, size, _ = weights.shape("Embedding.value_embedding.tokenConv.weight")
    sizes = {
        "hidden_size": width,
        "patch_length": length,
        "patch_size": size,
        "encoder_layers": weights.count("blocks"),
        "decoder_layers": weights.count("decoder_blocks"),
        "mlp_ratio": weights.shape("blocks.0.mlp.fc1.weight")[0] // width,
        "embedding_slots": [
            weights.shape(f"{name}.temporal_embedding.hour_embed.weight")[0] for name in ("Embedding", "Embedding_24")
        ],
    }
    if not any(name.startswith("st_prompt.") for name in weights.tensors):
        return sizes
    kernels = [weights.shape(f"{_SPATIAL}.conv.{index}.weight") for index in range(weights.count(f"{_SPATIAL}.conv"))]
    return sizes | {
        "prompts": list(PROMPTS),
        "context_length": kernels[0][1],
        "spatial_kernels": [kernel[-1] for kernel in kernels],
        "spatial_memory": weights.shape(f"{_SPATIAL}.spatial_memory.keyMatrix")[0],
        "temporal_memory": weights.shape(f"{_TEMPORAL}.temporal_memory.keyMatrix")[0],
    }


def convert_unist(
    source: str | Path,
    *,
    num_heads: int = 8,
    decoder_num_heads: int = 4,
    context_length: int | None = None,
    prediction_length: int | None = None,
) -> Any:
    """The pipeline of an authors' state dict. Sizes come from its tensors, except these, which default to the paper's.

    Args:
        context_length: Steps of history that it was trained on. A checkpoint with prompts states its own.
        prediction_length: Steps that it was trained to forecast. Defaults to the history's.
    """
    weights = StateDict(source, _UNUSED)
    sizes = _sizes(weights)
    length = sizes.setdefault("context_length", 6 if context_length is None else context_length)
    if context_length not in (None, length):
        raise ValueError(f"`context_length` is {context_length}, but this checkpoint's prompts read {length} steps.")
    config = UniSTConfig(
        **sizes,
        encoder_heads=num_heads,
        decoder_heads=decoder_num_heads,
        prediction_length=length if prediction_length is None else prediction_length,
        flat_encoder_positions=True,
    )
    model = UniSTModel(config)
    weights.move_into(model, _THEIR_NAMES, partial(_read, weights))
    return pipeline_of(model.eval(), None, "cpu")
