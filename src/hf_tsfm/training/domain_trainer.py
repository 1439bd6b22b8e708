"""What the trainers of UniTime and UniST share: batches of one domain each, and the facts for their cards."""

from collections.abc import Mapping
from operator import itemgetter
from typing import Any

import torch
from torch import nn
from torch.utils.data import DataLoader
from transformers import Trainer

from hf_tsfm.hub.exporting import plain_model
from hf_tsfm.hub.facts import Facts, weights_fingerprint
from hf_tsfm.hub.loading import shareable_name
from hf_tsfm.training.batches import DomainBatches
from hf_tsfm.training.optimizers import muon_for
from hf_tsfm.training.publishing import PublishingTrainer
from hf_tsfm.training.validation import ValidatingTrainer


class DomainTrainer(PublishingTrainer, ValidatingTrainer, Trainer):
    """`base_facts` are those of the model as it starts, and `credits` those of the training data."""

    blocks: str  # A pattern for the names of the matrices that Muon updates.

    def __init__(
        self,
        model: Any,
        args: Any,
        batches: DomainBatches,
        validation: Mapping[str, DomainBatches],
        base_facts: Facts,
        credits: list[dict[str, str]],
        **kwargs: Any,
    ) -> None:
        self.base_facts, self.credits = base_facts, credits
        self.prepare_arguments(args, bool(validation))
        if args.ddp_find_unused_parameters is None:
            args.ddp_find_unused_parameters = True  # Short histories, and masks other than the future, skip layers.
        super().__init__(
            model, args, data_collator=itemgetter(0), train_dataset=batches, eval_dataset=validation or None, **kwargs
        )

    def get_train_dataloader(self) -> DataLoader:
        loader = DataLoader(
            self.train_dataset,
            collate_fn=self.data_collator,
            num_workers=self.args.dataloader_num_workers,
            pin_memory=self.args.dataloader_pin_memory,
        )
        return self.accelerator.prepare(loader)

    def create_optimizer(self, model: nn.Module | None = None) -> torch.optim.Optimizer:
        if self.optimizer is None and self.args.muon:
            self.optimizer: Any = muon_for(self.model, self.blocks, self.args)
        return super().create_optimizer(model)

    def final_model(self) -> Any:
        """The trained model in its plain form, with adapters and trained token rows merged into a copy."""
        return plain_model(self.model).eval()

    def card_facts(self, model: Any) -> Facts:
        """What the card of `model`, the result of this run, says about it."""
        args, base = self.args, self.base_facts
        source = self.model.name_or_path or args.backbone
        name = base.name or (source and shareable_name(source))
        how = "fine-tuned from" if self.model.name_or_path else "trained around"
        training = {"Training": args.describe_steps(self.state.global_step), "Seed": str(args.seed)}
        return Facts(
            weights_fingerprint(model),
            origin=f"It was {how} {name}." if name else "It was trained from scratch.",
            license=base.license,
            base_model=name,
            data=[*self.credits, *base.data],
            training=training | ({"Adapters": "merged"} if hasattr(self.model, "peft_config") else {}),
        )
