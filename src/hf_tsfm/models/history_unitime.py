"""Long, variable history for UniTime: tokens at several resolutions, aligned with the series' own periods."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from .configuration_unitime import UniTimeConfig
from .fast_ops import project
from .layers_unitime import GatedPatchEmbedding
from .seasonality import CYCLES, NUM_PERIODS, find_periods, phase_profiles

_NUM_PROFILES = NUM_PERIODS * len(CYCLES)
_NUM_GUIDES = _NUM_PROFILES + NUM_PERIODS + 1  # Profiles, their spreads, and the last value.
_NUM_FACTS = 3 * _NUM_PROFILES + 2 * NUM_PERIODS + 3
_OLD_WEIGHT = 0.002  # Of a pooled step against a recent one, in a series' level and scale.
_INPUT_LIMIT = 10.0


@dataclass
class HistoryTokens:
    tokens: Tensor  # (series, history + future patches, hidden)
    positions: Tensor  # (history + future patches,)
    present: Tensor  # (series, history + future patches); false before a series starts
    guides: Tensor  # (series, future patches, patch, guides): the curves that the head mixes


def recency_weights(observed: Tensor, config: UniTimeConfig) -> Tensor:
    """Weights for masked normalisation that let the full-resolution part of a history set its level and scale."""
    assert config.history_tiers
    weights = observed.clone()
    weights[:, : -config.history_tiers[0][1] * config.patch_length] *= _OLD_WEIGHT
    return weights


def _last(tensor: Tensor, steps: int) -> Tensor:
    """The last `steps` steps, padded on the left with zeros."""
    return functional.pad(tensor, (steps - tensor.shape[-1], 0))


def _masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    return (values * mask).sum(-1) / mask.sum(-1).clamp_min(1)


def _log_size(size: Tensor) -> Tensor:
    return (size + 0.003).log() / 2 + 0.7


def _patches(channels: Tensor, patch: int) -> Tensor:
    """`(series, channels, steps)` to `(series, patches, channels * patch)`."""
    return channels.unflatten(2, (-1, patch)).transpose(1, 2).flatten(2)


def _profile_errors(values: Tensor, observed: Tensor, means: Tensor, support: Tensor, patch: int) -> Tensor:
    """How well each profile has fitted lately: overall, on the last patch, and apart from its level."""
    mask = (observed[:, None] * (support > 0))[:, :, None]
    errors = values[:, None, None] - means
    sizes = errors.abs()
    unbiased = (errors - _masked_mean(errors, mask)[..., None]).abs()
    fits = [
        _masked_mean(sizes, mask),
        _masked_mean(sizes[..., -patch:], mask[..., -patch:]),
        _masked_mean(unbiased, mask),
    ]
    return (_log_size(torch.cat(fits, 2)) * mask.amax(-1)).flatten(1)


class HistoryEmbedding(nn.Module):
    """Turns a normalised history into tokens: pooled old patches, recent patches, then one token per future patch.

    Recent and future steps carry the mean of their phase in earlier cycles, so the backbone weighs ready-made seasonal
    forecasts instead of learning to copy across hundreds of steps. Left padding changes nothing.
    """

    def __init__(self, config: UniTimeConfig) -> None:
        super().__init__()
        assert config.history_tiers
        self.patch, self.tiers = config.patch_length, config.history_tiers
        self.origin = config.backbone_config.n_positions - config.series_slots + sum(count for _, count in self.tiers)
        channels = 2 + _NUM_PROFILES + NUM_PERIODS
        self.recent = GatedPatchEmbedding(channels * self.patch, (1 + NUM_PERIODS) * self.patch, config.hidden_size)
        self.pooled = nn.Linear(3 * self.patch, config.hidden_size)
        self.facts = nn.Linear(_NUM_FACTS, config.hidden_size)

    def forward(self, values: Tensor, observed: Tensor, horizon: int, hints: Tensor | None) -> HistoryTokens:
        patch = self.patch
        past = patch * min(self.tiers[0][1], -(-values.shape[1] // patch))
        future = patch * -(-horizon // patch)
        age = observed.flip(1).argmax(1, keepdim=True)
        latest = values.gather(1, values.shape[1] - 1 - age)
        periods = find_periods(values, observed, hints)
        profiles = phase_profiles(values, observed, periods, past, future)
        spreads, support = profiles[:, :, -2], profiles[:, :, -1]
        means = torch.where(support[:, :, None] > 0, profiles[:, :, : len(CYCLES)], latest[..., None, None])

        recent, seen = _last(values, past), _last(observed, past)
        paired = seen[:, 1:] * seen[:, :-1]
        changes = recent.diff() * paired
        usual_change = _masked_mean(changes.abs(), paired)[:, None]
        own = torch.stack([recent, _last(changes / (usual_change + 0.003), past) / 2, seen], 1)
        own = functional.pad(own, (0, future))
        curves = torch.cat([means.flatten(1, 2), spreads], 1)
        inputs = torch.cat([own[:, :2], curves], 1).clamp(-_INPUT_LIMIT, _INPUT_LIMIT)
        tokens = self.recent(_patches(inputs, patch), _patches(torch.cat([own[:, 2:], support], 1), patch))

        old, ends = self._pooled_patches(values, observed)
        facts = [
            _profile_errors(recent, seen, means[..., :past], support[..., :past], patch),
            periods.log1p() / 3,
            _masked_mean((support[..., :past] > 0).float(), seen[:, None]),
            latest.clamp(-_INPUT_LIMIT, _INPUT_LIMIT),
            _log_size(usual_change),
            observed.sum(1, keepdim=True).log1p() / 2 - 2,
        ]
        if ends:
            tokens = torch.cat([project(self.pooled, old), tokens], 1)
        tokens = tokens + project(self.facts, torch.cat(facts, 1))[:, None]

        # A token is present if its newest step is no older than the series' first observation.
        ends = [*ends, *range(past - patch, -future - 1, -patch)]
        span = values.shape[1] - observed.argmax(1, keepdim=True)
        positions = torch.arange(len(ends), device=values.device) + self.origin + future // patch - len(ends)
        guides = torch.cat([curves[..., past:], latest[..., None].expand(-1, -1, future)], 1)
        present = torch.tensor(ends, device=values.device) < span
        return HistoryTokens(tokens, positions, present, guides.mT.unflatten(1, (-1, patch)))

    def _pooled_patches(self, values: Tensor, observed: Tensor) -> tuple[Tensor, list[int]]:
        """Mean, spread and coverage of the older tiers, oldest first, and how many steps back each patch ends."""
        patches = [values.new_zeros(len(values), 0, 3 * self.patch)]
        ends: list[int] = []
        offset = self.tiers[0][1] * self.patch
        for pooling, count in self.tiers[1:]:
            width = pooling * self.patch
            count = min(count, -((offset - values.shape[1]) // width))
            if count <= 0:
                break
            part, seen = (_last(x[:, :-offset], count * width).unflatten(1, (-1, pooling)) for x in (values, observed))
            mean = _masked_mean(part, seen)
            channels = torch.stack([mean, _masked_mean((part - mean[..., None]).abs(), seen), seen.mean(-1)], 1)
            patches.insert(0, _patches(channels.asinh(), self.patch))
            ends[:0] = range(offset + (count - 1) * width, offset - 1, -width)
            offset += count * width
        return torch.cat(patches, 1), ends


class MixingHead(nn.Module):
    """Forecasts a patch from its token: per output level, a mix of the guide curves plus a scaled correction."""

    def __init__(self, config: UniTimeConfig) -> None:
        super().__init__()
        self.levels = len(config.quantile_levels or [0.5])
        self.sizes = [_NUM_GUIDES, config.patch_length]
        # One row shared by all levels moves them together; the last output is the correction's log scale.
        self.linear = nn.Linear(config.hidden_size, (self.levels + 1) * sum(self.sizes) + 1)

    def forward(self, hidden: Tensor, guides: Tensor) -> Tensor:
        outputs = project(self.linear, hidden).to(guides.dtype)
        rows = outputs[..., :-1].unflatten(-1, (-1, self.levels + 1))
        weights, correction = (rows[..., 1:] + rows[..., :1]).split(self.sizes, 2)
        gain = (3 * torch.tanh(outputs[..., -1:, None] / 3)).exp()
        with torch.autocast(hidden.device.type, enabled=False):
            return (0.1 * (guides @ weights) + 0.25 * gain * correction).flatten(1, 2)
