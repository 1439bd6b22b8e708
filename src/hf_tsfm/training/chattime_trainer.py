"""The `SFTTrainer` of ChatTime."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from peft import LoraConfig, get_peft_model
from torch import Tensor, nn
from transformers import PreTrainedConfig, set_seed
from transformers.utils import cached_file, extract_commit_hash
from trl import SFTTrainer

from hf_tsfm.hub.adapters import Adapter, chattime_config, read_weights
from hf_tsfm.hub.facts import Facts, stored_facts, weights_fingerprint
from hf_tsfm.hub.loading import locate, quiet, shareable_name
from hf_tsfm.models.columns import listed
from hf_tsfm.models.configuration_chattime import ChatTimeConfig
from hf_tsfm.training import packed_attention, sharding
from hf_tsfm.training.chattime_config import ChatTimeTrainingConfig
from hf_tsfm.training.chattime_loss import summed_loss
from hf_tsfm.training.chattime_tokens import encode_examples
from hf_tsfm.training.feature_probe import FeatureProbe
from hf_tsfm.training.optimizers import muon_for
from hf_tsfm.training.publishing import PublishingTrainer
from hf_tsfm.training.validation import ValidatingTrainer
from hf_tsfm.training.value_rows import ValueRows

_PROJECTIONS = [f"{name}_proj" for name in ("q", "k", "v", "o", "gate", "up", "down")]


def _starting_point(args: ChatTimeTrainingConfig) -> tuple[str, Adapter, bool]:
    """The checkpoint to start from, the adapter to train, and whether that checkpoint holds this adapter."""
    if not (args.model or args.backbone):
        raise ValueError("Name a ChatTime checkpoint as `model`, or a Llama as `backbone`.")
    source = locate(args.model or str(args.backbone))
    if adapter := Adapter.read(source):
        return source, adapter, True
    if (
        args.model
        and (kind := PreTrainedConfig.get_config_dict(source)[0].get("model_type")) != ChatTimeConfig.model_type
    ):
        raise ValueError(f"{args.model} is a {kind!r} model, and this recipe trains ChatTime. A Llama is a `backbone`.")
    base, revision = str(Path(source).resolve()), None
    if not Path(source).is_dir():
        base, revision = source, extract_commit_hash(cached_file(source, "config.json"), None)
    return source, Adapter(base, revision, args.load_in_4bit, args.lora_rank, args.lora_alpha, args.value_basis), False


def _label_count(inputs: dict[str, Any]) -> Tensor:
    return (inputs["labels"][:, 1:] >= 0).sum()


class ChatTimeTrainer(PublishingTrainer, ValidatingTrainer, SFTTrainer):
    """Trains an adapter on `args.model` or `args.backbone`. A model that is stored as an adapter goes on training it.

    Args:
        train_dataset: Examples of any of the four tasks, as the dataset builders give them.
        eval_dataset: Such examples, or several sets of them by name.
        credits: The `name` and `credit` of each source, for the card.
    """

    def __init__(
        self,
        args: ChatTimeTrainingConfig,
        train_dataset: Dataset,
        eval_dataset: Dataset | Mapping[str, Dataset] | None = None,
        credits: list[dict[str, str]] | None = None,
        **kwargs: Any,
    ) -> None:
        if not isinstance(args, ChatTimeTrainingConfig):
            raise ValueError("`args` must be a ChatTimeTrainingConfig, which takes all that SFTConfig does.")
        set_seed(args.seed)
        self._gathered: dict[str, Tensor] = {}
        self.source, self.adapter, stored = _starting_point(args)
        self.base_facts, self.credits = stored_facts(self.source), credits or []
        if self.credits:
            self.source_names = listed([each["name"] for each in self.credits])
        self.plain_config = chattime_config(self.source, **args.model_settings(ChatTimeConfig))
        with quiet():
            dtype = torch.bfloat16 if args.bf16 else torch.float32
            network, tokenizer = self.adapter.load_base(self.plain_config, dtype, args.device)
        self.plain_config.vocab_size = network.config.vocab_size
        lora = LoraConfig(r=self.adapter.rank, lora_alpha=self.adapter.alpha, target_modules=_PROJECTIONS)
        self.network, model = network, get_peft_model(network, lora)
        network.value_rows = ValueRows(network, tokenizer, self.adapter.value_basis)
        if network.value_rows.is_new and not stored and args.objective != "pretrain":
            raise ValueError("The value words of a new model are untrained. Start with `objective` pretrain.")
        network.value_rows.requires_grad_(args.objective == "pretrain")
        if args.feature_weight:
            network.probe = FeatureProbe(network.config.hidden_size).to(network.device)
        model.push_to_hub = network.push_to_hub = self._push_model  # PEFT's own would upload bare adapters, in public.

        named = eval_dataset if isinstance(eval_dataset, Mapping) else {"": eval_dataset}
        held_out = {
            name: encode_examples(each, network.config, tokenizer, args, False) for name, each in named.items() if each
        }
        self.prepare_arguments(args, bool(held_out))
        args.ddp_find_unused_parameters = False
        super().__init__(
            model,
            args,
            train_dataset=encode_examples(train_dataset, network.config, tokenizer, args, True),
            eval_dataset=held_out.get("", held_out or None),
            processing_class=tokenizer,
            **kwargs,
        )
        for weight in self.adapter_weights().values():
            weight.data = weight.data.float()  # On a 4-bit base TRL lowers them to bfloat16, where small steps vanish.
        if stored:
            self._load_from_checkpoint(self.source)

    def adapter_weights(self) -> dict[str, Tensor]:
        """By their names in an adapter's file."""
        sharding.reshard(self.model)
        return {
            name.removesuffix(".default.weight"): weight
            for name, weight in self.network.named_parameters()
            if re.search(r"\.lora_[AB]\.|^value_rows\.|^probe\.", name)
        }

    def _gather(self) -> None:
        """Under FSDP, collect the adapter on every process, so that the main one can then write it alone."""
        if self.is_fsdp_enabled:
            self._gathered = {name: sharding.whole(weight) for name, weight in self.adapter_weights().items()}

    def save_model(self, output_dir: str | None = None, _internal_call: bool = False) -> None:
        self._gather()
        if not _internal_call:
            super().save_model(output_dir)
        elif self.args.should_save:
            folder = Path(output_dir or self.args.output_dir)
            self.adapter.save(folder, self.plain_config, self._gathered or self.adapter_weights())

    def _summed_loss(self, model: nn.Module, inputs: dict[str, Any]) -> tuple[Tensor, Any]:
        labels, inputs = inputs["labels"], {name: value for name, value in inputs.items() if name != "labels"}
        outputs = model(**inputs, use_cache=False, logits_to_keep=labels.new_zeros(0), output_hidden_states=True)
        return summed_loss(self.network, outputs.hidden_states, labels, self.args), outputs

    def validation_batches(self, data: Any) -> dict[str, list[dict[str, Any]]]:
        data, size, batches = self.eval_dataset if data is None else data, self.args.per_device_eval_batch_size, {}
        for name, rows in (data if isinstance(data, Mapping) else {"": data} if data else {}).items():
            if "input_ids" not in rows.column_names:
                rows = encode_examples(rows, self.network.config, self.processing_class, self.args, False)
            batches[name] = [self.data_collator(each.to_pylist()) for each in rows.with_format("arrow").iter(size)]
        return batches

    def validation_loss(self, inputs: dict[str, Any]) -> tuple[Tensor, Tensor]:
        count = _label_count(inputs)
        return self._summed_loss(self.model, inputs)[0] / count.clamp_min(1), count

    def compute_loss(
        self, model: nn.Module, inputs: dict[str, Any], return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Any:
        loss, outputs = self._summed_loss(model, inputs)
        loss = loss / max(1, int(_label_count(inputs) if num_items_in_batch is None else num_items_in_batch))
        if self.args.average_tokens_across_devices and num_items_in_batch is not None:
            loss = loss * self.accelerator.num_processes
        return (loss, outputs) if return_outputs else loss

    def create_optimizer(self, model: nn.Module | None = None) -> torch.optim.Optimizer:
        if self.optimizer is None and self.args.muon:
            self.optimizer: Any = muon_for(self.network, "model.layers.", self.args)
        return super().create_optimizer(model)

    def train(self, *args: Any, **kwargs: Any) -> Any:
        config = self.network.config
        usual = config._attn_implementation
        config._attn_implementation = packed_attention.NAME if self.args.device.type == "cpu" else usual
        try:
            result = super().train(*args, **kwargs)
            self._gather()
            return result
        finally:
            config._attn_implementation = usual

    def _final_weights(self) -> dict[str, Tensor]:
        dtype = getattr(torch, self.args.save_dtype)
        weights = {
            name: weight.detach().to(dtype) for name, weight in (self._gathered or self.adapter_weights()).items()
        }
        if not all(weight.isfinite().all() for weight in weights.values()):
            raise ValueError("Training diverged, so no model was written. Lower `learning_rate`.")
        return weights

    def final_model(self) -> Any:
        """A plain `ChatTimeModel` in the config's dtype, with the adapter merged into the base that it trained on."""
        with quiet():
            return self.adapter.merge(self.plain_config, self._final_weights(), self.plain_config.dtype)[0]

    def save_adapter(self, folder: str | Path, facts: Facts) -> None:
        """Write the adapter alone. `hf_tsfm.load` opens it wherever its base is at hand."""
        Path(folder).mkdir(parents=True, exist_ok=True)
        facts.save(Path(folder))
        self.adapter.save(Path(folder), self.plain_config, self._final_weights())

    def card_facts(self, model: Any) -> Facts:
        """What the card of `model`, the result of this run, says about it."""
        base, args = self.base_facts, self.args
        name = (base.base_model if Adapter.read(self.source) else base.name) or shareable_name(self.adapter.base)
        label = {"pretrain": "Continued pre-training", "instruct": "Instruction tuning"}[args.objective]
        training = {key: value for key, value in base.training.items() if key != "Recipe"}
        steps = args.describe_steps(self.state.global_step) + ", 4-bit base" * self.adapter.four_bit
        training[label] = "; then ".join(filter(None, [training.get(label), steps]))
        return Facts(
            weights_fingerprint(model),
            origin=f"It is {name} with a LoRA adapter of rank {self.adapter.rank} merged in.",
            license=args.license or (base.license if base.weights else "other"),
            base_model=name,
            data=[*self.credits, *base.data],
            training=training | {"Seed": str(args.seed)},
        )

    def create_model_card(self, *args: Any, **kwargs: Any) -> None:
        """TRL would write its own card at every checkpoint. Ours comes with `save_model`."""

    @torch.no_grad()
    def _load_from_checkpoint(self, resume_from_checkpoint: str, model: nn.Module | None = None) -> None:
        if Adapter.read(resume_from_checkpoint) != self.adapter:
            raise ValueError(
                f"{resume_from_checkpoint} was trained on another base, or with another rank, scale, basis or 4-bit "
                "setting. Resume with the arguments of that run."
            )
        stored = read_weights(resume_from_checkpoint)
        for name, weight in self.adapter_weights().items():
            if name in stored or not name.startswith("probe."):
                sharding.assign(weight, stored[name])
        self._gather()

    def _load_best_model(self) -> None:
        self._load_from_checkpoint(self.state.best_model_checkpoint)
