"""Domains: series with their instruction and settings, split in time and turned into windows."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from datasets import Dataset

from hf_tsfm.data.mixture import MixedWindows, Source
from hf_tsfm.data.series import series_column, series_values
from hf_tsfm.data.windows import SlidingWindows, Windows, on_training_scale
from hf_tsfm.models.columns import listed
from hf_tsfm.models.frames import notices
from hf_tsfm.training.unitime_config import UniTimeTrainingConfig

_MIXED_EVAL_BATCHES = 16


@dataclass
class Domain:
    """Unset lengths and batch sizes come from the training arguments, and then from the model.

    Args:
        dataset: One row per series.
        instruction: What the data is, in a sentence.
        repeat: How many times an epoch visits each window; above 1 it oversamples a small domain.
        splits: The steps at which training and validation end. By default validation is the last fifth of each series.
        share: With mixed windows, this domain's fixed part of them.
        validation_only: Never train on it.
        credit: Its `name` and `credit` on the model's card.
    """

    dataset: Dataset
    instruction: str = ""
    context_length: int | None = None
    prediction_length: int | None = None
    patch_stride: int | None = None
    batch_size: int | None = None
    repeat: int = 1
    splits: tuple[int, int] | None = None
    share: float | None = None
    validation_only: bool = False
    credit: dict[str, str] | None = None


Feed = tuple[Domain, Windows]


def as_domains(
    data: Dataset | Mapping[str, Dataset | Domain], config: Any, args: UniTimeTrainingConfig
) -> dict[str, Domain]:
    """Named domains with their history and horizon settled."""
    named = data if isinstance(data, Mapping) else {"data": data}
    return {
        name: _with_lengths(each if isinstance(each, Domain) else Domain(each), config, args)
        for name, each in named.items()
    }


def _with_lengths(domain: Domain, config: Any, args: UniTimeTrainingConfig) -> Domain:
    if not isinstance(domain.dataset, Dataset) or not {"freq", "target"} <= set(domain.dataset.column_names):
        raise ValueError("Training takes a Dataset with a row per series. `hf_tsfm.load_series` makes one.")
    history = domain.context_length or args.context_length or config.context_length
    horizon = domain.prediction_length or args.prediction_length
    if horizon is None and args.windows == "series":
        usual = np.median([len(values) for values in series_values(domain.dataset)])
        horizon = int(np.clip(usual // 8, 1, min(96, config.prediction_length)))
    horizon = horizon or config.prediction_length
    for name, value in {"context_length": history, "prediction_length": horizon}.items():
        if value > getattr(config, name):
            raise ValueError(f"`{name}` is {value}, but this model trains on at most {getattr(config, name)}.")
    return replace(domain, context_length=history, prediction_length=horizon)


def _splits(values: np.ndarray, given: tuple[int, int] | None) -> tuple[int, int]:
    """Where training and validation end: as given, or around the last fifth of the observed steps."""
    if given:
        return min(given[0], len(values)), min(given[1], len(values))
    seen = np.flatnonzero(~np.isnan(values).all(1))
    return (int(seen[-max(1, len(seen) // 5)]), int(seen[-1]) + 1) if len(seen) else (0, 0)


def _sliding(domain: Domain, args: UniTimeTrainingConfig, training: bool) -> SlidingWindows:
    assert domain.context_length and domain.prediction_length
    series = [values[:, None] for values in series_values(domain.dataset)]
    freqs = series_column(domain.dataset, "freq")
    if args.windows == "channels" and len({len(values) for values in series}) == 1:
        series, freqs = [np.concatenate(series, 1)], freqs[:1]
    splits = [_splits(values, domain.splits) for values in series]
    if domain.validation_only:
        splits = [(0, end) for _, end in splits]
    if args.windows == "channels":
        series = [on_training_scale(values, split[0] or split[1]) for values, split in zip(series, splits, strict=True)]
    usual_size = args.per_device_train_batch_size if training else args.per_device_eval_batch_size
    return SlidingWindows(
        series,
        [(0, middle) if training else (middle, end) for middle, end in splits],
        freqs,
        domain.instruction,
        history=domain.context_length,
        horizon=domain.prediction_length,
        batch_size=domain.batch_size or usual_size,
        partial=args.windows == "series",
        seed=args.window_seed if training else None,
        limit=None if training else args.eval_batches,
    )


def _sliding_feeds(domains: Mapping[str, Domain], args: UniTimeTrainingConfig, training: bool) -> dict[str, Feed]:
    feeds: dict[str, Feed] = {name: (domain, _sliding(domain, args, training)) for name, domain in domains.items()}
    if short := [name for name, (_, windows) in feeds.items() if not len(windows)]:
        problem = f"The series of {listed(short)} are too short to {'train' if training else 'validate'} on"
        if len(short) == len(feeds):
            raise ValueError(
                f"{problem}." + " Lower `context_length` or `prediction_length`." * (args.windows == "channels")
            )
        notices.warning(f"{problem}, and are left out of that.")
    return {name: feed for name, feed in feeds.items() if name not in short}


def _mixed(domains: list[Domain], config: Any, args: UniTimeTrainingConfig, **settings: int) -> MixedWindows:
    if not config.history_tiers:
        raise ValueError("Mixed windows vary in length, which needs a model with `history_tiers`.")
    sources = []
    for domain in domains:
        end = domain.splits[domain.validation_only] if domain.splits else None
        series = [values[:end] for values in series_values(domain.dataset)]
        sources.append(Source(series, series_column(domain.dataset, "freq"), domain.instruction, domain.share))
    history, horizon = args.context_length or config.context_length, args.prediction_length or config.prediction_length
    return MixedWindows(sources, history=history, horizon=horizon, patch=config.patch_length, **settings)


def training_feeds(domains: Mapping[str, Domain], config: Any, args: UniTimeTrainingConfig) -> dict[str, Feed]:
    chosen = {name: domain for name, domain in domains.items() if not domain.validation_only}
    if not chosen:
        raise ValueError("There is no data to train on. Give some with `data`.")
    if args.windows != "mixed":
        return _sliding_feeds(chosen, args, True)
    if args.max_steps < 1:
        raise ValueError("Mixed windows are drawn without end. Set `max_steps`.")
    batches = args.max_steps * args.gradient_accumulation_steps * args.world_size
    size = args.per_device_train_batch_size
    windows = _mixed(list(chosen.values()), config, args, batch_size=size, batches=batches, seed=args.window_seed)
    return {f"a mix of {listed(list(chosen))}": (Domain(next(iter(chosen.values())).dataset), windows)}


def validation_feeds(domains: Mapping[str, Domain], config: Any, args: UniTimeTrainingConfig) -> dict[str, Feed]:
    """The end of every domain; or, since mixed windows train on whole series, the domains that they leave out."""
    if args.windows != "mixed":
        return _sliding_feeds(domains, args, False)
    settings = {"batch_size": args.per_device_eval_batch_size, "batches": args.eval_batches or _MIXED_EVAL_BATCHES}
    return {
        name: (domain, _mixed([domain], config, args, seed=0, **settings))
        for name, domain in domains.items()
        if domain.validation_only
    }
