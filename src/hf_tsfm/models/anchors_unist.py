"""What an anchored UniST starts from: simple estimates of every value, from earlier days and from what is visible."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from .fast_ops import project

CONTEXT_WIDTH = 16  # What the decoder tells the head about each value.
_HEAD_WIDTH = 48
_DECAYS = (0.3, 0.8)  # The weight of a step beside that of the next nearer one, in a short and a long view.
_RIDGES = ((0.4, 0.15), (0.85, 0.05))  # Such a decay, and a penalty.
_LARGEST_RATIO = 4.0
_DAMPING = 100.0
_TINY = 1e-12
_WINDOW = (1, 2, 3)


def estimate_count(config: Any) -> int:
    return 2 * (config.period_count - len(config.single_days)) + 7 + 8 * bool(config.single_days)


def feature_count(config: Any) -> int:
    return estimate_count(config) + 10


def _or(values: Tensor, otherwise: Tensor) -> Tensor:
    return torch.where(values.isnan(), otherwise, values)


def _around(values: Tensor) -> Tensor:
    """The sum over each cell and its eight neighbours."""
    padded = functional.pad(values, (1, 1, 1, 1))
    rows = padded[..., :-2, :] + padded[..., 1:-1, :] + padded[..., 2:, :]
    return rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]


def _city(values: Tensor) -> Tensor:
    return values.sum((-2, -1), keepdim=True)


def _nearby(values: Tensor, decay: float) -> Tensor:
    """For each step of `(..., steps, height, width)`, a sum over all steps that favours the nearest."""
    steps = torch.arange(values.shape[-3], device=values.device)
    kernel = (decay ** (steps - steps[:, None]).abs()).clamp_min(1e-15)
    return (kernel @ values.flatten(-2)).view(values.shape)


def _ratio(seen: Tensor, expected: Tensor, prior: Tensor) -> Tensor:
    """How far above or below `expected` things run. It tends to 1 where little was expected, or nothing seen."""
    return ((seen + prior + 1e-30) / (expected + prior + 1e-30)).clamp_max(_LARGEST_RATIO)


def _squash(values: Tensor) -> Tensor:
    return values * (1 + values.square() / 4).sqrt().rsqrt()


def level_of(values: Tensor) -> Tensor:
    """For each step, the mean of its cell's nearest values; or else that of the neighbours, or of the whole window."""
    return _spread(_nearby(values.nan_to_num(), _DECAYS[0]) / _nearby((~values.isnan()).float(), _DECAYS[0]))


def _spread(values: Tensor) -> Tensor:
    if not (unknown := values.isnan()).any():
        return values
    values = _or(values, _around(values.nan_to_num()) / _around((~unknown).float()))
    return _or(values, values.nanmean(_WINDOW, keepdim=True)).nan_to_num()


def _without_odd_days(typical: Tensor, singles: Tensor) -> Tensor:
    """`typical`, moved towards the days most like it. A storm or a holiday among its days then counts little."""
    known, changes = (~singles.isnan()).float(), (singles - typical[:, None]).nan_to_num()
    distances = changes.abs().sum((2, 3, 4)) / known.sum((2, 3, 4))
    nearness = (distances.nan_to_num(torch.inf).amin(1, True) + _TINY) / (distances + _TINY)
    weights = nearness.nan_to_num()[..., None, None, None] ** 4 * known
    return typical + (weights * changes).sum(1) / (weights.sum(1) + 1)


def _weekday_estimates(typical: Tensor, weeks: Tensor, noise: Tensor) -> list[Tensor]:
    """The same weekday's mean without its extremes, such as a holiday; and `typical` in that shape, with less noise."""
    days = torch.cat([_or(weeks, typical[:, None]), typical[:, None]], 1)
    middle = (days.sum(1) - days.amin(1) - days.amax(1)) / (days.shape[1] - 2) if days.shape[1] > 2 else typical
    shaped = [typical * _ratio(pool(middle), pool(typical), 0.1 * pool(noise)) for pool in (_around, _city)]
    return [middle, *shaped, typical * _ratio(*(_nearby(each, 0.6) for each in (middle, typical, 0.1 * noise)))]


