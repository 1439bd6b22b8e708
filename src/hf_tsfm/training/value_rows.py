"""The trainable part of the value words' embeddings and head."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from hf_tsfm.hub.adapters import value_basis
from hf_tsfm.models.binning_chattime import WORDS


class ValueRows(nn.Module):
    """Adds to the value rows of a model's frozen tables, through hooks. A tied head shares the input rows."""

    basis: Tensor | None

    def __init__(self, model: Any, tokenizer: Any, basis_size: int) -> None:
        super().__init__()
        table, head = model.get_input_embeddings(), model.lm_head
        self.rows = slice(tokenizer.first_value_id, tokenizer.nan_id + 1)
        self.register_buffer("basis", value_basis(basis_size).to(model.device) if basis_size else None, False)
        self.is_new = not table.weight[self.rows].any()
        digits = tokenizer.convert_tokens_to_ids(list("0123456789"))
        self.inputs = nn.Parameter(self._start(table.weight, digits))
        self.outputs = None if head.weight is table.weight else nn.Parameter(self._start(head.weight, digits))
        table.register_forward_hook(self._add_embeddings)
        head.register_forward_hook(self._add_logits)

    @torch.no_grad()
    def _start(self, table: Tensor, digits: list[int]) -> Tensor:
        """New words lie around the digits, and differ from one another as random words of the vocabulary do."""
        count = len(WORDS) if self.basis is None else self.basis.shape[1]
        if not self.is_new:
            return table.new_zeros(count, table.shape[1], dtype=torch.float32)
        words = table[torch.randint(self.rows.start, (count,))].float()
        rows, center = words - words.mean(0), table[digits].float().mean(0)
        if self.basis is None:
            return center + rows
        rows[1:-1] /= self.basis[:-1, 1:].square().sum(1).mean().sqrt()
        rows[0] = center
        return rows

    def _add_embeddings(self, _: Any, inputs: tuple[Tensor], embeddings: Tensor) -> Tensor:
        bins = inputs[0] - self.rows.start
        is_value, bins = (bins >= 0) & (bins < len(WORDS)), bins.clamp(0, len(WORDS) - 1)
        with torch.autocast(bins.device.type, enabled=False):
            rows = self.inputs.float()
            added = functional.embedding(bins, rows) if self.basis is None else self.basis[bins] @ rows
        return embeddings + added * is_value[..., None]

    def _add_logits(self, _: Any, inputs: tuple[Tensor], logits: Tensor) -> Tensor:
        return logits + functional.pad(self.logits(inputs[0]), (self.rows.start, logits.shape[-1] - self.rows.stop))

    def logits(self, hidden: Tensor, bins: slice = slice(None)) -> Tensor:
        """What this adds to the logits of `bins`, in float32: neighbouring bins differ by too little for less."""
        with torch.autocast(hidden.device.type, enabled=False):
            logits = functional.linear(hidden.float(), (self.inputs if self.outputs is None else self.outputs).float())
            return logits[..., bins] if self.basis is None else functional.linear(logits, self.basis[bins])
