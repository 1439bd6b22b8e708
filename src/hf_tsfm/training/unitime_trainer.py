"""The `Trainer` of UniTime."""

import sys
import warnings
from collections.abc import Mapping
from dataclasses import replace
from operator import itemgetter
from typing import Any

import torch
from datasets import Dataset
from peft import LoraConfig, get_peft_model
from torch import nn
from torch.utils.data import DataLoader
from transformers import IntervalStrategy, Trainer
from transformers.pytorch_utils import Conv1D

from hf_tsfm.data.series import series_column
from hf_tsfm.data.sources import describe_source
from hf_tsfm.hub.exporting import plain_model
from hf_tsfm.hub.facts import Facts, facts_of, weights_fingerprint
from hf_tsfm.hub.loading import shareable_name
from hf_tsfm.models.instructions_unitime import encode_instructions, frequency_instruction
from hf_tsfm.training.domains import Domain, as_domains, training_feeds, validation_feeds
from hf_tsfm.training.optimizers import TrainableRows, muon_for
from hf_tsfm.training.publishing import PublishingTrainer
from hf_tsfm.training.unitime_batches import DomainBatches
from hf_tsfm.training.unitime_config import UniTimeTrainingConfig


def freeze_unused(model: Any, token_ids: list[int] | None) -> None:
    """Apply the config's `tuning`, and train only `token_ids` of the token table (`None` for all of it)."""
    tuning = model.config.tuning
    for name, parameter in model.backbone.named_parameters():
        parameter.requires_grad_(tuning == "full" or (tuning == "norms" and ("ln_" in name or "wpe" in name)))
    if tuning == "full" and token_ids:
        model.backbone.wte = TrainableRows(model.backbone.wte, token_ids)
    elif token_ids is not None:
        model.backbone.wte.requires_grad_(False)


def _held_out(data: Any, config: Any, args: UniTimeTrainingConfig) -> dict[str, Domain]:
    return {name: replace(domain, validation_only=True) for name, domain in as_domains(data, config, args).items()}


def _validation_batches(
    domains: dict[str, Domain], config: Any, args: UniTimeTrainingConfig, tokenizer: Any
) -> dict[str, DomainBatches]:
    feeds = validation_feeds(domains, config, args)
    return {
        name: DomainBatches([(replace(domain, repeat=1), windows)], config, tokenizer)
        for name, (domain, windows) in feeds.items()
    }


