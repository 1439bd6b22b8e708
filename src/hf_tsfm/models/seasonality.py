"""Finds the periods of a series, and what the series did at the same phase of earlier cycles."""

import torch
from torch import Tensor
from torch.nn import functional

NUM_PERIODS = 4
CYCLES = (1, 3, 8)  # A profile is the mean of one phase over this many earlier cycles.
# Days, weeks and years at the steps that people record data in.
_CALENDAR_PERIODS = (4, 5, 7, 12, 24, 48, 52, 96, 144, 168, 288, 336, 365, 672, 1008, 1440, 2016)
_MAX_MULTIPLE = 14
_TIE_BREAK = 1e-5  # Prefers the shorter of two equal lags by more than rounding can, so batching never flips a choice.


def _distances(values: Tensor, observed: Tensor) -> Tensor:
    """Mean squared difference between observed values at each lag, after removing a straight line."""
    length = values.shape[1]
    count = observed.sum(1, keepdim=True).clamp_min(1)
    time = torch.arange(length, device=values.device) * observed
    time = (time - time.sum(1, keepdim=True) / count) * observed
    values = (values - values.sum(1, keepdim=True) / count) * observed
    values = values - time * (time * values).sum(1, keepdim=True) / time.square().sum(1, keepdim=True).clamp_min(1e-9)
    plain, squared, mask = torch.fft.rfft(torch.stack([values, values.square(), observed]), 2 * length)
    spectra = [2 * ((squared * mask.conj()).real - (plain * plain.conj()).real), (mask * mask.conj()).real]
    total, pairs = torch.fft.irfft(torch.stack(spectra), 2 * length)[..., :length]
    unrelated = 2 * values.square().sum(1, keepdim=True) / count
    return torch.where(pairs > 1.5, total / pairs.clamp_min(1), unrelated) + 1e-3 * unrelated + 1e-6


def find_periods(values: Tensor, observed: Tensor, hints: Tensor | None) -> Tensor:
    """Four candidate periods per series, `(series, 4)`, with 0 where there is none.

    They are the lag at which the series repeats best, its best multiple (the week of a day), and two calendar periods:
    the `hints`, `(series, 2)`, or where a hint is 0 the usual calendar periods that fit best. A lag scores by how far
    its distance dips below those at half and at one and a half times the lag, which a trend or drift does not fake.

    Args:
        values: `(series, steps)` with unit scale, and 0 where not `observed`.
    """
    home = values.device
    if home.type == "mps":  # It has no float64.
        values, observed = values.cpu(), observed.cpu()
    margin = (max(0, 8 - values.shape[1]), 0)
    values, observed = functional.pad(values, margin).double(), functional.pad(observed, margin).double()
    length, device = values.shape[1], values.device
    span = length - observed.argmax(1, keepdim=True)
    distance = _distances(values, observed)

    lags = torch.arange(2, int(0.55 * length) + 1, device=device)
    halves = (distance[:, :-1] + distance[:, 1:]) / 2
    by_half_step = torch.stack([distance[:, :-1], halves], -1).flatten(1)
    dip = 1 - 2 * distance[:, lags] / (by_half_step[:, lags] + by_half_step[:, 3 * lags]) - _TIE_BREAK * lags.log()
    dip = dip.masked_fill(lags > 0.55 * span, -torch.inf)
    score = (dip + 0.05) * (1 - lags / span).clamp_min(0.1) * lags**-0.05
    rough = lags[score.argmax(1, keepdim=True)]
    # The weights that favour short lags also pull a broad peak off its place: look again without them.
    best = lags[dip.masked_fill((lags - rough).abs() > 0.04 * rough, -torch.inf).argmax(1, keepdim=True)]
    best = best * (span >= 4)

    multiples = best * torch.arange(1, _MAX_MULTIPLE + 2, device=device)
    at = distance.gather(1, multiples.clamp_max(length - 1))
    after = torch.where(multiples[:, 2:] < 0.9 * span, at[:, 2:], at[:, :-2])
    multiples = multiples[:, 1:-1]
    gain = (1.05 - 2 * at[:, 1:-1] / (at[:, :-2] + after)) * (1 - multiples / span)
    gain = gain.masked_fill(multiples > 0.7 * span, -torch.inf) - _TIE_BREAK * multiples.clamp_min(1).log()
    top, index = gain.max(1, keepdim=True)
    longer = multiples.gather(1, index) * top.isfinite()

    usual = torch.tensor(_CALENDAR_PERIODS, device=device)
    fits = score[:, (usual - 2).clamp_max(len(lags) - 1)].masked_fill(usual > 0.55 * span, -torch.inf)
    top, index = fits.topk(2)
    periods = torch.cat([best, longer, usual[index] * top.isfinite()], 1).float().to(home)
    if hints is not None:
        periods[:, 2:] = torch.where(hints > 0, hints.to(periods), periods[:, 2:])
    return periods


def phase_profiles(values: Tensor, observed: Tensor, periods: Tensor, past: int, future: int) -> Tensor:
    """Summarise earlier cycles for each of the last `past` steps and the next `future` steps.

    Returns:
        `(series, periods, 5, past + future)`: the phase's mean over each of `CYCLES`, its standard deviation over the
        longest, and the share of those cycles that were observed. A mean with nothing to average takes the next longer.
    """
    (series, length), steps, device = values.shape, past + future, values.device
    cycles = torch.arange(1, CYCLES[-1] + 1, device=device)
    lags = (periods[..., None] * cycles).round().long()
    # Window 0 lies wholly in the left padding: it stands in for cycles before the history, and for no period.
    starts = ((length + future - lags) * (lags > 0)).clamp_min(0)
    rows = torch.arange(series, device=device)[:, None, None]
    earlier, seen = (functional.pad(x, (steps, future)).unfold(1, steps, 1)[rows, starts] for x in (values, observed))

    sums = [part.sum(2) for part in earlier.tensor_split(CYCLES[:-1], 2)]
    counts = [part.sum(2) for part in seen.tensor_split(CYCLES[:-1], 2)]
    total, count = torch.stack(sums).cumsum(0), torch.stack(counts).cumsum(0)
    means = list(total / count.clamp_min(1))
    for index in reversed(range(len(CYCLES) - 1)):
        means[index] = torch.where(count[index] > 0, means[index], means[index + 1])
    spread = ((earlier - means[-1][:, :, None]).mul_(seen).square_().sum(2) / count[-1].clamp_min(1)).sqrt()
    profiles = torch.stack([*means, spread, count[-1] / CYCLES[-1]], 2)

    # More than one period ahead, the profile repeats.
    phase = (torch.arange(future, device=device) % periods.clamp_min(1)[..., None]).long()
    profiles[..., past:] = profiles[..., past:].gather(3, phase[:, :, None].expand(-1, -1, profiles.shape[2], -1))
    return profiles
