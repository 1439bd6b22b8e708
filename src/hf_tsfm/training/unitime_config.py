"""Training arguments of UniTime. Recipes, the command line and Python share these names."""

from dataclasses import dataclass

from hf_tsfm.training.options import RunConfig, option

WINDOW_KINDS = ("series", "channels", "mixed")


@dataclass
class UniTimeTrainingConfig(RunConfig):
    """The arguments of any run, plus what is particular to UniTime. Batch sizes count windows."""

    _VALID_DICT_FIELDS = [*RunConfig._VALID_DICT_FIELDS, "domains"]

    domains: dict | str | None = option(None, "The data by domain name, as JSON: each has a `source` and settings.")
    text: str | None = option(None, "The instruction of domains that have none.")
    windows: str = option(
        "series",
        "series: windows of single series, each on its own scale. channels: whole windows of all of a domain's series "
        "side by side, as in the paper. mixed: random, augmented windows from all domains at once, for pre-training.",
    )
    context_length: int | None = option(None, "Steps of history per window. Defaults to the model's.")
    prediction_length: int | None = option(
        None, "Steps to forecast per window. Defaults to a horizon that suits the data."
    )
    eval_batches: int | None = option(None, "Validate on at most this many batches a domain, evenly spaced.")
    lora_rank: int = option(0, "Train LoRA adapters of this rank instead of all weights; they are merged at the end.")

    def __post_init__(self) -> None:
        if self.windows not in WINDOW_KINDS:
            raise ValueError(f"`windows` is {self.windows!r}; choose one of {', '.join(WINDOW_KINDS)}.")
        self.check_counts("context_length", "prediction_length", "eval_batches")
        super().__post_init__()