class UniTimeTrainer(PublishingTrainer, Trainer):
    """Trains on batches of one domain each, and validates on the end of every domain.

    Args:
        train_dataset: A dataset of series, or datasets or [`Domain`]s by name.
        processing_class: The tokenizer.
        peft_config: Adapters to train in place of the weights. `args.lora_rank` builds the usual one.
        eval_dataset: Other series to validate on, in place of the end of each training series.
    """

    def __init__(
        self,
        model: Any,
        args: UniTimeTrainingConfig,
        train_dataset: Dataset | Mapping[str, Dataset | Domain],
        processing_class: Any,
        peft_config: Any = None,
        eval_dataset: Dataset | Mapping[str, Dataset | Domain] | None = None,
        **kwargs: Any,
    ) -> None:
        if not isinstance(args, UniTimeTrainingConfig):
            raise ValueError("`args` must be a UniTimeTrainingConfig, which takes all that TrainingArguments does.")
        config, mixed = model.config, args.windows == "mixed"
        self.base_facts = facts_of(model)
        self.domains = as_domains(train_dataset, config, args)
        if eval_dataset is None:
            validation = _validation_batches(self.domains, config, args, processing_class)
        else:
            validation = _validation_batches(_held_out(eval_dataset, config, args), config, args, processing_class)
            whole = (sys.maxsize, sys.maxsize)
            self.domains = {name: replace(each, splits=each.splits or whole) for name, each in self.domains.items()}
        feeds = training_feeds(self.domains, config, args)
        if not validation:
            args.eval_strategy = IntervalStrategy.NO
            args.load_best_model_at_end, args.metric_for_best_model = False, None
        self._describe_domains(model, args)
        if peft_config is None and args.lora_rank:
            names = [name for name, layer in model.named_modules() if isinstance(layer, nn.Linear | Conv1D)]
            peft_config = LoraConfig(r=args.lora_rank, lora_alpha=2 * args.lora_rank, target_modules=names)
        if peft_config is None:
            freeze_unused(model, None if mixed else self._token_ids(config, processing_class))
        else:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "fan_in_fan_out")  # PEFT sets it right for each kind of layer.
                model = get_peft_model(model, replace(peft_config, task_type=None))
            model.push_to_hub = model.get_base_model().push_to_hub  # PEFT's own would upload bare adapters, in public.
        self.hold_back_upload(args)
        if args.ddp_find_unused_parameters is None:
            args.ddp_find_unused_parameters = True  # A short history skips the layers for pooled steps.
        super().__init__(
            model,
            args,
            data_collator=itemgetter(0),
            train_dataset=DomainBatches(feeds, config, processing_class, args.window_seed, reword=mixed),
            eval_dataset=validation or None,
            processing_class=processing_class,
            **kwargs,
        )

    def _describe_domains(self, model: Any, args: UniTimeTrainingConfig) -> None:
        """Tell the config what the pipeline must know to use the model as it was trained."""
        config, trained = model.config, {name: each for name, each in self.domains.items() if not each.validation_only}
        if args.windows != "mixed":
            names = ("instruction", "context_length", "patch_stride")
            config.domains = {
                name: {key: getattr(domain, key) for key in names if getattr(domain, key) is not None}
                for name, domain in trained.items()
            }
        longest = max(domain.prediction_length or 0 for domain in trained.values())
        if model.name_or_path:
            longest = max(longest, config.trained_prediction_length or config.prediction_length)
        config.trained_prediction_length = longest if longest < config.prediction_length else None

    def _token_ids(self, config: Any, tokenizer: Any) -> list[int]:
        texts = {domain.instruction for domain in self.domains.values()}
        if config.frequency_instruction:
            freqs = {freq for domain in self.domains.values() for freq in series_column(domain.dataset, "freq")}
            texts |= set(map(frequency_instruction, freqs))
        encoded = encode_instructions(tokenizer, list(texts))
        return encoded["input_ids"][encoded["attention_mask"]].tolist() if config.use_instruction else []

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
            self.optimizer: Any = muon_for(self.model, "backbone.h.", self.args)
        return super().create_optimizer(model)

    def floating_point_ops(self, inputs: dict[str, Any]) -> int:
        return 0  # The Trainer's estimate is for text models, and walks all parameters at every step.

    @torch.no_grad()
    def evaluate(
        self, eval_dataset: Any = None, ignore_keys: Any = None, metric_key_prefix: str = "eval"
    ) -> dict[str, float]:
        """The forecast loss of each domain as `eval_<domain>_loss`, and their mean as `eval_loss`."""
        domains, config = self.eval_dataset, self.model.config
        if eval_dataset is not None:
            domains = _validation_batches(
                _held_out(eval_dataset, config, self.args), config, self.args, self.processing_class
            )
        if not domains:
            raise ValueError("There is nothing to validate on: mark a domain as `validation_only`.")
        self.model.eval()
        sums = torch.zeros(len(domains), 2, device=self.args.device)
        for row, batches in enumerate(domains.values()):
            for index in range(self.args.process_index, len(batches), self.args.world_size):
                inputs = self._prepare_inputs(batches[index])
                with self.accelerator.autocast():
                    loss = self.model(**inputs).forecast_loss
                count = (~inputs["future_values"].isnan()).any(1).sum()
                sums[row] += torch.stack([loss * count, count])
                self.control: Any = self.callback_handler.on_prediction_step(self.args, self.state, self.control)
        totals, counts = self.accelerator.reduce(sums, "sum").T
        losses = totals / counts  # NaN for a domain whose histories are all constant.
        metrics = {
            f"{metric_key_prefix}_{name}_loss": loss for name, loss in zip(domains, losses.tolist(), strict=True)
        }
        metrics[f"{metric_key_prefix}_loss"] = losses[counts > 0].mean().item()
        self.log(dict(metrics))
        self.control = self.callback_handler.on_evaluate(self.args, self.state, self.control, metrics)
        return metrics

    def final_model(self) -> Any:
        """The trained model as a plain `UniTimeModel`, with adapters and trained token rows merged into a copy."""
        return plain_model(self.model).eval()

    def card_facts(self, model: Any) -> Facts:
        """What the card of `model`, the result of this run, says about it."""
        args, base = self.args, self.base_facts
        source = self.model.name_or_path or args.backbone
        name = base.name or (source and shareable_name(source))
        how = (
            "trained from scratch"
            if not name
            else f"fine-tuned from {name}"
            if self.model.name_or_path
            else f"trained around {name}"
        )
        steps = args.describe_steps(self.state.global_step)
        training = {"Training": steps, "Seed": str(args.seed)} | (
            {"Adapters": "merged"} if hasattr(self.model, "peft_config") else {}
        )
        data = [
            each.credit or describe_source(None) | {"name": name}
            for name, each in self.domains.items()
            if not each.validation_only
        ]
        data += [each for each in base.data if each not in data]
        return Facts(
            weights_fingerprint(model),
            origin=f"It was {how}.",
            license=base.license,
            base_model=name,
            data=data,
            training=training,
        )
