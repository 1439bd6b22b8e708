"""UniTime (Liu et al., 2024): one forecaster for many domains, steered by a sentence."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import GPT2Config, GPT2Model, PreTrainedModel, initialization
from transformers.utils import ModelOutput

from .configuration_unitime import UniTimeConfig
from .fast_ops import dropout, project
from .history_unitime import HistoryEmbedding, MixingHead, recency_weights
from .layers_unitime import GatedPatchEmbedding, Instructions, LightDecoderLayer, run_backbone

# Saving a model copies the files that this one imports, so this import ships the pipeline.
from .pipeline_unitime import UniTimePipeline  # noqa: F401
from .publishing import PublishMixin


@dataclass
class UniTimeOutput(ModelOutput):
    """Predictions are in the units of `past_values`.

    Args:
        loss: The training loss, if `future_values` were given.
        mean_predictions: `(batch, horizon, channels)`. A long-history model with quantiles gives their mean.
        backcast: The reconstructed history, `(batch, history, channels)`. Long-history models have none.
        quantile_predictions: `(batch, horizon, channels, levels)`, ascending, if the config has `quantile_levels`.
        embeddings: The backbone's mean state over the history's tokens, `(batch, channels, hidden_size)`.
        forecast_loss: The forecast's part of `loss`.
    """

    loss: Tensor | None = None
    mean_predictions: Tensor | None = None
    backcast: Tensor | None = None
    quantile_predictions: Tensor | None = None
    embeddings: Tensor | None = None
    forecast_loss: Tensor | None = None


@dataclass
class _Normalized:
    """What either form of the network predicts for each channel, before the normalisation is undone."""

    embeddings: Tensor  # (series, hidden)
    point: Tensor  # (series, horizon)
    quantiles: Tensor | None  # (series, horizon, levels)
    backcast: Tensor | None = None  # (series, history)


def _by_channel(tensor: Tensor) -> Tensor:
    """`(batch, steps, channels)` to `(batch * channels, steps)`."""
    return tensor.transpose(1, 2).flatten(0, 1)


def _mean(losses: Tensor, weights: Tensor) -> Tensor:
    return (losses * weights).sum() / weights.sum().clamp_min(1e-9)


def _squash(values: Tensor) -> Tensor:
    """Increasing, so quantiles stay quantiles; a square root far out, so one spike does not own a batch."""
    return values * (1 + values.square() / 4).pow(-0.25)


class UniTimeModel(PublishMixin, PreTrainedModel):
    """Forecasts each channel on its own from its history and an instruction."""

    config_class = UniTimeConfig
    base_model_prefix = "unitime"
    main_input_name = "past_values"
    input_modalities = ("time", "text")
    supports_gradient_checkpointing = True
    _supports_sdpa = True
    _keep_in_fp32_modules_strict = ["wpe", "ln_1", "ln_2", "ln_f", "attention_norm", "mlp_norm", "pad_token"]

    def __init__(self, config: UniTimeConfig) -> None:
        super().__init__(config)
        width = config.hidden_size
        self.backbone = GPT2Model(config.backbone_config)
        self.pad_token = nn.Parameter(torch.empty(width))
        if config.history_tiers:
            self.history_embedding = HistoryEmbedding(config)
            self.mixing_head = MixingHead(config)
        else:
            heads = config.decoder_heads or config.backbone_config.n_head
            self.patch_embedding = GatedPatchEmbedding(config.patch_length, config.patch_length, width)
            self.decoder = nn.Sequential(
                *(LightDecoderLayer(width, heads, config.decoder_dropout) for _ in range(config.decoder_layers))
            )
            self.head = nn.Linear(width * config.max_tokens, config.context_length + config.prediction_length)
            if config.quantile_levels:
                self.quantile_head = nn.Linear(width, config.prediction_length * len(config.quantile_levels))
        self.post_init()

    @classmethod
    def from_backbone(cls, name: str = "openai-community/gpt2", **settings: Any) -> "UniTimeModel":
        """A new model around the first blocks of a pretrained GPT-2. `settings` are fields of [`UniTimeConfig`]."""
        overrides = {"n_layer": 6, **settings.pop("backbone_config", {})}
        backbone_config = GPT2Config.from_pretrained(name, **overrides)
        model = cls(UniTimeConfig(backbone_config=backbone_config, **settings))
        weights = GPT2Model.from_pretrained(name).state_dict()
        model.backbone.load_state_dict({key: weights[key] for key in model.backbone.state_dict()})
        return model

    def _init_weights(self, module: nn.Module) -> None:
        if module is self:
            initialization.normal_(self.pad_token, std=0.02 if self.config.history_tiers else 1.0)
        elif isinstance(module, nn.Linear):  # PyTorch's default, which the authors' layers have.
            for parameter in module.parameters():
                initialization.uniform_(parameter, -(module.in_features**-0.5), module.in_features**-0.5)
        else:
            super()._init_weights(module)

    def get_input_embeddings(self) -> nn.Module:
        return self.backbone.wte

    def set_input_embeddings(self, value: nn.Module) -> None:
        self.backbone.wte = value

    def forward(
        self,
        past_values: Tensor,
        past_observed_mask: Tensor | None = None,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        patch_stride: int | None = None,
        prediction_length: int | None = None,
        future_values: Tensor | None = None,
        seasonal_periods: Tensor | None = None,
    ) -> UniTimeOutput:
        """
        Args:
            past_values: `(batch, history, channels)`. NaN is unobserved.
            past_observed_mask: The same shape, 0 where a value is unobserved.
            input_ids: The instruction: `(1, tokens)` for the whole batch, or `(batch, tokens)`.
            attention_mask: 0 where `input_ids` is padding, on either side.
            patch_stride: Overrides the config's.
            prediction_length: Defaults to the length of `future_values`, or else the config's.
            future_values: `(batch, horizon, channels)` targets, for a loss. NaN is left out of it.
            seasonal_periods: `(batch, 2)` periods in steps that the calendar suggests, 0 for none. Only long-history
                models read them.
        """
        config = self.config
        horizon = self._check_shapes(past_values, future_values, prediction_length)
        batch, _, channels = past_values.shape
        if input_ids is None or not config.use_instruction:
            input_ids, attention_mask = past_values.new_zeros(1, 0), None
        instructions = Instructions.of_batch(input_ids, attention_mask, batch, channels)

        history = _by_channel(past_values)[:, -config.context_length :]
        history = history.to(torch.promote_types(history.dtype, torch.float32))
        known = ~history.isnan()
        if past_observed_mask is not None:
            known = known & (_by_channel(past_observed_mask)[:, -config.context_length :] != 0)
        history = history.masked_fill(~known, 0)
        observed = known.to(history.dtype)
        if self.training and config.mask_rate:
            observed = observed * (torch.rand_like(observed) >= config.mask_rate)
        loc, scale = self._statistics(history.detach(), observed)
        precision = torch.promote_types(self.pad_token.dtype, torch.float32)
        values, observed = ((history - loc) / scale * observed).to(precision), observed.to(precision)

        if config.history_tiers:
            hints = (
                None if seasonal_periods is None else seasonal_periods.expand(batch, 2).repeat_interleave(channels, 0)
            )
            result = self._predict_from_tiers(values, observed, instructions, horizon, hints)
        else:
            stride = config.patch_stride if patch_stride is None else patch_stride
            result = self._predict_from_patches(values, observed, instructions, horizon, stride)

        def restore(tensor: Tensor) -> Tensor:
            shape = (-1,) + (1,) * (tensor.ndim - 1)
            return (tensor * scale.view(shape) + loc.view(shape)).unflatten(0, (batch, channels)).transpose(1, 2)

        loss = forecast_loss = None
        if future_values is not None:
            future = (_by_channel(future_values) - loc) / scale
            loss, forecast_loss = self._losses(result, future, (history - loc) / scale, known, scale)
        return UniTimeOutput(
            loss=loss,
            mean_predictions=restore(result.point),
            backcast=None if result.backcast is None else restore(result.backcast),
            quantile_predictions=None if result.quantiles is None else restore(result.quantiles.sort().values),
            embeddings=result.embeddings.unflatten(0, (batch, channels)),
            forecast_loss=forecast_loss,
        )

    def _check_shapes(self, past: Tensor, future: Tensor | None, horizon: int | None) -> int:
        config = self.config
        if past.ndim != 3 or not past.numel():
            raise ValueError(f"`past_values` has shape {tuple(past.shape)}; expected (batch, history, channels).")
        if past.shape[1] > config.context_length and not config.history_tiers:
            raise ValueError(f"The history has {past.shape[1]} steps; pass only the last {config.context_length}.")
        if horizon is None:
            horizon = config.prediction_length if future is None else future.shape[1]
        if not 1 <= horizon <= config.prediction_length:
            raise ValueError(
                f"One pass predicts 1 to {config.prediction_length} steps, not {horizon}. The pipeline goes further."
            )
        expected = (past.shape[0], horizon, past.shape[2])
        if future is not None and future.shape != expected:
            raise ValueError(f"`future_values` has shape {tuple(future.shape)}; expected {expected}.")
        return horizon

    def _statistics(self, history: Tensor, observed: Tensor) -> tuple[Tensor, Tensor]:
        """Level and scale of each series, from its observed values only."""
        weights = recency_weights(observed, self.config) if self.config.history_tiers else observed
        weights = weights / weights.sum(1, keepdim=True).clamp_min(1e-9)
        loc = (history * weights).sum(1, keepdim=True)
        variance = ((history - loc).square() * weights).sum(1, keepdim=True)
        floor = 1e-12 * loc.square() + 1e-24 if self.config.history_tiers else 1e-5
        return loc, (variance + floor).sqrt()

    def _predict_from_patches(
        self, values: Tensor, observed: Tensor, instructions: Instructions, horizon: int, stride: int
    ) -> _Normalized:
        """The paper's network."""
        config, (series, length), device = self.config, values.shape, values.device
        patch = config.patch_length
        if not 1 <= stride <= patch:
            raise ValueError(f"`patch_stride` is {stride}; it must be between 1 and the patch length {patch}.")
        padding = patch - length if length <= patch else length % stride and patch - length % stride
        padded = functional.pad(torch.stack([values, observed]), (0, padding), mode="replicate")
        tokens = dropout(self.patch_embedding(*padded.unfold(2, patch, stride)), config.patch_dropout * self.training)
        count = tokens.shape[1]
        if count > config.max_tokens:
            raise ValueError(f"The history makes {count} patches, over the budget of {config.max_tokens} tokens.")
        instructions.check_fit(config.max_tokens - count)
        lengths = instructions.spread(instructions.lengths)[:, None]
        words, tokens = run_backbone(self.backbone, instructions, tokens, lengths + torch.arange(count, device=device))

        # Each series reads its own words, then its patches, then the padding token up to the budget.
        pool = torch.cat([words.flatten(0, 1), tokens.flatten(0, 1), self.pad_token[None].to(tokens.dtype)])
        places = torch.arange(config.max_tokens, device=device)
        first_patch = words.shape[0] * words.shape[1] + count * torch.arange(series, device=device)[:, None]
        index = torch.where(places < lengths + count, first_patch + places - lengths, len(pool) - 1)
        index = torch.where(places < lengths, instructions.owner[:, None] * words.shape[1] + places, index)
        hidden = self.decoder[0](pool, index) if self.decoder else functional.embedding(index, pool)
        hidden = self.decoder[1:](hidden)

        rows = slice(config.context_length - length, config.context_length + horizon)
        outputs = project(self.head, hidden.mT.flatten(1), rows=rows).to(values.dtype)
        backcast, point = dropout(outputs, config.head_dropout * self.training).split([length, horizon], 1)
        quantiles = None
        if config.quantile_levels:
            offsets = project(self.quantile_head, hidden.mean(1), rows=slice(horizon * len(config.quantile_levels)))
            quantiles = outputs[:, length:, None] + offsets.unflatten(1, (horizon, -1))
        return _Normalized(tokens.mean(1), point, quantiles, backcast)

    def _predict_from_tiers(
        self, values: Tensor, observed: Tensor, instructions: Instructions, horizon: int, hints: Tensor | None
    ) -> _Normalized:
        """The long-history network."""
        config = self.config
        instructions.check_fit(config.backbone_config.n_positions - config.series_slots)
        history = self.history_embedding(values, observed, horizon, hints)
        past = history.tokens.shape[1] - history.guides.shape[1]
        is_future = torch.arange(history.tokens.shape[1], device=values.device)[:, None] >= past
        tokens = dropout(history.tokens, config.patch_dropout * self.training) + is_future * self.pad_token
        _, hidden = run_backbone(self.backbone, instructions, tokens, history.positions, history.present)
        outputs = self.mixing_head(hidden[:, past:], history.guides)[:, :horizon]
        present = history.present[:, :past, None]
        embeddings = (hidden[:, :past] * present).sum(1) / present.sum(1)
        return _Normalized(embeddings, outputs.mean(-1), outputs if config.quantile_levels else None)

    def _losses(
        self, result: _Normalized, future: Tensor, history: Tensor, known: Tensor, scale: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The whole loss and the forecast's part, from normalised targets."""
        config = self.config
        weights = (~future.isnan()).to(result.point.dtype)
        future = future.nan_to_num(0.0).to(weights.dtype)
        if config.history_tiers:
            # Scale-free, so that series of any size train together; near steps count for more than far ones.
            weights = weights * (8 + torch.arange(future.shape[1], device=future.device)).rsqrt()
            if result.quantiles is None:
                loss = _mean((_squash(future) - _squash(result.point)).square(), weights)
            else:
                loss = _mean(self._pinball(_squash(future), _squash(result.quantiles)), weights)
            return loss, loss

        assert result.backcast is not None
        errors = ((future - result.point) * scale).square()
        past_errors = ((history - result.backcast) * scale).square()
        loss = forecast_loss = _mean(errors, weights)
        if config.use_reconstruction and config.loss_weighting == "joint":
            loss = _mean(torch.cat([past_errors, errors], 1), torch.cat([known, weights], 1))
        elif config.use_reconstruction:
            loss = loss + _mean(past_errors, known)
        if result.quantiles is not None:
            pinball = _mean(self._pinball(future, result.quantiles) * scale, weights)
            loss, forecast_loss = loss + pinball, forecast_loss + pinball
        return loss, forecast_loss

    def _pinball(self, targets: Tensor, quantiles: Tensor) -> Tensor:
        """Twice the pinball loss averaged over levels, which for the median alone is the absolute error."""
        errors = targets[..., None] - quantiles
        return (errors.abs() + errors * (2 * errors.new_tensor(self.config.quantile_levels) - 1)).mean(-1)


UniTimeModel.register_for_auto_class("AutoModel")
