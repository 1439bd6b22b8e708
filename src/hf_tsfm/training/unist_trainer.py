"""The `Trainer` of UniST."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from datasets import Dataset
from torch import Tensor

from hf_tsfm.data.grid_sources import grid_credit, load_grids
from hf_tsfm.data.grids import Grid
from hf_tsfm.hub.facts import Facts, facts_of
from hf_tsfm.models.columns import listed
from hf_tsfm.models.frames import notices
from hf_tsfm.training.domain_trainer import DomainTrainer
from hf_tsfm.training.unist_batches import GridBatches, GridWindows
from hf_tsfm.training.unist_config import UniSTTrainingConfig


@dataclass
class GridDomain:
    """A grid with its settings. Unless the grid has `splits`, its last fifth is for validation.

    Args:
        batch_size: In place of that of the training arguments.
        batches: Its batches in an epoch. By default an epoch visits each window once.
        validate: If false, it has no validation loss.
        credit: Its `name` and `credit` on the model's card.
    """

    grid: Grid
    batch_size: int | None = None
    batches: int | None = None
    validate: bool = True
    credit: dict[str, str] | None = None

    @property
    def splits(self) -> tuple[int, int]:
        seen = np.flatnonzero(~np.isnan(self.grid.frames).all((1, 2, 3)))
        end = len(self.grid.values)
        return self.grid.splits or (int(seen[len(seen) * 4 // 5]) if len(seen) and self.validate else end, end)


Grids: TypeAlias = Grid | Dataset | Mapping[str, Grid | GridDomain]


def _as_domains(data: Grids) -> dict[str, GridDomain]:
    named = data if isinstance(data, Mapping) else load_grids(data)
    return {name: each if isinstance(each, GridDomain) else GridDomain(each) for name, each in named.items()}


def _with_windows(feeds: dict[str, GridWindows], purpose: str, config: Any) -> dict[str, GridWindows]:
    if short := [name for name, windows in feeds.items() if not windows.count]:
        steps = config.context_length + config.prediction_length
        problem = f"{listed(short)} has too few observed steps to {purpose} on: a window takes {steps}"
        if len(short) == len(feeds):
            raise ValueError(f"{problem}, and the last fifth of a grid is for validation.")
        notices.warning(f"{problem}. It is left out of that.")
    return {name: windows for name, windows in feeds.items() if windows.count}


def _validation(domains: Mapping[str, GridDomain], config: Any, args: Any, whole: bool) -> dict[str, GridBatches]:
    feeds = {}
    for name, domain in domains.items():
        first, end = domain.splits
        feeds[name] = GridWindows(domain.grid, config, 0 if whole else first, end, args.per_device_eval_batch_size)
        feeds[name].count = min(feeds[name].count, args.eval_batches or feeds[name].count)
    return {
        name: GridBatches({name: each}, config, args) for name, each in _with_windows(feeds, "validate", config).items()
    }


class UniSTTrainer(DomainTrainer):
    """Trains on batches of one grid and one mask each, and validates on the end of every grid.

    Args:
        train_dataset: A [`Grid`], a dataset of grids, or grids or [`GridDomain`]s by name.
        eval_dataset: Other grids to validate on, in place of the end of each training grid.
    """

    blocks = r"^(en|de)coder\."
    continues = False  # Whether this is a later stage of one training, not the fine-tuning of another model.

    def __init__(
        self,
        model: Any,
        args: UniSTTrainingConfig,
        train_dataset: Grids,
        eval_dataset: Grids | None = None,
        base_facts: Facts | None = None,
        **kwargs: Any,
    ) -> None:
        if not isinstance(args, UniSTTrainingConfig):
            raise ValueError("`args` must be a UniSTTrainingConfig, which takes all that TrainingArguments does.")
        config, domains = model.config, _as_domains(train_dataset)
        if config.prompts and "temporal" not in (args.masks or []):
            raise ValueError("Prompts train only under the temporal mask. Add it to `masks`.")
        feeds = {
            name: GridWindows(
                each.grid,
                config,
                0,
                each.splits[eval_dataset is not None and not each.grid.splits],
                each.batch_size or args.per_device_train_batch_size,
                each.batches,
                args.train_fraction,
            )
            for name, each in domains.items()
        }
        feeds = _with_windows(feeds, "train", config)
        if args.train_fraction < 1:
            notices.warning(f"Training on {sum(len(each.origins) for each in feeds.values()):,} windows.")
        for name, weight in model.named_parameters():
            weight.requires_grad_(not (args.freeze_blocks and re.match(self.blocks, name) and "norm" not in name))
        held_out = {name: each for name, each in domains.items() if each.validate}
        credits = [domains[name].credit or grid_credit(None) | {"name": name} for name in feeds]
        super().__init__(
            model,
            args,
            GridBatches(feeds, config, args, args.window_seed),
            _validation(
                held_out if eval_dataset is None else _as_domains(eval_dataset), config, args, bool(eval_dataset)
            ),
            base_facts or facts_of(model),
            credits,
            **kwargs,
        )

    def validation_batches(self, data: Grids | None) -> dict[str, GridBatches]:
        return self.eval_dataset if data is None else _validation(_as_domains(data), self.model.config, self.args, True)

    def validation_loss(self, inputs: dict[str, Any]) -> tuple[Tensor, Tensor]:
        loss = self.model(**inputs).loss
        return loss, loss.new_tensor(len(inputs["past_values"]))

    def card_facts(self, model: Any) -> Facts:
        facts, base = super().card_facts(model), self.base_facts
        if self.args.train_fraction < 1:
            facts.training["Training"] += f", on {100 * self.args.train_fraction:g}% of the windows"
        if self.continues:
            facts.origin, facts.base_model = base.origin, base.base_model
            facts.training["Training"] = f"{base.training['Training']}; then {facts.training['Training']}"
        return facts
