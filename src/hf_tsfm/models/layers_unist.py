"""UniST's tokens, embeddings and transformer blocks."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from .fast_ops import normalize, project

_UNFUSED_TOKENS, _SAFE_TOTAL = 2048, 1e25
_SCORES_AT_ONCE = 2**19  # So many stay in a core's cache.


def _mix(scores: Tensor, values: Tensor) -> Tensor:
    """`scores.softmax(-1) @ values`.

    Finding each row's largest score is most of a softmax's cost, and is needed only where the powers leave their range.
    """
    if not scores.requires_grad:
        totals = (weights := scores.exp()).sum(-1, keepdim=True)
        least, most = totals.aminmax()
        if least.item() > 1 / _SAFE_TOTAL and most.item() < _SAFE_TOTAL:
            return (weights @ values).div_(totals)
    return scores.softmax(-1) @ values


def _attend(query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None) -> Tensor:
    """Over `(batch, heads, tokens, width)`. On a CPU in bfloat16, plain products beat the fused kernel twofold."""
    bias = None if bias is None else bias.to(query.dtype)
    if not (query.is_cpu and query.dtype == torch.bfloat16 and key.shape[2] <= _UNFUSED_TOKENS):
        return functional.scaled_dot_product_attention(query, key, value, bias)
    size, parts = max(1, _SCORES_AT_ONCE // (query.shape[2] * key.shape[2])), []
    inputs = [query * query.shape[-1] ** -0.5, key, value]
    inputs += [] if bias is None else [bias.expand(-1, query.shape[1], -1, -1)]
    for queries, keys, values, *biases in zip(*(each.flatten(0, 1).split(size) for each in inputs), strict=True):
        parts.append(_mix(sum(biases, queries @ keys.mT), values))
    return torch.cat(parts).view(query.shape)


@dataclass(frozen=True)
class Patches:
    """The tokens of a window, ordered by time, row and column. Each holds `length` steps of `size` by `size` cells."""

    times: int
    rows: int
    columns: int
    length: int
    size: int

    def cut(self, values: Tensor) -> Tensor:
        """`(batch, steps, height, width, ...)` to `(batch, tokens, values of a patch, ...)`."""
        extra = values.shape[4:]
        split = values.reshape(len(values), -1, self.length, self.rows, self.size, self.columns, self.size, *extra)
        return split.permute(0, 1, 3, 5, 2, 4, 6, *range(7, split.ndim)).flatten(4, 6).flatten(1, 3)

    def join(self, patches: Tensor) -> Tensor:
        split = patches.reshape(len(patches), -1, self.rows, self.columns, self.length, self.size, self.size)
        return split.permute(0, 1, 4, 2, 5, 3, 6).flatten(5, 6).flatten(3, 4).flatten(1, 2)

    def positions(self, width: int, device: torch.device) -> Tensor:
        """Sines and cosines of each token's column, row and time, `(tokens, width)`."""

        def encode(count: int, size: int) -> Tensor:
            angles = torch.arange(count, device=device)[:, None] * 10_000 ** (
                -torch.arange(size // 2, device=device) / (size // 2)
            )
            return torch.cat([angles.sin(), angles.cos()], -1)

        columns, rows = encode(self.columns, width // 2)[None], encode(self.rows, width // 2)[:, None]
        places = torch.cat(torch.broadcast_tensors(columns, rows), -1).flatten(0, 1)
        return (encode(self.times, width)[:, None] + places).flatten(0, 1)


class Selection:
    """The chosen tokens of each window, moved to the front. Windows that have fewer are padded with other tokens."""

    def __init__(self, chosen: Tensor) -> None:
        counts, rows = chosen.sum(1, keepdim=True), torch.arange(len(chosen), device=chosen.device)[:, None]
        self.chosen, self.count = chosen, max(1, int(counts.max()))
        self.order = (~chosen).byte().argsort(dim=1, stable=True)[:, : self.count]
        self.sources = (self.order + rows * chosen.shape[1]).flatten()
        self.targets = ((chosen.cumsum(1) - 1).clamp_min(0) + rows * self.count).flatten()
        padding = torch.arange(self.count, device=chosen.device) >= counts.clamp_min(1)
        self.attention_bias = torch.where(padding, -torch.inf, 0.0)[:, None, None] if padding.any() else None

    def take(self, tokens: Tensor) -> Tensor:
        return tokens.flatten(0, 1).index_select(0, self.sources).unflatten(0, (-1, self.count))

    def put(self, taken: Tensor, others: Tensor | float) -> Tensor:
        spread = taken.flatten(0, 1).index_select(0, self.targets).unflatten(0, self.chosen.shape)
        return torch.where(self.chosen[..., None], spread, others)


class Embeddings(nn.Module):
    """Of a patch's values, and of the weekday and time of day of its steps."""

    def __init__(self, width: int, length: int, size: int, slots: int) -> None:
        super().__init__()
        self.values = nn.Linear(length * size**2, width)
        self.weekday, self.slot = nn.Embedding(7, width), nn.Embedding(slots, width)
        self.calendar = nn.Linear(width * length, width)

    def of_calendar(self, calendar: Tensor, slots_per_day: int, times: int) -> Tensor:
        """`(batch, times, width)`."""
        steps = self.weekday(calendar[..., 0]) + self.slot(calendar[..., 1] * self.slot.num_embeddings // slots_per_day)
        return project(self.calendar, steps.unflatten(1, (times, -1)).mT.flatten(2)).float()


class Block(nn.Module):
    """Pre-norm with GELU; or, as PyTorch's own encoder layer, post-norm with ReLU."""

    def __init__(self, width: int, heads: int, inner: int, post_norm: bool = False) -> None:
        super().__init__()
        self.heads, self.post_norm = heads, post_norm
        self.qkv, self.attention_out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.mlp_in, self.mlp_out = nn.Linear(width, inner), nn.Linear(inner, width)
        self.attention_norm, self.mlp_norm = (nn.LayerNorm(width, 1e-5 if post_norm else 1e-6) for _ in range(2))

    def _attention(self, hidden: Tensor, bias: Tensor | None, queries: Selection | None) -> Tensor:
        parts = project(self.qkv, hidden).unflatten(-1, (3, self.heads, -1)).unbind(2)
        query, key, value = (
            each.transpose(1, 2) for each in (queries.take(parts[0]) if queries else parts[0], *parts[1:])
        )
        return project(self.attention_out, _attend(query, key, value, bias).transpose(1, 2).flatten(2))

    def forward(self, hidden: Tensor, bias: Tensor | None = None, queries: Selection | None = None) -> Tensor:
        """With `queries`, only those tokens come out."""
        if self.post_norm:
            hidden = normalize(self.attention_norm, hidden + self._attention(hidden, bias, None))
            return normalize(self.mlp_norm, hidden + project(self.mlp_out, project(self.mlp_in, hidden, "relu")))
        change = self._attention(normalize(self.attention_norm, hidden), bias, queries)
        hidden = (queries.take(hidden) if queries else hidden) + change
        return hidden + project(self.mlp_out, project(self.mlp_in, normalize(self.mlp_norm, hidden), "gelu"))
