"""Tensor operations that pick the faster of PyTorch's own kernels on a CPU, and the usual one elsewhere."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers.activations import ACT2FN
from transformers.pytorch_utils import Conv1D

_HAS_ONEDNN = (
    torch.backends.mkldnn.is_available()
    and torch.backends.cpu.get_cpu_capability().startswith("AVX")
    and hasattr(torch.ops.mkldnn, "_linear_pointwise")
)
# The activations that oneDNN fuses into a product, as (operation, algorithm).
_FUSED = {None: ("none", ""), "relu": ("relu", ""), "gelu": ("gelu", "none"), "gelu_new": ("gelu", "tanh")}
_FUSED["silu"] = ("swish", "")
_ACTIVATIONS: dict[str, Any] = {"relu": functional.relu, "gelu_new": partial(functional.gelu, approximate="tanh")}


def has_native_bfloat16() -> bool:
    """Whether this CPU multiplies bfloat16 in hardware. Emulated, it is slower than float32."""
    return torch.cpu._is_avx512_bf16_supported()


def project(layer: Any, inputs: Tensor, activation: str | None = None, rows: slice | None = None) -> Tensor:
    """Apply a linear layer in its own precision, then an activation named as in transformers.

    CPU inference goes through oneDNN, whose float32 product is up to three times as fast as the default one.

    Args:
        rows: The outputs to compute. Defaults to all.
    """
    autocast = torch.is_autocast_enabled(inputs.device.type)
    if layer.weight.is_floating_point() and not autocast:
        inputs = inputs.to(layer.weight.dtype)
    if type(layer) not in (nn.Linear, Conv1D) or layer._forward_hooks or layer.weight.is_meta:
        outputs = layer(inputs)[..., rows or slice(None)]  # An adapter, a hook or offloading needs the real call.
    else:
        weight, bias = layer.weight.t() if type(layer) is Conv1D else layer.weight, layer.bias
        if rows is not None and len(range(len(weight))[rows]) < len(weight):
            weight, bias = weight[rows], None if bias is None else bias[rows]
        if (
            _HAS_ONEDNN
            and activation in _FUSED
            and weight.is_cpu
            and (weight.dtype == torch.float32 or (weight.dtype == torch.bfloat16 and has_native_bfloat16()))
            and not (torch.is_grad_enabled() or autocast or torch.compiler.is_compiling())
        ):
            operation, algorithm = _FUSED[activation]
            return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, operation, [], algorithm)
        outputs = functional.linear(inputs, weight, bias)
    return outputs if activation is None else (_ACTIVATIONS.get(activation) or ACT2FN[activation])(outputs)


def normalize(norm: nn.LayerNorm, hidden: Tensor) -> Tensor:
    """Layer norm in the precision of the residual stream, whatever the precision of its weights."""
    weight, bias = norm.weight.to(hidden.dtype), norm.bias.to(hidden.dtype)
    return functional.layer_norm(hidden, norm.normalized_shape, weight, bias, norm.eps)


def dropout(inputs: Tensor, rate: float) -> Tensor:
    """Dropout. On a CPU it takes four decisions from each 64 random bits, since drawing them is most of its cost."""
    if rate == 0:
        return inputs
    if not inputs.is_cpu:
        return functional.dropout(inputs, rate)
    count = inputs.numel()
    bits = torch.empty(-(-count // 4), dtype=torch.int64).random_(-(2**63), None).view(torch.int16)
    keep = bits[:count].view(inputs.shape).ge_(round(rate * 2**16) - 2**15)
    return inputs * keep.to(inputs.dtype).mul_(1 / (1 - rate))


def attend(query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None, rate: float) -> Tensor:
    """Attention over `(batch, heads, tokens, width)` with an additive mask; returns `(batch * tokens, hidden)`.

    On a CPU, for the few dozen tokens of these models, two batched products beat the fused kernel: tenfold in a
    bfloat16 backward pass.
    """
    if query.is_cpu and query.dtype == torch.bfloat16:
        scores = (query @ key.mT).float() * query.shape[-1] ** -0.5
        weights = (scores if bias is None else scores + bias).softmax(-1)
        mixed = dropout(weights.to(value.dtype), rate) @ value
    else:
        bias = None if bias is None else bias.to(query.dtype)
        mixed = functional.scaled_dot_product_attention(query, key, value, bias, rate)
    return mixed.transpose(1, 2).flatten(2).flatten(0, 1)
