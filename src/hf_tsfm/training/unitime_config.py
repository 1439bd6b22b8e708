"""Training arguments of UniTime. Recipes, the command line and Python share these names."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from transformers import TrainingArguments

WINDOW_KINDS = ("series", "channels", "mixed")


def _option(default: Any, text: str) -> Any:
    return field(default=default, metadata={"help": text})


@dataclass
class UniTimeTrainingConfig(TrainingArguments):
    """`TrainingArguments` plus what is particular to UniTime. Batch sizes count windows."""

    _VALID_DICT_FIELDS = [*TrainingArguments._VALID_DICT_FIELDS, "model_config", "domains"]

    model: str | None = _option(None, "A checkpoint to start from: an embedded name, a folder or a Hub id.")
    backbone: str | None = _option(None, "A pretrained GPT-2 to build a new model around.")
    model_config: dict | str | None = _option(None, "Fields of UniTimeConfig to set, as JSON.")
    domains: dict | str | None = _option(None, "The data by domain name, as JSON: each has a `source` and settings.")
    data: list[str] | None = _option(None, "Files, folders or Hub datasets, in place of the recipe's real data.")
    text: str | None = _option(None, "The instruction of domains that have none.")
    id_column: str | None = _option(None, "In tables, the column that names each series.")
    timestamp_column: list[str] | None = _option(None, "In tables, the time column, or a date and an hour column.")
    target: list[str] | None = _option(None, "In tables, the columns to train on.")
    freq: str | None = _option(None, "In tables, the step, as a pandas alias.")
    date_order: str | None = _option(None, "In tables, dmy, mdy or ymd for dates such as 01/02/2024.")
    decimal: str | None = _option(None, "In tables, the decimal mark, where numbers such as 1,234 leave it open.")
    missing: list[str] | None = _option(None, "In tables, codes for a missing value, such as -9999.")
    aggregate: str | None = _option(None, "In tables, how to combine rows with the same time.")
    windows: str = _option(
        "series",
        "series: windows of single series, each on its own scale. channels: whole windows of all of a domain's series "
        "side by side, as in the paper. mixed: random, augmented windows from all domains at once, for pre-training.",
    )
    context_length: int | None = _option(None, "Steps of history per window. Defaults to the model's.")
    prediction_length: int | None = _option(
        None, "Steps to forecast per window. Defaults to a horizon that suits the data."
    )
    eval_batches: int | None = _option(None, "Validate on at most this many batches a domain, evenly spaced.")
    lora_rank: int = _option(0, "Train LoRA adapters of this rank instead of all weights; they are merged at the end.")
    muon: bool = _option(False, "Update the backbone's matrices with Muon, and the rest with AdamW.")
    resume: bool = _option(False, "Continue from the last checkpoint in the output folder, if there is one.")
    overwrite: bool = _option(False, "Replace a model or checkpoints that are already in the output folder.")
    save_dtype: str = _option("float32", "Precision of the final weights file: float32 or float16.")

    def __post_init__(self) -> None:
        if self.windows not in WINDOW_KINDS:
            raise ValueError(f"`windows` is {self.windows!r}; choose one of {', '.join(WINDOW_KINDS)}.")
        if self.save_dtype not in ("float32", "float16"):
            raise ValueError(f"`save_dtype` is {self.save_dtype!r}; choose float32 or float16.")
        if self.model and self.backbone:
            raise ValueError(
                "`model` and `backbone` are both set. Keep `model` to fine-tune, or `backbone` to start anew."
            )
        sizes = ("per_device_train_batch_size", "per_device_eval_batch_size", "gradient_accumulation_steps")
        for name in ("context_length", "prediction_length", "eval_batches", *sizes):
            if (value := getattr(self, name)) is not None and value < 1:
                raise ValueError(f"`{name}` is {value}; it must be at least 1.")
        # Without this, several CPU processes would each train alone, and bfloat16 would be refused.
        self.use_cpu: bool = self.use_cpu or not torch.accelerator.is_available()
        self.dataloader_pin_memory: bool = self.dataloader_pin_memory and not self.use_cpu
        super().__post_init__()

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
