"""A second loss for generated questions: the four features of their series must be readable from inner states.

An answer alone gives one label for hundreds of tokens, and from that a small model stays at chance for long. The probe
is not part of the finished model.
"""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from hf_tsfm.data.questions import CLASSES

_SHAPE = tuple(map(len, CLASSES.values()))
_FIRST_CODE = -1000  # Codes travel among the labels, below any token's.
_DEPTHS = (1 / 2, 3 / 4)


def feature_code(labels: Iterable[str]) -> int | None:
    """The label that stands for a series, given those of its questions. A feature not asked about is absent."""
    given = dict(label.split(": ", 1) for label in labels if ": " in label)
    if not given or any(label not in CLASSES.get(feature, ()) for feature, label in given.items()):
        return None
    classes = [names.index(given.get(feature, names[0])) for feature, names in CLASSES.items()]
    return _FIRST_CODE - int(np.ravel_multi_index(classes, _SHAPE))


class FeatureProbe(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(sum(_SHAPE), width))

    def forward(self, hidden_states: Sequence[Tensor], labels: Tensor) -> Tensor:
        """The loss at each position whose label is a code, summed over the features."""
        coded = self.positions(labels)
        targets = torch.stack(torch.unravel_index(_FIRST_CODE - labels[coded], _SHAPE), 1)
        losses = []
        for depth in _DEPTHS:
            states = hidden_states[round(depth * (len(hidden_states) - 1))][coded].float()
            logits = functional.linear(functional.rms_norm(states, states.shape[-1:]), self.weight).float()
            losses.append(functional.cross_entropy(logits.unflatten(1, (-1, len(_SHAPE))), targets, reduction="none"))
        return torch.stack(losses).mean(0).sum(-1)

    @staticmethod
    def positions(labels: Tensor) -> Tensor:
        return labels <= _FIRST_CODE
