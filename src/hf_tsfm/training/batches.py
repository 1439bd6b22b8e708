"""Batches from several domains, one domain a batch."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch


class DomainBatches(torch.utils.data.Dataset):
    """Each item is a whole batch from one domain. It depends only on its place and epoch, so a run resumes exactly.

    Args:
        counts: Each domain's batches in an epoch, by its name.
        seed: Shuffles the batches anew each epoch. `None` keeps their order.
    """

    def __init__(self, counts: Mapping[str, int], seed: int | None) -> None:
        self.names, self.offsets, self.seed = list(counts), np.cumsum([0, *counts.values()]), seed
        self.set_epoch(0)

    def set_epoch(self, epoch: int) -> None:
        self.epoch, self.order = epoch, np.arange(len(self))
        if self.seed is not None:
            np.random.default_rng([self.seed, epoch]).shuffle(self.order)

    def __len__(self) -> int:
        return int(self.offsets[-1])

    def _locate(self, index: int) -> tuple[int, int]:
        place = int(self.order[index])
        return place, int(np.searchsorted(self.offsets, place, side="right")) - 1

    def __getitem__(self, index: int) -> dict[str, Any]:
        place, domain = self._locate(index)
        rng = np.random.default_rng([self.seed or 0, self.epoch, place, 1])
        return self.inputs(domain, int(place - self.offsets[domain]), rng)

    def __getitems__(self, indices: list[int]) -> list[dict[str, Any]]:
        """What a `DataLoader` calls. Its batches also name their `source`, for errors."""
        return [{**self[index], "source": self.names[self._locate(index)[1]]} for index in indices]

    def inputs(self, domain: int, index: int, rng: np.random.Generator) -> dict[str, Any]:
        """The arguments of the model's `forward` for a domain's batch."""
        raise NotImplementedError
