"""Runs a Llama on several continuations of each prompt, which share the prompt's keys and values."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from .fast_ops import project


def _rotate(heads: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    return torch.addcmul(heads * cos, heads.roll(heads.shape[-1] // 2, -1), sin)


def _rms_norm(norm: Any, hidden: Tensor) -> Tensor:
    return functional.rms_norm(hidden, hidden.shape[-1:], norm.weight.to(hidden.dtype), norm.variance_epsilon)


class Branches:
    """Reads each prompt once, then extends it along `branches` continuations of up to `room` tokens.

    Attributes:
        last: The final state of each prompt's last token, `(prompts, hidden)`.
    """

    def __init__(self, model: Any, prompts: Sequence[Sequence[int]], branches: int = 1, room: int = 0) -> None:
        config, device = model.config, model.device
        self.model, self.network, self.done = model, model.model, 0
        self.lengths = torch.tensor([len(ids) for ids in prompts], device=device)
        longest, layers = int(self.lengths.max()), len(self.network.layers)
        shape = (layers, 2, len(prompts), config.num_key_value_heads)
        self.shared = torch.zeros(*shape, longest, config.head_dim, dtype=model.dtype, device=device)
        self.own = torch.empty(*shape, branches, room, config.head_dim, dtype=model.dtype, device=device)
        beyond = torch.arange(longest, device=device) >= self.lengths[:, None]
        self.padding = beyond[:, None, None] if beyond.any() else None
        self.last = torch.stack([self._read(row, ids) for row, ids in enumerate(prompts)])

    def _read(self, row: int, ids: Sequence[int]) -> Tensor:
        def attend(layer: int, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
            query, key, value = (each[0].transpose(1, 2) for each in (query, key, value))
            self.shared[layer, :, row, :, : len(ids)] = torch.cat([key, value])
            mixed = functional.scaled_dot_product_attention(query, key, value, is_causal=True, enable_gqa=True)
            return mixed.transpose(1, 2)[None]

        tokens = self.lengths.new_tensor(ids)
        return self._run(tokens[None, None], torch.arange(len(ids), device=tokens.device)[None], attend)[0, 0, -1]

    def extend(self, tokens: Tensor) -> Tensor:
        """Append `(prompts, branches, steps)` tokens, and return their final states."""
        positions = self.lengths[:, None] + self.done + torch.arange(tokens.shape[-1], device=tokens.device)
        hidden = self._run(tokens, positions, self._attend)
        self.done += tokens.shape[-1]
        return hidden

    def _attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        prompts, branches, steps, _, width = query.shape
        groups, end = key.shape[3], self.done + steps
        own_keys, own_values = self.own[layer, ..., :end, :]
        own_keys[..., self.done :, :], own_values[..., self.done :, :] = (
            each.permute(0, 3, 1, 2, 4) for each in (key, value)
        )
        shared_keys, shared_values = self.shared[layer]
        # (prompts, groups, branches, steps * heads of a group, width)
        query = (query * width**-0.5).unflatten(3, (groups, -1)).permute(0, 3, 1, 2, 4, 5).flatten(3, 4).contiguous()
        on_prompt, on_own = query.flatten(2, 3) @ shared_keys.mT, query @ own_keys.mT
        if self.padding is not None:
            on_prompt.masked_fill_(self.padding, -torch.inf)
        if steps > 1:
            later = torch.ones(steps, end, dtype=torch.bool, device=query.device).triu(self.done + 1)
            on_own.unflatten(3, (steps, -1)).masked_fill_(later[:, None], -torch.inf)
        weights = torch.cat([on_prompt, on_own.flatten(2, 3)], -1).softmax(-1)
        mixed = (weights[..., :-end] @ shared_values).view_as(query)
        mixed += weights[..., -end:].unflatten(2, (branches, -1)) @ own_values
        return mixed.view(prompts, groups, branches, steps, -1, width).permute(0, 2, 3, 1, 4, 5).flatten(3, 4)

    def _run(self, tokens: Tensor, positions: Tensor, attend: Any) -> Tensor:
        """The blocks of `LlamaModel`, with the residual stream in float32 or better."""
        hidden = self.network.embed_tokens(tokens)
        cos, sin = (each[:, None, :, None] for each in self.network.rotary_emb(hidden, positions))
        sin = torch.cat([-sin[..., : sin.shape[-1] // 2], sin[..., sin.shape[-1] // 2 :]], -1)
        hidden = hidden.to(torch.promote_types(hidden.dtype, torch.float32))
        for index, block in enumerate(self.network.layers):
            attention, mlp = block.self_attn, block.mlp
            normed = _rms_norm(block.input_layernorm, hidden).to(cos.dtype)
            query, key, value = (
                project(layer, normed).unflatten(-1, (-1, attention.head_dim))
                for layer in (attention.q_proj, attention.k_proj, attention.v_proj)
            )
            mixed = attend(index, _rotate(query, cos, sin), _rotate(key, cos, sin), value)
            hidden += project(attention.o_proj, mixed.flatten(-2))
            normed = _rms_norm(block.post_attention_layernorm, hidden).to(cos.dtype)
            gate = project(mlp.gate_proj, normed, self.model.config.hidden_act)
            hidden += project(mlp.down_proj, gate.mul_(project(mlp.up_proj, normed)))
        return _rms_norm(self.network.norm, hidden)

    def logits(self, hidden: Tensor, rows: slice) -> Tensor:
        """The logits of a range of the vocabulary, which alone are computed."""
        return project(self.model.lm_head, hidden, rows=rows).float()
