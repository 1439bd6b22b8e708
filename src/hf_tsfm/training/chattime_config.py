"""Training arguments of ChatTime. Recipes, the command line and Python share these names."""

from dataclasses import dataclass

from trl import SFTConfig

from hf_tsfm.training.options import RunConfig, option

OBJECTIVES = ("pretrain", "instruct")


@dataclass
class ChatTimeTrainingConfig(RunConfig, SFTConfig):
    """The arguments of any run and of TRL's `SFTConfig`, plus what is particular to ChatTime."""

    _VALID_DICT_FIELDS = list({*RunConfig._VALID_DICT_FIELDS, *SFTConfig._VALID_DICT_FIELDS, "examples", "validation"})

    objective: str = option(
        "instruct",
        "pretrain: the value words' rows train too, and every value has a loss. instruct: only the response has one.",
    )
    examples: dict | str | None = option(None, "The parts of the training data by name, as JSON.")
    validation: dict | str | None = option(None, "The parts to validate on, in the same form.")
    license: str | None = option(None, "The Hub identifier of the base's licence, for the card.")
    load_in_4bit: bool = option(True, "Hold the base in NF4.")
    lora_rank: int = option(8, "The rank of a new adapter, on all seven projections.")
    lora_alpha: float = option(16.0, "Its scale is this over the rank.")
    value_basis: int = option(0, "A new adapter's value rows are sums of this many cosines. With 0, each is free.")
    label_spread: float = option(0.0, "Spread each target over its neighbours, with this deviation in bins.")
    distance_weight: float = option(0.0, "The weight of a second loss on values, the ranked probability score.")
    answer_weight: float = option(0.0, "Let each text response count as this many values. With 0, each token is one.")
    feature_weight: float = option(0.0, "The weight, in values, of a probe for each feature of a generated question.")
    hide_rate: float = option(0.0, "The share of forecasts that read back only every so many of their values.")
    drop_text_rate: float = option(0.0, "The share of context-guided forecasts that train without their text.")
    scale_jitter: float = option(0.0, "In pre-training, blur the scale by this share, so that it foretells no extreme.")
    max_length: int | None = option(2048, "Tokens in a packed row. A longer example is an error, and is never cut.")
    autoregressive: bool = option(True, "If false, pre-training takes the last stage's data: the paper's w/o AR.")
    cluster: bool = option(True, "If false, slices are drawn at random: the paper's w/o CL.")
    text_task: bool = option(True, "If false, text examples are left out: the paper's w/o TQA.")

    def __post_init__(self) -> None:
        if self.objective not in OBJECTIVES:
            raise ValueError(f"`objective` is {self.objective!r}; choose {' or '.join(OBJECTIVES)}.")
        self.check_counts("lora_rank", "max_length")
        if not (0 <= self.hide_rate <= 1 and 0 <= self.drop_text_rate <= 1 and 0 <= self.scale_jitter < 1):
            raise ValueError("`hide_rate`, `drop_text_rate` and `scale_jitter` must lie between 0 and 1.")
        if min(self.value_basis, self.label_spread, self.distance_weight, self.answer_weight, self.feature_weight) < 0:
            raise ValueError("`value_basis`, `label_spread` and the weights of losses cannot be negative.")
        super().__post_init__()
