"""ChatTime's loss. With the default arguments it is cross-entropy under the constraint that decoding applies."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from hf_tsfm.models.binning_chattime import BINS

_KIND_EVERY = 16  # Values between those that also teach that a value, and no text, comes there.
_SMOOTH_STEP = 10  # Where rows and targets are both smooth, one bin in this many stands for its neighbours.


def _value_loss(logits: Tensor, bins: Tensor, step: int, args: Any) -> Tensor:
    scores, grid = logits.log_softmax(-1), torch.arange(step // 2, BINS, step, device=bins.device)
    if args.label_spread:
        targets = ((grid - bins[:, None]) / args.label_spread).square().clamp(max=100).mul(-0.5).softmax(-1)
        loss = -(scores * targets).sum()
    else:
        loss = functional.nll_loss(scores, bins, reduction="sum")
    if args.distance_weight:
        misses = scores.exp().cumsum(-1) - (grid >= bins[:, None]).float()
        loss = loss + args.distance_weight * 2 * misses.square().mean(-1).sum()
    return loss + len(bins) * math.log(step)


def _run_weights(chosen: Tensor, total: float) -> Tensor:
    """For each chosen position, its share of the `total` of its unbroken run; or 1, if that is 0."""
    runs = (~chosen).flatten().cumsum(0)[chosen.flatten()]
    _, owner, lengths = runs.unique_consecutive(return_inverse=True, return_counts=True)
    return total / lengths[owner] if total else torch.ones_like(owner)


def _token_loss(model: Any, hidden: Tensor, labels: Tensor, args: Any) -> Tensor:
    """The loss of final states against the labels of the next tokens. Text logits are computed for few of them."""
    hidden, labels, rows, head = hidden[:, :-1], labels[:, 1:], model.value_rows, model.lm_head.weight
    first = rows.rows.start
    is_smooth = rows.is_new and rows.basis is not None and args.label_spread >= _SMOOTH_STEP
    step = _SMOOTH_STEP if is_smooth else 1
    is_value = labels >= first
    is_text = (labels >= 0) & ~is_value
    count, states = int(is_text.sum()), torch.cat([hidden[is_text], hidden[is_value]])
    values = rows.logits(states, slice(step // 2, BINS, step))
    if not rows.is_new:
        values = values + functional.linear(states.to(head.dtype), head[first : first + BINS])
    loss = _value_loss(values[count:], labels[is_value] - first, step, args)

    states, values = (torch.cat([each[:count], each[count::_KIND_EVERY]]) for each in (states, values))
    any_value = values.logsumexp(-1, keepdim=True) + math.log(step)
    logits = torch.cat([functional.linear(states.to(head.dtype), head[:first]).float(), any_value], -1)
    targets = functional.pad(labels[is_text], (0, len(states) - count), value=first)
    weights = functional.pad(_run_weights(is_text, args.answer_weight), (0, len(states) - count), value=1)
    return loss + (functional.cross_entropy(logits, targets, reduction="none") * weights).sum()


def summed_loss(model: Any, hidden_states: Sequence[Tensor], labels: Tensor, args: Any) -> Tensor:
    loss = _token_loss(model, hidden_states[-1], labels, args)
    if args.feature_weight:
        weights = _run_weights(model.probe.positions(labels), args.feature_weight)
        loss = loss + (model.probe(hidden_states, labels) * weights).sum()
    return loss
