"""Windows of grids as the tensors of `UniSTModel.forward`: one grid and one mask a batch."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.random import Generator

from hf_tsfm.data.grids import Grid
from hf_tsfm.models.calendar_unist import Calendar, frames_at
from hf_tsfm.models.grids_unist import grid_values, read_windows, scaled, value_range
from hf_tsfm.models.masking_unist import draw_mask
from hf_tsfm.training import unist_augmentation as augmentation
from hf_tsfm.training.batches import DomainBatches


class GridWindows:
    """The windows of one channel each whose futures lie in the steps from `first` to `end`. Nothing later is kept.

    Args:
        fraction: Keep only this share of the windows, the latest.
        batches: Batches an epoch, in place of as many as visit each window once.
    """

    def __init__(
        self,
        grid: Grid,
        config: Any,
        first: int,
        end: int,
        batch_size: int,
        batches: int | None = None,
        fraction: float = 1.0,
    ) -> None:
        values, length, horizon = grid_values(grid.values[:end]), config.context_length, config.prediction_length
        low, high = (each[:, None, None] for each in value_range(values[: first or end], (0, 2, 3)))
        self.values, self.calendar = scaled(values, low, high), grid.calendar
        seen = np.cumsum(np.pad(~np.isnan(self.values).all((2, 3)), ((1, 0), (0, 0))), 0)
        origins = np.arange(max(first, length), len(values) - horizon + 1)
        origins = origins[len(origins) - int(np.ceil(round(fraction * len(origins), 6))) :]
        usable = (seen[origins] > seen[origins - length]) & (seen[origins + horizon] > seen[origins])
        rows, self.channels = np.nonzero(usable)
        self.origins, self.batch_size = origins[rows], batch_size
        self.whole = -(-len(rows) // batch_size)
        self.count = batches if batches and self.whole else self.whole

    def chosen(self, index: int, seed: list[int] | None) -> np.ndarray:
        """The windows of a batch: shuffled; or else in order, and evenly spaced if there are too few batches."""
        total, size = len(self.origins), self.batch_size
        if seed is None:
            order = np.linspace(0, total - 1, min(total, self.count * size)).round().astype(int)
        else:
            lap, index = divmod(index, self.whole)
            order = np.random.default_rng([*seed, lap]).permutation(total)
        return order[index * size : (index + 1) * size]


class GridBatches(DomainBatches):
    """Without a `seed`, as in validation, the masks take turns and nothing is varied."""

    def __init__(self, feeds: Mapping[str, GridWindows], config: Any, args: Any, seed: int | None = None) -> None:
        self.feeds, self.config, self.masks, self.ratio = list(feeds.values()), config, args.masks, args.mask_ratio
        self.augment = args.augment and seed is not None
        super().__init__({name: each.count for name, each in feeds.items()}, seed)

    def inputs(self, domain: int, index: int, rng: Generator) -> dict[str, Any]:
        feed, config = self.feeds[domain], self.config
        chosen = feed.chosen(index, None if self.seed is None else [self.seed, self.epoch, domain])
        kind = self.masks[index % len(self.masks) if self.seed is None else rng.integers(len(self.masks))]
        origins, channels, calendar = feed.origins[chosen], feed.channels[chosen], feed.calendar
        values = augmentation.cropped(feed.values, config.tile_size, self.augment, rng)
        if self.augment:
            origins, first = augmentation.with_short_history(origins, feed.origins, calendar.slots, rng)
            values = augmentation.varied(values[first : origins.max() + config.prediction_length], calendar.slots, rng)
            origins, calendar = origins - first, Calendar(calendar.slots, calendar.first + first)
        starts = origins - config.context_length
        if kind == "temporal":
            arrays = read_windows(values, starts, channels, calendar, config, origins)
            arrays["future_values"] = frames_at(
                values, origins[:, None] + np.arange(config.prediction_length), channels
            )
        else:
            arrays = read_windows(values, starts, channels, calendar, config)
            arrays["hidden_mask"] = self._mask(kind, arrays, rng)
        return {"slots_per_day": calendar.slots, **{name: torch.from_numpy(each) for name, each in arrays.items()}}

    def _mask(self, kind: str, arrays: dict[str, np.ndarray], rng: Generator) -> np.ndarray:
        config, (batch, steps, *sides) = self.config, arrays["past_values"].shape
        if self.augment and config.anchored:
            return augmentation.varied_mask(kind, arrays["past_period_values"], rng)
        tokens = (batch, steps // config.patch_length, *(-(-side // config.patch_size) for side in sides))
        return draw_mask(kind, tokens, self.ratio, rng)
