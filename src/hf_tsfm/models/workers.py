"""Runs the batches of a call, with a progress bar if they take long."""

import sys
from collections.abc import Callable, Iterator, Sequence, Sized
from typing import Any, TypeVar

from transformers.utils.logging import tqdm

_PATIENCE = 5  # Seconds before a bar shows.
Batch = TypeVar("Batch", bound=Sized)


class Workers:
    """One process. Under `accelerate launch`, a command makes a subclass `current`, which shares the batches out."""

    current: "Workers"
    count = 1

    def batch_size(self, items: int, most: int) -> int:
        """Small enough that every process gets a batch."""
        return max(1, min(most, -(-items // self.count)))

    def ranges(self, items: int, most: int) -> list[range]:
        size = self.batch_size(items, most)
        return [range(first, min(items, first + size)) for first in range(0, items, size)]

    def map(self, work: Callable[[Batch], Any], batches: Sequence[Batch], unit: str) -> Iterator[tuple[Batch, Any]]:
        """Each batch with its result, in order."""
        settings = {"delay": _PATIENCE, "mininterval": 0.2 if sys.stderr and sys.stderr.isatty() else _PATIENCE}
        with tqdm(total=sum(map(len, batches)), unit=f" {unit}", leave=False, **settings) as bar:
            for batch in batches:
                yield batch, work(batch)
                bar.update(len(batch))


Workers.current = Workers()
