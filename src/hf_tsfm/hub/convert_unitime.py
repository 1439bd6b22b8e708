"""Imports a checkpoint saved by the UniTime authors' code."""

import json
from pathlib import Path
from typing import Any

from transformers import AutoTokenizer

from hf_tsfm.data.benchmarks import BENCHMARKS
from hf_tsfm.hub.loading import pipeline_of
from hf_tsfm.hub.state_dicts import StateDict
from hf_tsfm.models.configuration_unitime import UniTimeConfig
from hf_tsfm.models.modeling_unitime import UniTimeModel

GPT2 = "openai-community/gpt2"
_UNUSED = r"backbone\.lm_head\.weight|backbone\.transformer\.h\.\d+\.attn\.(masked_)?bias"
_THEIR_NAMES = {  # From ours.
    r"^backbone\.": "backbone.transformer.",
    r"^patch_embedding\.values": "feature_embedding",
    r"^patch_embedding\.mask\.": "binary_indicator_embedding.",
    r"^patch_embedding\.value_gate": "gate_w1",
    r"^patch_embedding\.mask_gate": "gate_w2",
    r"^patch_embedding\.projection": "feature_projection",
    r"^decoder\.": "dec_transformer.layers.",
    r"\.qkv\.": ".self_attn.in_proj_",
    r"\.attention_out\.": ".self_attn.out_proj.",
    r"\.attention_norm\.": ".norm1.",
    r"\.mlp_norm\.": ".norm2.",
    r"\.mlp_in\.": ".linear1.",
    r"\.mlp_out\.": ".linear2.",
    r"^head\.": "dec_head.linear.",
}


def _read_domains(path: Path) -> dict[str, dict[str, Any]]:
    try:
        sentences = json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path} is not JSON: {error}") from error
    if not isinstance(sentences, dict) or not all(isinstance(text, str) for text in sentences.values()):
        raise ValueError(f"{path} must map each dataset's name to its instruction.")
    illness = {"context_length": BENCHMARKS["Illness"].context_length, "patch_stride": 4}
    return {
        name: {"instruction": text, **(illness if name.lower() == "illness" else {})}
        for name, text in sentences.items()
    }


def _sizes(weights: StateDict, num_heads: int, context_length: int) -> dict[str, Any]:
    shape = weights.shape
    (words, width), (outputs, inputs) = shape("backbone.transformer.wte.weight"), shape("dec_head.linear.weight")
    if not 0 < context_length < outputs:
        raise ValueError(f"`context_length` is {context_length}, but the head has {outputs} outputs in all.")
    backbone = {
        "vocab_size": words,
        "n_embd": width,
        "n_head": num_heads,
        "n_layer": weights.count("backbone.transformer.h"),
    }
    patch = shape("feature_embedding.weight")[1]
    return {
        "backbone_config": {**backbone, "n_positions": shape("backbone.transformer.wpe.weight")[0]},
        "context_length": context_length,
        "prediction_length": outputs - context_length,
        "patch_length": patch,
        "patch_stride": patch,
        "max_tokens": inputs // width,
        "decoder_layers": weights.count("dec_transformer.layers"),
    }


def convert_unitime(
    source: str | Path,
    *,
    num_heads: int = 12,
    decoder_num_heads: int | None = None,
    context_length: int = 96,
    instructions: str | Path | None = None,
    tokenizer: str = GPT2,
) -> Any:
    """The pipeline of an authors' state dict. Sizes come from its tensors, except these, which default to the paper's.

    Args:
        decoder_num_heads: Defaults to `num_heads`.
        context_length: How many of the head's outputs are the backcast.
        instructions: The authors' JSON map from dataset name to sentence.
        tokenizer: A folder or Hub id with GPT-2's tokenizer.
    """
    weights = StateDict(source, _UNUSED)
    domains = None if instructions is None else _read_domains(Path(instructions))
    config = UniTimeConfig(
        **_sizes(weights, num_heads, context_length), decoder_heads=decoder_num_heads, domains=domains
    )
    model = UniTimeModel(config)
    weights.move_into(
        model, _THEIR_NAMES, lambda name: weights.take(name).flatten() if name == "pad_token" else weights.take(name)
    )
    try:
        words = AutoTokenizer.from_pretrained(tokenizer, trust_remote_code=False)
    except OSError as error:
        raise ValueError(
            f"Cannot load the tokenizer {tokenizer}. Offline, name a folder with it in `tokenizer`."
        ) from error
    return pipeline_of(model.eval(), words, "cpu")
