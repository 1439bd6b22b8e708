"""The `Trainer` of UniTime."""

import copy
import warnings
from collections.abc import Mapping
from operator import itemgetter
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from peft import LoraConfig, get_peft_model
from torch import nn
from torch.utils.data import DataLoader
from transformers import IntervalStrategy, Trainer
from transformers.pytorch_utils import Conv1D

from hf_tsfm.data.series import series_column
from hf_tsfm.hub.loading import quiet
from hf_tsfm.hub.publishing import publish
from hf_tsfm.models.instructions_unitime import encode_instructions, frequency_instruction
from hf_tsfm.training.domains import Domain, training_feeds, validation_feeds, with_lengths
from hf_tsfm.training.optimizers import MuonWithAdamW, TrainableRows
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


class UniTimeTrainer(Trainer):
    """Trains on batches of one domain each, and validates on the end of every domain.

    Args:
        train_dataset: A dataset of series, or datasets or [`Domain`]s by name. Validation data is split off in time.
        processing_class: The tokenizer.
        peft_config: Adapters to train in place of the weights. `args.lora_rank` builds the usual one.
    """

    def __init__(
        self,
        model: Any,
        args: UniTimeTrainingConfig,
        train_dataset: Dataset | Mapping[str, Dataset | Domain],
        processing_class: Any,
        peft_config: Any = None,
        **kwargs: Any,
    ) -> None:
        config, mixed = model.config, args.windows == "mixed"
        named = train_dataset if isinstance(train_dataset, Mapping) else {"data": train_dataset}
        domains = {name: each if isinstance(each, Domain) else Domain(each) for name, each in named.items()}
        self.domains = {name: with_lengths(domain, config, args) for name, domain in domains.items()}
        feeds = training_feeds(self.domains, config, args)
        validation = {
            name: DomainBatches(
                [(Domain(domain.dataset, patch_stride=domain.patch_stride), windows)], config, processing_class
            )
            for name, (domain, windows) in validation_feeds(self.domains, config, args).items()
        }
        if not validation:
            args.eval_strategy, args.load_best_model_at_end, args.metric_for_best_model = (
                IntervalStrategy.NO,
                False,
                None,
            )
        self._describe_domains(model, args)
        if peft_config is None and args.lora_rank:
            names = [name for name, layer in model.named_modules() if isinstance(layer, nn.Linear | Conv1D)]
            peft_config = LoraConfig(r=args.lora_rank, lora_alpha=2 * args.lora_rank, target_modules=names)
        if peft_config is None:
            freeze_unused(model, None if mixed else self._token_ids(config, processing_class))
        else:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "fan_in_fan_out")  # PEFT sets it right for each kind of layer.
                model = get_peft_model(model, peft_config)
        self._wants_push, args.push_to_hub = args.push_to_hub, False  # The Trainer's own upload would send pickles.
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
            args = self.args
            trained = [(name, weight) for name, weight in self.model.named_parameters() if weight.requires_grad]
            matrices = {name: weight for name, weight in trained if "backbone.h." in name and weight.ndim == 2}
            if not matrices:
                raise ValueError("`muon` updates the backbone's matrices, and these are frozen. Turn it off.")
            others = [weight for name, weight in trained if name not in matrices]
            betas = (args.adam_beta1, args.adam_beta2)
            self.optimizer: Any = MuonWithAdamW(
                [*matrices.values()], others, args.learning_rate, args.weight_decay, betas
            )
        return super().create_optimizer(model)

    def floating_point_ops(self, inputs: dict[str, Any]) -> int:
        return 0  # The Trainer's estimate is for text models, and walks all parameters at every step.

    @torch.no_grad()
    def evaluate(
        self, eval_dataset: Any = None, ignore_keys: Any = None, metric_key_prefix: str = "eval"
    ) -> dict[str, float]:
        """The forecast loss of each domain as `eval_<domain>_loss`, and their mean as `eval_loss`."""
        domains = eval_dataset or self.eval_dataset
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
        losses = (totals / counts.clamp_min(1)).tolist()
        metrics = {f"{metric_key_prefix}_{name}_loss": loss for name, loss in zip(domains, losses, strict=True)}
        metrics[f"{metric_key_prefix}_loss"] = sum(losses) / len(losses)
        self.log(dict(metrics))
        self.control = self.callback_handler.on_evaluate(self.args, self.state, self.control, metrics)
        return metrics

    def save_model(self, *args: Any, **kwargs: Any) -> None:
        with quiet():
            super().save_model(*args, **kwargs)

    def train(self, *args: Any, **kwargs: Any) -> Any:
        result = super().train(*args, **kwargs)
        if self._wants_push:
            self.save_model()
            self.push_to_hub()
        return result

    def push_to_hub(self, commit_message: str | None = None, **options: Any) -> str | None:
        """Upload the complete repository of the model as it is now: private, unless `hub_private_repo` is false."""
        args = self.args
        if not args.should_save:
            return None
        settings = {
            "private": args.hub_private_repo is not False,
            "token": args.hub_token,
            "revision": args.hub_revision,
        }
        repo_id = args.hub_model_id or Path(args.output_dir).resolve().name
        options = {"tokenizer": self.processing_class, "commit_message": commit_message, **settings, **options}
        return publish(self.final_model(), repo_id, **options)

    def final_model(self) -> Any:
        """A copy of the trained model as a plain `UniTimeModel`, with adapters and trained token rows merged in."""
        model = self.accelerator.unwrap_model(self.model, keep_torch_compile=False)
        model = self.accelerator.unwrap_model(copy.deepcopy(model), keep_fp32_wrapper=False)
        model = model.merge_and_unload() if hasattr(model, "merge_and_unload") else model
        if isinstance(model.backbone.wte, TrainableRows):
            model.backbone.wte = model.backbone.wte.merged()
        return model.requires_grad_().eval()
