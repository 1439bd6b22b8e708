"""Configuration of UniST (Yuan et al., 2024)."""

from typing import Any

from transformers import PreTrainedConfig

from .histories import check_format, whole_number
from .publishing import link_code

FORMAT_VERSION = 1
PROMPTS = ("spatial", "closeness", "period")
_SIZES = """hidden_size encoder_layers encoder_heads decoder_layers decoder_heads mlp_ratio patch_length patch_size
context_length prediction_length spatial_memory temporal_memory prompt_heads""".split()


class UniSTConfig(PreTrainedConfig):
    """The defaults are the paper's model before prompt tuning.

    Args:
        patch_length: Steps per token.
        patch_size: Cells along each side of a token.
        context_length: Steps of history in a window.
        prediction_length: Steps forecast in one pass.
        embedding_slots: Slots a day of each set of value and calendar embeddings. A grid whose step has no set of its
            own uses the first, by time of day.
        prompts: Any of `"spatial"`, `"closeness"` and `"period"`.
        spatial_kernels: Of the spatial prompt. The defaults are those of the authors' code; the paper has 3, 5, 9, 17.
        spatial_memory: Slots of the spatial memory.
        temporal_memory: Slots of the temporal memory.
        prompt_heads: Attention heads of the closeness and period prompts.
        earlier_days: Each entry of `period_values` is the mean of the same slot so many days earlier.
        like_days: Adds an entry: the mean over those of so many earlier days that are, or are not, weekend days too.
        single_days: Adds an entry for each of these earlier days, which an anchored model weighs by how well it fits.
        anchored: Scale each cell on its own, and predict the change from its earlier days. Such a model also reads the
            earlier days of its history, and patches that are partly observed.
        tile_size: The pipeline cuts a grid with a longer side into tiles. `None` keeps it whole.
        dropout: On the encoder's input tokens.
        flat_encoder_positions: When forecasting, give the encoder the positions that the authors' code does: for time
            patch t, that of flat token t. Only converted checkpoints need it.
        format_version: Version of the checkpoint layout.
    """

    model_type = "unist"

    hidden_size: int = 128
    encoder_layers: int = 6
    encoder_heads: int = 8
    decoder_layers: int = 4
    decoder_heads: int = 4
    mlp_ratio: int = 2
    patch_length: int = 2
    patch_size: int = 2
    context_length: int = 6
    prediction_length: int = 6
    embedding_slots: list[int] | tuple[int, ...] = (48,)
    prompts: list[str] | tuple[str, ...] = ()
    spatial_kernels: list[int] | tuple[int, ...] = (1, 3, 5)
    spatial_memory: int = 512
    temporal_memory: int = 512
    prompt_heads: int = 4
    earlier_days: Any = ((1,), (2,), (3,))
    like_days: int = 0
    single_days: list[int] | tuple[int, ...] = ()
    anchored: bool = False
    tile_size: int | None = None
    dropout: float = 0.1
    flat_encoder_positions: bool = False
    format_version: int = FORMAT_VERSION

    def __post_init__(self, **kwargs: Any) -> None:
        self.check()
        super().__post_init__(**kwargs)
        link_code(self, "UniST", "AutoModelForTimeSeriesPrediction")

    @property
    def period_count(self) -> int:
        """Entries of `period_values`."""
        return len(self.earlier_days) + bool(self.like_days) + len(self.single_days)

    @property
    def days_read(self) -> int:
        return max(self.like_days, *self.single_days, *map(max, self.earlier_days))

    def check(self) -> None:
        check_format(self.format_version, FORMAT_VERSION)
        for name in _SIZES + ["tile_size"] * (self.tile_size is not None):
            whole_number(getattr(self, name), name)
        if isinstance(self.prompts, str) or set(self.prompts) - set(PROMPTS):
            raise ValueError(f"The prompts are {self.prompts!r}; give a list of any of {', '.join(PROMPTS)}.")
        for heads in (4, self.encoder_heads, self.decoder_heads, self.prompt_heads):
            if self.hidden_size % heads:
                raise ValueError(f"The width {self.hidden_size} must be a multiple of {heads}.")
        if self.context_length % self.patch_length or self.prediction_length % self.patch_length:
            raise ValueError(f"History and horizon must be multiples of the patch length, {self.patch_length}.")
        groups = [*self.earlier_days, *([day] for day in self.single_days)] if self.earlier_days else []
        if not groups or not all(isinstance(days, list | tuple) and days and min(days) >= 1 for days in groups):
            raise ValueError(f"The earlier days are {groups!r}; give lists of days, such as [[1], [2], [7, 14]].")
        if not self.spatial_kernels or not all(size % 2 for size in self.spatial_kernels):
            raise ValueError(f"`spatial_kernels` is {self.spatial_kernels!r}; give odd sizes.")


UniSTConfig.register_for_auto_class()
