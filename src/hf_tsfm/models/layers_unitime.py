"""UniTime's building blocks: the gated patch embedding, the pass through GPT-2, and the light decoder."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint
from transformers import GPT2Model

from .fast_ops import attend, dropout, normalize, project

_BLOCKED = -1e4  # An attention bias that is finite in every precision, so that a fully masked row gives no NaN.


@dataclass
class Instructions:
    """The distinct instructions of a batch, left-aligned, and which of them each series has."""

    ids: Tensor  # (distinct, longest)
    lengths: Tensor  # (distinct,)
    owner: Tensor  # (series,)

    @classmethod
    def of_batch(cls, input_ids: Tensor, attention_mask: Tensor | None, batch: int, channels: int) -> "Instructions":
        if input_ids.ndim != 2 or len(input_ids) not in (1, batch):
            raise ValueError(f"`input_ids` has shape {tuple(input_ids.shape)}; expected (1, I) or ({batch}, I).")
        input_ids = input_ids.long()
        if attention_mask is not None:
            padding = attention_mask == 0
            order = padding.byte().argsort(dim=1, stable=True)
            input_ids = input_ids.masked_fill(padding, -1).gather(1, order)[:, : int((~padding).sum(1).max())]
        if len(input_ids) > 1 and input_ids.shape[1]:
            input_ids, owner = input_ids.unique(dim=0, return_inverse=True)
        else:
            input_ids, owner = input_ids[:1], input_ids.new_zeros(batch)
        return cls(input_ids.clamp_min(0), (input_ids >= 0).sum(1), owner.repeat_interleave(channels))

    def spread(self, tensor: Tensor) -> Tensor:
        """Turn one row per distinct instruction into one row per series."""
        if len(tensor) == 1:
            return tensor.expand(len(self.owner), *tensor.shape[1:])
        return tensor.index_select(0, self.owner)

    def check_fit(self, room: int) -> None:
        longest = self.ids.shape[1]
        if longest > room:
            raise ValueError(
                f"The instruction has {longest} tokens, {longest - room} more than the {room} that fit beside the "
                "series. Shorten it."
            )


class GatedPatchEmbedding(nn.Module):
    """Embeds a patch of values and its mask, and mixes the two through a gate (the paper's equations 1 and 2)."""

    def __init__(self, value_size: int, mask_size: int, hidden_size: int) -> None:
        super().__init__()
        self.values = nn.Linear(value_size, hidden_size)
        self.mask = nn.Linear(mask_size, hidden_size)
        self.value_gate = nn.Linear(hidden_size, hidden_size)
        self.mask_gate = nn.Linear(hidden_size, hidden_size)
        self.projection = nn.Linear(hidden_size, hidden_size)

    def forward(self, values: Tensor, mask: Tensor) -> Tensor:
        values, mask = project(self.values, values), project(self.mask, mask)
        gate = torch.sigmoid(project(self.value_gate, values) + project(self.mask_gate, mask))
        return project(self.projection, torch.lerp(mask, values, gate))


def _split_heads(packed: Tensor, batch: int, tokens: int, heads: int) -> tuple[Tensor, ...]:
    """`(batch * tokens, 3 * hidden)` to query, key and value, each `(batch, heads, tokens, width)`."""
    parts = packed.view(batch, tokens, 3, heads, packed.shape[-1] // (3 * heads)).unbind(2)
    return tuple(part.transpose(1, 2) for part in parts)


def _causal(tokens: int, device: torch.device) -> Tensor:
    return torch.ones(tokens, tokens, dtype=torch.bool, device=device).tril()


def run_backbone(
    gpt2: GPT2Model, instructions: Instructions, tokens: Tensor, positions: Tensor, present: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Run GPT-2 over each series' instruction and `tokens`, computing every distinct instruction once.

    Attention is causal and the instruction comes first, so its states do not depend on the series. Instruction and
    series tokens share each matrix product and part only for attention. The residual stream stays in float32.

    Args:
        tokens: `(series, count, hidden)`.
        positions: Their position ids, broadcastable to `(series, count)`.
        present: `(series, count)`, false for padding that nothing may attend to.

    Returns:
        The final states of the instructions, `(distinct, longest, hidden)`, and of `tokens`.
    """
    config, device = gpt2.config, tokens.device
    (distinct, longest), (series, count, width) = instructions.ids.shape, tokens.shape
    sizes = [distinct * longest, series * count]
    embedding_rate, attention_rate, residual_rate = (
        rate * gpt2.training for rate in (config.embd_pdrop, config.attn_pdrop, config.resid_pdrop)
    )

    places = torch.arange(longest, device=device)
    sees_words = instructions.spread(places < instructions.lengths[:, None])[:, None].expand(-1, count, -1)
    sees_tokens = _causal(count, device).expand(series, -1, -1)
    if present is not None:
        sees_tokens = sees_tokens & present[:, None]
    bias = torch.where(torch.cat([sees_words, sees_tokens], -1), 0.0, _BLOCKED)[:, None]
    word_bias = torch.where(_causal(longest, device), 0.0, _BLOCKED)

    precision = torch.promote_types(tokens.dtype, torch.float32)
    words = gpt2.wte(instructions.ids).to(precision) + gpt2.wpe(places)
    tokens = tokens.to(precision) + gpt2.wpe(positions)
    hidden = dropout(torch.cat([words.flatten(0, 1), tokens.flatten(0, 1)]), embedding_rate)

    def run_block(block: Any, hidden: Tensor) -> Tensor:
        packed_words, packed = project(block.attn.c_attn, normalize(block.ln_1, hidden)).split(sizes)
        query, key, value = _split_heads(packed, series, count, config.n_head)
        mixed = []
        if longest:
            word_query, word_key, word_value = _split_heads(packed_words, distinct, longest, config.n_head)
            mixed.append(attend(word_query, word_key, word_value, word_bias, attention_rate))
            key = torch.cat([instructions.spread(word_key), key], 2)
            value = torch.cat([instructions.spread(word_value), value], 2)
        mixed.append(attend(query, key, value, bias, attention_rate))
        hidden = hidden + dropout(project(block.attn.c_proj, torch.cat(mixed)), residual_rate)
        inner = project(block.mlp.c_fc, normalize(block.ln_2, hidden), config.activation_function)
        return hidden + dropout(project(block.mlp.c_proj, inner), residual_rate)

    for block in gpt2.h:
        if block.gradient_checkpointing and block.training and torch.is_grad_enabled():
            hidden = checkpoint(run_block, block, hidden, use_reentrant=False)
        else:
            hidden = run_block(block, hidden)
    words, tokens = normalize(gpt2.ln_f, hidden).split(sizes)
    return words.view(distinct, longest, width), tokens.view(series, count, width)


class LightDecoderLayer(nn.Module):
    """A pre-norm transformer layer with ReLU in which every token sees every other."""

    def __init__(self, hidden_size: int, heads: int, dropout_rate: float) -> None:
        super().__init__()
        self.heads, self.dropout_rate = heads, dropout_rate
        self.attention_norm = nn.LayerNorm(hidden_size)
        self.qkv = nn.Linear(hidden_size, 3 * hidden_size)
        self.attention_out = nn.Linear(hidden_size, hidden_size)
        self.mlp_norm = nn.LayerNorm(hidden_size)
        self.mlp_in = nn.Linear(hidden_size, 4 * hidden_size)
        self.mlp_out = nn.Linear(4 * hidden_size, hidden_size)

    def forward(self, pool: Tensor, index: Tensor | None = None) -> Tensor:
        """Takes tokens; or distinct ones and an `index` into them, so that inference projects each only once."""
        rate = self.dropout_rate * self.training
        tokens = pool if index is None else functional.embedding(index, pool)
        hidden = tokens.flatten(0, 1)
        if index is None or self.training:
            packed = project(self.qkv, normalize(self.attention_norm, hidden))
        else:
            packed = functional.embedding(index, project(self.qkv, normalize(self.attention_norm, pool)))
        query, key, value = _split_heads(packed, tokens.shape[0], tokens.shape[1], self.heads)
        hidden = hidden + dropout(project(self.attention_out, attend(query, key, value, None, rate)), rate)
        inner = dropout(project(self.mlp_in, normalize(self.mlp_norm, hidden), "relu"), rate)
        return (hidden + dropout(project(self.mlp_out, inner), rate)).view(tokens.shape)