def _fitted(typical: Tensor, singles: Tensor, seen: Tensor, known: Tensor, noise: Tensor) -> list[Tensor]:
    """For each step, the mix of earlier days that best gives the nearest visible values: two ridge regressions."""
    inputs = torch.cat([(singles - typical[:, None]).nan_to_num(), typical[:, None]], 1).flatten(3).transpose(1, 2)
    precision = (noise + 0.3 * noise.mean(_WINDOW, keepdim=True) + _TINY).reciprocal().flatten(2)[:, :, None]
    weighted = inputs * precision * known.flatten(2)[:, :, None]
    products = weighted @ torch.cat([inputs, (seen - typical).flatten(2)[:, :, None]], 2).mT
    usual = (inputs[:, :, :-1].square() * precision).sum(3).mean((1, 2))[:, None, None, None]
    identity, shares, fits = torch.eye(inputs.shape[2], device=seen.device), known.mean((2, 3), keepdim=True), []
    for decay, penalty in _RIDGES:
        near = (_nearby(products, decay) / _nearby(shares, decay)).nan_to_num()
        floor = 1e-4 * near[..., -1:, -2:-1] + _TINY
        mix = torch.linalg.solve_ex(near[..., :-1] + (penalty * usual + floor) * identity, near[..., -1:]).result
        fits.append((typical + (mix.nan_to_num().mT @ inputs).view(typical.shape)).clamp_min(0))
    return fits


