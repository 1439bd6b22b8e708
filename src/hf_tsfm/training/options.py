"""The training arguments that every model has."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from transformers import TrainingArguments


def option(default: Any, text: str) -> Any:
    return field(default=default, metadata={"help": text})


@dataclass
class RunConfig(TrainingArguments):
    """`TrainingArguments` plus where a run starts, what it reads and how it writes."""

    _VALID_DICT_FIELDS = [*TrainingArguments._VALID_DICT_FIELDS, "model_config"]

    model: str | None = option(None, "A checkpoint to start from: an embedded name, a folder or a Hub id.")
    backbone: str | None = option(None, "A pretrained language model to build a new model around.")
    model_config: dict | str | None = option(None, "Fields of the model's config to set, as JSON.")
    data: list[str] | None = option(None, "Files, folders or Hub datasets, in place of the recipe's real data.")
    id_column: str | None = option(None, "In tables, the column that names each series.")
    timestamp_column: list[str] | None = option(None, "In tables, the time column, or a date and an hour column.")
    target: list[str] | None = option(None, "In tables, the columns to train on.")
    freq: str | None = option(None, "In tables, the step, as a pandas alias.")
    date_order: str | None = option(None, "In tables, dmy, mdy or ymd for dates such as 01/02/2024.")
    decimal: str | None = option(None, "In tables, the decimal mark, where numbers such as 1,234 leave it open.")
    missing: list[str] | None = option(None, "In tables, codes for a missing value, such as -9999.")
    aggregate: str | None = option(None, "In tables, how to combine rows with the same time.")
    stage: str | None = option(None, "Run only this stage of a recipe that has `stages`.")
    muon: bool = option(False, "Update the backbone's matrices with Muon, and the rest with AdamW.")
    resume: bool = option(False, "Continue from the last checkpoint in the output folder, if there is one.")
    overwrite: bool = option(False, "Replace a model or checkpoints that are already in the output folder.")
    save_dtype: str = option("float32", "Precision of the trained weights: float32 or float16.")

    def __post_init__(self) -> None:
        if self.save_dtype not in ("float32", "float16"):
            raise ValueError(f"`save_dtype` is {self.save_dtype!r}; choose float32 or float16.")
        if self.model and self.backbone:
            raise ValueError(
                "`model` and `backbone` are both set. Keep `model` to fine-tune, or `backbone` to start anew."
            )
        self.check_counts("per_device_train_batch_size", "per_device_eval_batch_size", "gradient_accumulation_steps")
        # Without this, several CPU processes would each train alone, and bfloat16 would be refused.
        self.use_cpu: bool = self.use_cpu or not torch.accelerator.is_available()
        self.dataloader_pin_memory: bool = self.dataloader_pin_memory and not self.use_cpu
        super().__post_init__()

    def check_counts(self, *names: str) -> None:
        for name in names:
            if (value := getattr(self, name)) is not None and value < 1:
                raise ValueError(f"`{name}` is {value}; it must be at least 1.")

    def mapping(self, name: str) -> dict[str, Any]:
        if not isinstance(value := getattr(self, name), dict | None):
            raise ValueError(f"`{name}` is {value!r}; it must map names to settings, as a JSON object does.")
        return dict(value or {})

    def domain_settings(self, known: Collection[str]) -> dict[str, dict[str, Any]]:
        """`domains`, each with a `source` and some of the `known` settings."""
        settings = self.mapping("domains")
        for name, each in settings.items():
            if not isinstance(each, dict) or "source" not in each:
                raise ValueError(f"The domain {name!r} needs a `source`: a file, a folder or a Hub id.")
            if unknown := set(each) - {"source", *known}:
                raise ValueError(f"The domain {name!r} has the unknown setting {min(unknown)!r}.")
        return {name: {**each, "source": str(each["source"])} for name, each in settings.items()}

    def model_settings(self, config_class: Any) -> dict[str, Any]:
        settings = self.mapping("model_config")
        if unknown := set(settings) - set(config_class.__dataclass_fields__):
            raise ValueError(f"{min(unknown)!r} in `model_config` is not a field of {config_class.__name__}.")
        return settings

    @property
    def window_seed(self) -> int:
        return self.seed if self.data_seed is None else self.data_seed

    def upload_options(self) -> dict[str, Any]:
        """The arguments of `publish`."""
        return {
            "repo_id": self.hub_model_id or Path(self.output_dir).resolve().name,
            "private": self.hub_private_repo is not False,
            "token": self.hub_token,
            "revision": self.hub_revision,
        }

    def describe_steps(self, steps: int) -> str:
        device = torch.cuda.get_device_name() if self.device.type == "cuda" else self.device.type.upper()
        return f"{steps:,} steps on {self.world_size} x {device}" + ", bfloat16" * self.bf16
