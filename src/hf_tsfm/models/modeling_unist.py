"""UniST (Yuan et al., 2024): a masked encoder-decoder for city grids, with prompts from learned memories."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import PreTrainedModel, initialization
from transformers.utils import ModelOutput

from .anchors_unist import CONTEXT_WIDTH, AnchoredHead, Anchors, feature_count, level_of
from .configuration_unist import UniSTConfig
from .fast_ops import dropout, normalize, project
from .layers_unist import Block, Embeddings, Patches, Selection

# Saving a model copies the files that this one imports, so this import ships the pipeline.
from .pipeline_unist import UniSTPipeline  # noqa: F401
from .prompts_unist import Memory, PromptNetwork
from .publishing import PublishMixin


@dataclass
class UniSTOutput(ModelOutput):
    """Predictions are on the scale of `past_values`, and NaN for a window with nothing to go on.

    Args:
        loss: The mean squared error over `future_values` and the observed values under `hidden_mask`, if either is
            given. An anchored model weights each cell by how noisy it is.
        mean_predictions: `(batch, horizon, height, width)`, if `calendar` reaches past the history.
        reconstruction: `past_values` with hidden and unobserved values filled in; a plain forecast has none.
    """

    loss: Tensor | None = None
    mean_predictions: Tensor | None = None
    reconstruction: Tensor | None = None


class UniSTModel(PublishMixin, PreTrainedModel):
    """Predicts the hidden part of one channel of a grid: its future, or any other."""

    config_class = UniSTConfig
    base_model_prefix = "unist"
    main_input_name = "past_values"
    input_modalities = ("time",)
    _supports_sdpa = True
    _no_split_modules = ["Block"]
    _keep_in_fp32_modules_strict = ["attention_norm", "mlp_norm", "encoder_norm", "decoder_norm"]

    def __init__(self, config: UniSTConfig) -> None:
        super().__init__(config)
        config.check()
        width, patch = config.hidden_size, config.patch_length * config.patch_size**2
        self.embeddings = nn.ModuleList(
            Embeddings(width, config.patch_length, config.patch_size, slots) for slots in config.embedding_slots
        )
        self.encoder, self.decoder = (
            nn.ModuleList(Block(width, heads, config.mlp_ratio * width) for _ in range(layers))
            for layers, heads in [
                (config.encoder_layers, config.encoder_heads),
                (config.decoder_layers, config.decoder_heads),
            ]
        )
        self.encoder_norm, self.decoder_norm = nn.LayerNorm(width, 1e-6), nn.LayerNorm(width, 1e-6)
        self.decoder_embedding, self.mask_token = nn.Linear(width, width), nn.Parameter(torch.empty(width))
        outputs = patch * (CONTEXT_WIDTH if config.anchored else 1)
        self.head = nn.ModuleList(nn.Linear(width, size) for size in (width, width, outputs))
        self.prompt_network = PromptNetwork(config) if config.prompts else None
        if config.anchored:
            self.anchor_embedding = nn.Linear(patch * feature_count(config), width)
            self.anchored_head = AnchoredHead(config)
        self.post_init()

    def _init_weights(self, module: nn.Module) -> None:
        if module is self:
            initialization.normal_(self.mask_token, std=0.02)
        elif isinstance(module, nn.Linear | nn.Conv2d):
            initialization.xavier_uniform_(module.weight)
            if module.bias is not None:
                initialization.zeros_(module.bias)
        elif isinstance(module, Memory):  # A new prompt starts near nothing.
            initialization.normal_(module.values.weight, std=0.02)
        elif isinstance(module, AnchoredHead):
            initialization.zeros_(module.out.weight)
        else:
            super()._init_weights(module)

    def _padded(self, values: Tensor, fill: float, before: int = 0, after: int = 0) -> Tensor:
        """With sides that hold whole patches, and so many more steps."""
        height, width = (-side % self.config.patch_size for side in values.shape[-2:])
        return functional.pad(values, (0, width, 0, height, before, after), value=fill)

    def _hidden_values(self, hidden_mask: Tensor | None, past: Tensor) -> Tensor:
        if hidden_mask is None:
            return torch.zeros_like(past, dtype=torch.bool)
        hidden, sizes = hidden_mask.bool(), (self.config.patch_length, *[self.config.patch_size] * 2)
        tokens = tuple(-(-side // size) for side, size in zip(past.shape[1:], sizes, strict=True))
        if hidden.shape[1:] == tokens:
            for axis, size in enumerate(sizes, 1):
                hidden = hidden.repeat_interleave(size, axis).narrow(axis, 0, past.shape[axis])
        if hidden.shape[1:] != past.shape[1:]:
            raise ValueError(f"After the batch, `hidden_mask` must have the shape {tokens} or {tuple(past.shape[1:])}.")
        return hidden.expand_as(past)

    def _check(self, past: Tensor, calendar: Tensor, slots_per_day: int, period_values: Tensor | None) -> None:
        config = self.config
        if past.ndim != 4 or calendar.shape[::2] != (len(past), 2) or calendar.shape[1] < past.shape[1]:
            raise ValueError("Give `past_values` as (batch, L, height, width) and `calendar` as (batch, L + T, 2).")
        if past.shape[1] % config.patch_length or calendar.shape[1] % config.patch_length:
            raise ValueError(f"History and horizon must be multiples of the patch length, {config.patch_length}.")
        if calendar.min() < 0 or calendar[..., 0].max() > 6 or calendar[..., 1].max() >= slots_per_day:
            raise ValueError(f"`calendar` must hold a weekday from 0 to 6 and a slot below {slots_per_day}.")
        if calendar.shape[1] > past.shape[1]:
            if "spatial" in config.prompts and past.shape[1] != config.context_length:
                raise ValueError(f"The spatial prompt reads exactly {config.context_length} steps of history.")
            if "period" in config.prompts and period_values is None:
                raise ValueError("The period prompt needs `period_values`. Use NaN for days that are unknown.")

    def _earlier_days(self, past_days: Tensor | None, days: Tensor | None, past: Tensor, horizon: int) -> Tensor:
        """Those of the whole window, `(batch, days, steps, height, width)`."""
        given = [each.shape[1] for each in (past_days, days) if each is not None]
        count = given[0] if given and not self.config.anchored else self.config.period_count
        parts = []
        for each, steps in [(past_days, past.shape[1]), (days, horizon)]:
            shape = (len(past), count, steps, *past.shape[2:])
            if each is not None and each.shape != shape:
                raise ValueError(f"The earlier days have the shape {tuple(each.shape)}; expected {shape}.")
            parts.append(past.new_full(shape, torch.nan) if each is None else each.float())
        return self._padded(torch.cat(parts, 2), torch.nan)

    def forward(
        self,
        past_values: Tensor,
        calendar: Tensor,
        period_values: Tensor | None = None,
        slots_per_day: int = 48,
        future_values: Tensor | None = None,
        past_observed_mask: Tensor | None = None,
        hidden_mask: Tensor | None = None,
        past_period_values: Tensor | None = None,
    ) -> UniSTOutput:
        """
        Args:
            past_values: `(batch, L, height, width)`, scaled to [-1, 1]. NaN is unobserved, here and below.
            calendar: The weekday (Monday is 0) and slot of the day of each step, `(batch, L + T, 2)`. The `T` steps
                past the history are forecast; with none, the history's gaps are filled.
            period_values: The `T` steps on earlier days, `(batch, days, T, height, width)`.
            future_values: `(batch, T, height, width)`. Only the loss reads them.
            past_observed_mask: False where `past_values` is unobserved.
            hidden_mask: True for what to hide and predict: tokens `(batch, times, rows, columns)`, or single values.
            past_period_values: For an anchored model, the `L` steps on earlier days.
        """
        config, past, slots_per_day = self.config, past_values.float(), int(slots_per_day)
        self._check(past, calendar, slots_per_day, period_values)
        (_, length, height, width), horizon = past.shape, calendar.shape[1] - past.shape[1]
        past = past if past_observed_mask is None else past.masked_fill(~past_observed_mask.bool(), torch.nan)
        hidden = self._hidden_values(hidden_mask, past)
        shown = past.masked_fill(hidden, torch.nan)  # Nothing but the loss reads `past` from here on.
        fills = hidden_mask is not None or not horizon
        asked = self._padded(functional.pad(shown.isnan() & fills, (0, 0, 0, 0, 0, horizon), value=True), False)
        values = self._padded(shown, torch.nan, after=horizon)
        days = self._earlier_days(past_period_values, period_values, past, horizon)

        rows, columns = (side // config.patch_size for side in values.shape[2:])
        patches = Patches(values.shape[1] // config.patch_length, rows, columns, config.patch_length, config.patch_size)
        wanted, visible = patches.cut(asked).any(-1), ~patches.cut(values).isnan().all(-1)
        anchors, informed = None, ~days.isnan().flatten(1).all(1) & config.anchored
        with torch.autocast(past.device.type, enabled=False):
            if config.anchored:
                anchors = Anchors.of(values, days, config, slots_per_day)
                values, days = anchors.values, anchors.days
            else:
                visible = visible & ~wanted
                values, days = _filled(values, days, length)
        predicted = self._predict(values, days, anchors, calendar, slots_per_day, patches, visible, wanted, length)
        predicted, informed = predicted[..., :height, :width], (informed | visible.any(1))[:, None, None, None]

        result = predicted.masked_fill(~informed, torch.nan)
        output = {"mean_predictions": result[:, length:]} if horizon else {}
        if fills:
            output["reconstruction"] = torch.where(shown.isnan(), result[:, :length], shown)
        if hidden_mask is not None or future_values is not None:
            future = torch.full_like(predicted[:, length:], torch.nan) if future_values is None else future_values
            targets = torch.cat([past.masked_fill(~hidden, torch.nan), future.float()], 1)
            scored = ~targets.isnan() & informed
            errors = ((predicted - targets.nan_to_num()) * scored).square()
            errors = errors if anchors is None else anchors.weighted(errors)
            output["loss"] = errors.sum() / scored.sum().clamp_min(1)
        return UniSTOutput(**output)

    def _predict(
        self,
        values: Tensor,
        days: Tensor,
        anchors: Anchors | None,
        calendar: Tensor,
        slots_per_day: int,
        patches: Patches,
        visible: Tensor,
        wanted: Tensor,
        length: int,
    ) -> Tensor:
        """The values of the `wanted` tokens from the `visible` ones, `(batch, steps, height, width)`."""
        config, inputs, outputs = self.config, Selection(visible), Selection(wanted)
        slots, past_times = list(config.embedding_slots), length // config.patch_length
        embeddings: Any = self.embeddings[slots.index(slots_per_day) if slots_per_day in slots else 0]
        times = embeddings.of_calendar(calendar, slots_per_day, patches.times)[:, :, None]
        positions = patches.positions(config.hidden_size, values.device)
        places = added = times + positions.unflatten(0, (patches.times, -1))
        if anchors is not None:
            features = patches.cut(anchors.features)
            added = places + project(self.anchor_embedding, features.flatten(2)).view(places.shape)
        forecasts, first = past_times < patches.times, added
        if config.flat_encoder_positions and forecasts:
            first = (times + positions[: patches.times, None]).expand_as(places)

        hidden = project(embeddings.values, inputs.take(patches.cut(values))) + inputs.take(first.flatten(1, 2))
        hidden = dropout(hidden, config.dropout * self.training)
        for block in self.encoder:
            hidden = block(hidden, inputs.attention_bias)
        hidden = project(self.decoder_embedding, normalize(self.encoder_norm, hidden))
        hidden = inputs.put(hidden.float(), self.mask_token).view(places.shape) + added
        if self.prompt_network is not None and forecasts:
            earlier = None
            if "period" in config.prompts:
                earlier = project(embeddings.values, patches.cut(days[:, :, length:].movedim(1, -1)).mT)
            prompts = self.prompt_network(values[:, :length], hidden, places[:, past_times:], earlier, patches)
            hidden = torch.cat([hidden[:, :past_times], hidden[:, past_times:] + prompts], 1)
        hidden = hidden.flatten(1, 2)
        for block in self.decoder:
            hidden = block(hidden, queries=outputs if block is self.decoder[-1] else None)

        hidden = normalize(self.decoder_norm, hidden)
        for layer in self.head:
            hidden = project(layer, hidden, None if layer is self.head[-1] else "gelu")
        if anchors is None:
            return patches.join(outputs.put(hidden.float(), 0.0))
        change = self.anchored_head(hidden, outputs.take(features), outputs.take(patches.cut(anchors.changes)))
        return anchors.typical + patches.join(outputs.put(change, 0.0))


def _filled(values: Tensor, days: Tensor, length: int) -> tuple[Tensor, Tensor]:
    """The paper's network has no mark for a gap, so one in a visible patch or an earlier day gets a simple estimate."""
    if not (values[:, :length].isnan().any() or days[:, :, length:].isnan().any()):
        return values.nan_to_num(), days
    level, usual = level_of(values), days.nanmean(1, keepdim=True)
    usual = torch.where(usual.isnan(), level[:, None], usual)
    return torch.where(values.isnan(), level, values), torch.where(days.isnan(), usual, days)


UniSTModel.register_for_auto_class("AutoModel")
