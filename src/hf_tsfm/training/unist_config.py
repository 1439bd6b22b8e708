"""Training arguments of UniST. Recipes, the command line and Python share these names."""

from dataclasses import dataclass

from hf_tsfm.models.masking_unist import MASKS
from hf_tsfm.training.options import RunConfig, option


@dataclass
class UniSTTrainingConfig(RunConfig):
    """The arguments of any run, plus what is particular to UniST. Batch sizes count windows of one channel."""

    _VALID_DICT_FIELDS = [*RunConfig._VALID_DICT_FIELDS, "domains"]

    domains: dict | str | None = option(None, "The grids by name, as JSON: each has a `source` and settings.")
    start: str | None = option(None, "The time of the first step, for grid files that do not hold it.")
    masks: list[str] | None = option(None, "Each batch draws one: random, tube, block or temporal. Defaults to all.")
    mask_ratio: float = option(0.5, "The share that a mask hides. The temporal one hides the model's horizon.")
    freeze_blocks: bool = option(False, "Keep attention and feed-forward layers as they are, as in prompt tuning.")
    train_fraction: float = option(1.0, "Few-shot: train on only this share of the windows, the latest ones.")
    augment: bool = option(False, "Vary grids by flips, crops, disruptions, gaps and short histories, and masks too.")
    eval_batches: int | None = option(None, "Validate on at most this many batches a grid, evenly spaced.")

    def __post_init__(self) -> None:
        self.masks = [self.masks] if isinstance(self.masks, str) else list(self.masks or MASKS)
        if unknown := set(self.masks) - set(MASKS):
            raise ValueError(f"There is no mask {min(unknown)!r}. Choose among {', '.join(MASKS)}.")
        if not (0 < self.mask_ratio < 1 and 0 < self.train_fraction <= 1):
            raise ValueError("`mask_ratio` and `train_fraction` are shares between 0 and 1, such as 0.05.")
        if self.backbone:
            raise ValueError("UniST has no `backbone`. Start from a `model`, or from scratch.")
        self.check_counts("eval_batches")
        super().__post_init__()
