"""The `Trainer` of UniTime."""

import sys
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from datasets import Dataset
from peft import LoraConfig, get_peft_model
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

from hf_tsfm.data.series import series_column
from hf_tsfm.data.sources import describe_source
from hf_tsfm.hub.facts import facts_of
from hf_tsfm.models.instructions_unitime import encode_instructions, frequency_instruction
from hf_tsfm.training.domain_trainer import DomainTrainer
from hf_tsfm.training.domains import Domain, as_domains, training_feeds, validation_feeds
from hf_tsfm.training.optimizers import TrainableRows
from hf_tsfm.training.unitime_batches import SeriesBatches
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
) -> dict[str, SeriesBatches]:
    feeds = validation_feeds(domains, config, args)
    return {
        name: SeriesBatches({name: (replace(domain, repeat=1), windows)}, config, tokenizer)
        for name, (domain, windows) in feeds.items()
    }


class UniTimeTrainer(DomainTrainer):
    """Trains on batches of one domain each, and validates on the end of every domain.

    Args:
        train_dataset: A dataset of series, or datasets or [`Domain`]s by name.
        processing_class: The tokenizer.
        peft_config: Adapters to train in place of the weights. `args.lora_rank` builds the usual one.
        eval_dataset: Other series to validate on, in place of the end of each training series.
    """

    blocks = r"backbone\.h\."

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
        base_facts = facts_of(model)
        self.domains = as_domains(train_dataset, config, args)
        if eval_dataset is None:
            validation = _validation_batches(self.domains, config, args, processing_class)
        else:
            validation = _validation_batches(_held_out(eval_dataset, config, args), config, args, processing_class)
            whole = (sys.maxsize, sys.maxsize)
            self.domains = {name: replace(each, splits=each.splits or whole) for name, each in self.domains.items()}
        feeds = training_feeds(self.domains, config, args)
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
        batches = SeriesBatches(feeds, config, processing_class, args.window_seed, reword=mixed)
        credits = [
            each.credit or describe_source(None) | {"name": name}
            for name, each in self.domains.items()
            if not each.validation_only
        ]
        super().__init__(
            model, args, batches, validation, base_facts, credits, processing_class=processing_class, **kwargs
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

    def validation_batches(self, data: Any) -> dict[str, SeriesBatches]:
        if data is None:
            return self.eval_dataset
        config = self.model.config
        return _validation_batches(_held_out(data, config, self.args), config, self.args, self.processing_class)

    def validation_loss(self, inputs: dict[str, Any]) -> tuple[Tensor, Tensor]:
        return self.model(**inputs).forecast_loss, (~inputs["future_values"].isnan()).any(1).sum()
