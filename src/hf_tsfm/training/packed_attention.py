"""Causal attention within each example of a packed batch, for training on a CPU."""

from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface

NAME = "hf_tsfm_per_example"


def _per_example(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Any,
    scaling: float,
    dropout: float = 0.0,
    cu_seq_lens_q: Tensor | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    """Plain products: on a CPU the fused kernel's backward pass is slower, and it would also run between examples.

    Rows that are not packed must be padded on the right.
    """
    rows, heads, length, width = query.shape
    sizes = [length] * rows if cu_seq_lens_q is None else [size for size in cu_seq_lens_q.diff().tolist() if size]
    parts = (each.to(value.dtype).transpose(0, 1).flatten(1, 2).split(sizes, 1) for each in (query, key, value))
    later, mixed = value.new_full((max(sizes), max(sizes)), -torch.inf).triu(1), []
    for size, queries, keys, values in zip(sizes, *parts, strict=True):
        bias = later[:size, :size].repeat(heads // len(keys), 1)
        scores = torch.baddbmm(bias, queries.reshape(len(keys), -1, width), keys.mT, alpha=scaling)
        mixed.append((torch.dropout(scores.softmax(-1), dropout, True) @ values).view(heads, size, width))
    return torch.cat(mixed, 1).transpose(0, 1).unflatten(0, (rows, length)), None


AttentionInterface.register(NAME, _per_example)
