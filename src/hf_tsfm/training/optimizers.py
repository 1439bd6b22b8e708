"""What the optimiser sees: Muon beside AdamW, and only the used rows of a token table."""

import re
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


class MuonWithAdamW(torch.optim.Optimizer):
    """Muon on `matrices` and AdamW on `others`, behind one learning rate and one state dict."""

    def __init__(
        self, matrices: list[Tensor], others: list[Tensor], lr: float, weight_decay: float, betas: tuple[float, float]
    ) -> None:
        self.parts: list[torch.optim.Optimizer] = [
            torch.optim.Muon(matrices, lr=lr, weight_decay=weight_decay, adjust_lr_fn="match_rms_adamw")
        ]
        if others:
            self.parts.append(torch.optim.AdamW(others, lr=lr, betas=betas, weight_decay=0.0, fused=True))
        super().__init__([part.param_groups[0] for part in self.parts], {})

    def step(self, closure: Any = None) -> Any:
        for part, group in zip(self.parts, self.param_groups, strict=True):
            part.param_groups, part.state = [group], self.state  # Loading a state dict replaces both.
            part.step()


def muon_for(model: nn.Module, blocks: str, args: Any) -> MuonWithAdamW:
    """Muon on the trainable matrices whose names match the pattern `blocks`."""
    trained = [(name, weight) for name, weight in model.named_parameters() if weight.requires_grad]
    matrices: dict[str, Tensor] = {
        name: weight for name, weight in trained if re.search(blocks, name) and weight.ndim == 2
    }
    if not matrices:
        raise ValueError("`muon` updates the backbone's matrices, and these are frozen. Turn it off.")
    others: list[Tensor] = [weight for name, weight in trained if name not in matrices]
    betas = (args.adam_beta1, args.adam_beta2)
    return MuonWithAdamW([*matrices.values()], others, args.learning_rate, args.weight_decay, betas)


class TrainableRows(nn.Embedding):
    """A token table of which only some rows train. It saves and loads as the plain table that it stands in for."""

    def __init__(self, table: nn.Embedding, ids: Iterable[int]) -> None:
        table = table.merged_table() if isinstance(table, TrainableRows) else table
        super().__init__(table.num_embeddings, table.embedding_dim, _weight=table.weight.data, _freeze=True)
        self.ids = sorted(set(ids))
        self.rows = nn.Parameter(self.weight[self.ids].clone())

    def forward(self, input: Tensor) -> Tensor:
        matches = input[..., None] == input.new_tensor(self.ids)
        trained = functional.embedding(matches.int().argmax(-1), self.rows)
        return torch.where(matches.any(-1, keepdim=True), trained, super().forward(input))

    def merged_table(self) -> nn.Embedding:
        self.weight.data[self.ids] = self.rows.data
        return nn.Embedding.from_pretrained(self.weight.data, freeze=False)

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        destination[prefix + "weight"] = self.merged_table().weight.detach()

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any, **kwargs: Any) -> None:
        if prefix + "weight" in state_dict:
            state_dict = {**state_dict, prefix + "rows": state_dict[prefix + "weight"][self.ids]}
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)