@dataclass
class Anchors:
    """Tensors are `(batch, steps, height, width, ...)`. A prediction is `typical` plus a weighted sum of `changes`."""

    typical: Tensor
    changes: Tensor  # How each estimate differs from `typical`; and last, the usual size of such a difference.
    features: Tensor
    values: Tensor  # The visible values' standardised differences from `typical`, and 0 elsewhere.
    days: Tensor  # The same of the earlier days, `(batch, days, steps, height, width)`.
    weights: Tensor  # Of squared errors, which puts grids of any size and noise on a par.

    @classmethod
    def of(cls, values: Tensor, days: Tensor, config: Any, slots_per_day: int) -> "Anchors":
        """NaN is unknown. The result follows any shift and scaling of the input: ratios start from its minimum."""
        both = torch.cat([values[:, None], days], 1).nan_to_num(torch.inf).flatten(1)
        low = both.amin(1).nan_to_num(posinf=0)[:, None, None, None]
        values, days = values - low, days - low[:, None]
        days, singles = days.tensor_split([config.period_count - len(config.single_days)], 1)
        known, has_day = (~values.isnan()).float(), (~days.isnan()).float()
        seen = values.nan_to_num()

        sizes = [len(group) for group in config.earlier_days] + [config.like_days / 3] * bool(config.like_days)
        shares = values.new_tensor(sizes).square()[:, None, None, None]
        trust = (has_day * shares).sum(1)
        near_count, near_seen = _nearby(known, _DECAYS[0]), _nearby(seen, _DECAYS[0])
        level = near_seen / near_count
        typical = _or((days.nan_to_num() * shares).sum(1) / trust, seen.sum(1, True) / known.sum(1, True))
        informed = (~typical.isnan()).float()
        typical = _spread(_or(typical, typical.nanmean(1, keepdim=True)))
        typical = _without_odd_days(typical, singles) if config.single_days else typical
        days = _or(days, typical[:, None])

        scale = (typical.sum(1, True) + seen.sum(1, True)) / (typical.shape[1] + known.sum(1, True))
        usual_misses, counts = (
            ((days - typical[:, None]).abs() * has_day).sum((1, 2))[:, None],
            has_day.sum((1, 2))[:, None],
        )
        misses = usual_misses + ((seen - typical).abs() * known).sum(1, True)
        noise = misses / (counts + known.sum(1, True)).clamp_min(1) + 0.02 * scale
        noise = noise + (1 - informed) * 0.5 * scale
        grid_scale, grid_noise = (each.mean(_WINDOW, keepdim=True) + _TINY for each in (scale, noise))
        unit = noise * ((typical + 0.2 * scale) / (1.2 * scale + _TINY)).sqrt()
        divisor = unit + 0.02 * grid_noise

        expected, prior = _nearby(typical * known, _DECAYS[0]), near_count * noise * 0.5
        long_view = (_nearby(each, _DECAYS[1]) for each in (seen, typical * known, known * noise * 0.25))
        city_days = _nearby(_city(days * known[:, None]), _DECAYS[0])
        estimates = [
            *days.unbind(1),
            *(days * _ratio(_city(near_seen)[:, None], city_days, 0.1 * _city(prior)[:, None])).unbind(1),
            typical * _ratio(near_seen, expected, prior),
            typical * _ratio(*long_view),
            typical * _ratio(_around(near_seen), _around(expected), 0.3 * _around(prior)),
            typical + ((near_seen - expected) / near_count).nan_to_num(),
            _or(level, typical),
            *(pool(typical) * scale / (pool(scale) + _TINY) for pool in (_around, _city)),
        ]
        if config.single_days:
            weeks = singles[:, [place for place, day in enumerate(config.single_days) if day % 7 == 0]]
            estimates += _weekday_estimates(typical, weeks, noise)
            for fit in _fitted(typical, singles, seen, known, noise):
                estimates += [fit, fit * _ratio(near_seen, _nearby(fit * known, _DECAYS[0]), 2 * prior)]
        changes = torch.stack([*(each - typical for each in estimates), unit])
        standardised = _squash((seen - typical) * known / divisor)
        described = [
            standardised,
            known,
            near_count.add(1e-4).log() / 4,
            trust / shares.sum(),
            informed,
            (typical / (scale + _TINY) + 0.05).log(),
            (noise / (scale + _TINY) + 0.02).log() + 1,
            (scale / grid_scale + 0.02).log() / 2,
            _squash(functional.pad(typical.diff(dim=1), (0, 0, 0, 0, 1, 0)) / divisor),
            values.new_tensor(slots_per_day / 24).log(),
        ]
        relative = _squash(changes[:-1] / divisor)
        variance = ((usual_misses / counts.clamp_min(1) + 0.05 * scale + noise) / 2).square()  # A storm is not noise.
        return cls(
            typical + low,
            changes.movedim(0, -1),
            torch.cat([relative, torch.stack(torch.broadcast_tensors(*described))]).movedim(0, -1),
            standardised,
            relative[: days.shape[1]].transpose(0, 1),
            1 / (variance + (variance.mean(_WINDOW, keepdim=True) + _TINY) * 3),
        )

    def weighted(self, errors: Tensor) -> Tensor:
        """Squared errors as a loss. The largest are damped, so that a burst after a flat history owns no batch."""
        weights = self.weights[..., : errors.shape[-2], : errors.shape[-1]]
        return _DAMPING * (errors * weights / _DAMPING).log1p()


class AnchoredHead(nn.Module):
    """The same small network for every value: from its features and the decoder's word on it, to weights of changes."""

    def __init__(self, config: Any) -> None:
        super().__init__()
        self.features, self.inner = (
            nn.Linear(feature_count(config) + CONTEXT_WIDTH, _HEAD_WIDTH),
            nn.Linear(_HEAD_WIDTH, _HEAD_WIDTH),
        )
        self.out = nn.Linear(_HEAD_WIDTH, estimate_count(config) + 1)

    def forward(self, context: Tensor, features: Tensor, changes: Tensor) -> Tensor:
        inputs = torch.cat([context.unflatten(-1, (-1, CONTEXT_WIDTH)), features.to(context.dtype)], -1)
        weights = project(self.out, project(self.inner, project(self.features, inputs, "relu"), "relu"))
        return ((weights.float() * 0.25 + 1 / changes.shape[-1]) * changes).sum(-1)
