"""The processes of `accelerate launch`, for commands that share out forecasts."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from accelerate import PartialState
from accelerate.utils import gather_object

from hf_tsfm.hub.loading import quiet
from hf_tsfm.models.workers import Batch, Workers


class _Launched(Workers):
    def __init__(self, state: PartialState) -> None:
        self.count, self.index = state.num_processes, state.process_index

    def map(self, work: Callable[[Batch], Any], batches: Sequence[Batch], unit: str) -> Iterator[tuple[Batch, Any]]:
        """Every process gets all results, or the same error."""
        Workers.current = Workers()  # Calls within a batch are that process's alone.
        try:
            with quiet() if self.index else nullcontext():
                own: Any = list(super().map(work, batches[self.index :: self.count], unit))
        except ValueError as error:
            own = error
        finally:
            Workers.current = self
        shares = gather_object([own])
        for share in shares:
            if isinstance(share, ValueError):
                raise share
        return (shares[place % self.count][place // self.count] for place in range(len(batches)))


@contextmanager
def sharing_batches() -> Iterator[str]:
    """Within this, pipelines split their batches between the processes. It gives this process's device."""
    state = PartialState(cpu=not torch.accelerator.is_available())
    Workers.current = _Launched(state)
    try:
        yield str(state.device)
    finally:
        Workers.current = Workers()
        state.destroy_process_group()
