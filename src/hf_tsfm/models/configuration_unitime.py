"""Configuration of UniTime (Liu et al., 2024)."""

from typing import Any

from transformers import GPT2Config, PreTrainedConfig

from .histories import check_format
from .publishing import link_code

FORMAT_VERSION = 1


class UniTimeConfig(PreTrainedConfig):
    """The defaults are the paper's model.

    Args:
        backbone_config: The GPT-2 backbone. Defaults to six blocks of GPT-2 small.
        context_length: The longest history, and the length of the backcast. Derived from `history_tiers` if set.
        prediction_length: The longest forecast of one forward pass.
        patch_length: Steps per token.
        patch_stride: Steps between tokens, unless `forward` is given another.
        max_tokens: Tokens that the decoder reads: instruction, patches, then padding.
        decoder_layers: Layers of the light decoder.
        decoder_heads: Its attention heads. Defaults to the backbone's.
        patch_dropout: Dropout on patch tokens.
        decoder_dropout: Dropout inside the light decoder.
        head_dropout: Dropout on the head's output.
        mask_rate: Share of the history hidden in training. 0 is the "no masking" ablation.
        use_instruction: `False` is the "no instruction" ablation.
        use_reconstruction: `False` leaves the backcast out of the loss.
        loss_weighting: `"joint"` is one mean over backcast and forecast steps, as in the authors' code;
            `"balanced"` adds the two means, as in the paper's equation 9.
        tuning: What trains in the backbone: `"full"`, `"frozen"`, or `"norms"` (layer norms and positions).
        quantile_levels: Levels to predict, ascending. `None` gives point forecasts, as in the paper.
        history_tiers: Turns on long, variable history: `[pooling, patches]` pairs from newest to oldest, the first with
            pooling 1. The future then gets one padding token per patch and a head per token, in place of the fixed
            token budget, light decoder and backcast.
        domains: The training domains by name, each with its `instruction` and optionally its `context_length` and
            `patch_stride`. The pipeline chooses among them when it gets no text.
        trained_prediction_length: The longest horizon seen in training, if below `prediction_length`. The pipeline
            rolls over from there.
        frequency_instruction: The model was trained on instructions that state the data's frequency.
        format_version: Version of the checkpoint layout.
    """

    model_type = "unitime"
    sub_configs = {"backbone_config": GPT2Config}

    backbone_config: Any = None
    context_length: int = 96
    prediction_length: int = 720
    patch_length: int = 16
    patch_stride: int = 16
    max_tokens: int = 17
    decoder_layers: int = 2
    decoder_heads: int | None = None
    patch_dropout: float = 0.3
    decoder_dropout: float = 0.1
    head_dropout: float = 0.1
    mask_rate: float = 0.5
    use_instruction: bool = True
    use_reconstruction: bool = True
    loss_weighting: str = "joint"
    tuning: str = "full"
    quantile_levels: list[float] | None = None
    history_tiers: list[list[int]] | None = None
    domains: dict[str, dict[str, Any]] | None = None
    trained_prediction_length: int | None = None
    frequency_instruction: bool = False
    format_version: int = FORMAT_VERSION

    def __post_init__(self, **kwargs: Any) -> None:
        if not isinstance(self.backbone_config, PreTrainedConfig):
            self.backbone_config = GPT2Config(**{"n_layer": 6, **(self.backbone_config or {})})
        if self.history_tiers:
            self.context_length = self.patch_length * sum(pooling * count for pooling, count in self.history_tiers)
        self.check()
        super().__post_init__(**kwargs)
        link_code(self, "UniTime", "AutoModelForTimeSeriesPrediction")

    @property
    def hidden_size(self) -> int:
        return self.backbone_config.n_embd

    @property
    def series_slots(self) -> int:
        """With `history_tiers`, the positions that history and future take; the instruction has those before."""
        return sum(count for _, count in self.history_tiers or []) - (-self.prediction_length // self.patch_length)

    def check(self) -> None:
        check_format(self.format_version, FORMAT_VERSION)
        for name, options in {"loss_weighting": ("joint", "balanced"), "tuning": ("full", "frozen", "norms")}.items():
            if getattr(self, name) not in options:
                raise ValueError(f"`{name}` is {getattr(self, name)!r}; choose one of {', '.join(options)}.")
        if not 0 <= self.mask_rate < 1:
            raise ValueError(f"`mask_rate` is {self.mask_rate}; it must be at least 0 and below 1.")
        levels = list(self.quantile_levels or [])
        if levels and (levels != sorted(set(levels)) or levels[0] <= 0 or levels[-1] >= 1 or len(levels) < 2):
            raise ValueError(f"`quantile_levels` is {levels}; give two or more ascending levels between 0 and 1.")
        for heads in (self.backbone_config.n_head, self.decoder_heads):
            if heads is not None and (heads < 1 or self.hidden_size % heads):
                raise ValueError(f"{heads} attention heads do not divide the width {self.hidden_size}.")
        if self.history_tiers and self.history_tiers[0][0] != 1:
            raise ValueError(f"The first of `history_tiers` must have pooling 1, not {self.history_tiers[0][0]}.")
        needed = self.series_slots if self.history_tiers else self.max_tokens
        if needed > self.backbone_config.n_positions:
            raise ValueError(f"The model needs {needed} positions; raise the backbone's `n_positions` to that or more.")


UniTimeConfig.register_for_auto_class()
