"""A grid with its times, and the Hugging Face dataset that holds grids."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any
from uuid import uuid4

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from datasets import Dataset

from hf_tsfm.data.examples import SPLITS
from hf_tsfm.models.calendar_unist import DAY_SECONDS, Calendar, clock_time, slots_per_day
from hf_tsfm.models.frequency import to_offset
from hf_tsfm.models.grids_unist import as_array, check_size

GRID_COLUMNS = ("id", "timestamp", "freq", "channels", "values")


@dataclass
class Grid:
    """Values on a regular grid in time and space. Every day has the same number of steps, as on a wall clock.

    Args:
        values: `(steps, channels, height, width)` or `(steps, height, width)`. NaN is unobserved.
        start: The local time of the first step.
        freq: The step, which must divide a day.
        channels: Their names. They default to their numbers.
        bounds: South, north, west and east in degrees, if known. Row 0 is then the northernmost.
        splits: The steps at which the training and validation parts end, if the source prescribes them.
    """

    values: np.ndarray
    start: Any
    freq: str
    channels: Any = None
    bounds: Any = None
    splits: tuple[int, int] | None = None

    def __post_init__(self) -> None:
        self.values, self.start = as_array(self.values), clock_time(self.start)
        if isinstance(self.values, np.ma.MaskedArray):
            self.values = np.ma.filled(self.values.astype(np.float64), np.nan)
        slots_per_day(self.freq)
        self.freq, count = to_offset(self.freq).freqstr, self.frames.shape[1]
        check_size(len(self.values), self.values.shape[1:])
        self.channels = [str(name) for name in (range(count) if self.channels is None else self.channels)]
        if len(self.channels) != count:
            raise ValueError(
                f"There are {len(self.channels)} channel names for {count} channels. The axes must be steps, channels, "
                "height and width."
            )

    @property
    def frames(self) -> np.ndarray:
        """`values`, always with a channel axis."""
        return self.values[:, None] if self.values.ndim == 3 else self.values

    @property
    def calendar(self) -> Calendar:
        return Calendar.of(self.start, self.freq)

    @property
    def timing(self) -> dict[str, Any]:
        """The arguments that a pipeline takes beside the values."""
        return {"start": self.start, "freq": self.freq}

    def times(self, steps: Any) -> pd.DatetimeIndex:
        return self.start + pd.to_timedelta(np.asarray(steps) * (DAY_SECONDS / slots_per_day(self.freq)), "s")

    def following(self, values: np.ndarray) -> "Grid":
        """The grid of `values` that come after these."""
        return replace(self, values=values, start=self.times([len(self.values)])[0], splits=None)

    def table(self, name: str = "value") -> pd.DataFrame:
        """A row for each step, channel and cell."""
        steps, _, height, width = self.frames.shape
        axes = {"timestamp": self.times(range(steps)), "channel": self.channels, "row": range(height)}
        index = pd.MultiIndex.from_product([*axes.values(), range(width)], names=[*axes, "column"])
        return pd.DataFrame({name: self.frames.ravel()}, index).reset_index()


def place_frames(times: pd.DatetimeIndex, frames: np.ndarray, freq: str, aggregate: str | None) -> np.ndarray:
    """Frames in any order, on regular steps from the earliest. Steps without one are NaN; identical ones collapse."""
    steps = np.asarray((times - times.min()) / pd.Timedelta(seconds=DAY_SECONDS / slots_per_day(freq)))
    if (off := steps % 1 != 0).any():
        raise ValueError(f"The time {times[off.argmax()]} is not a whole number of {freq} steps after {times.min()}.")
    steps, flat = steps.astype(int), frames.reshape(len(frames), -1)
    check_size(
        int(steps.max()) + 1, frames.shape[1:], f"Check the times: they run from {times.min()} to {times.max()}."
    )
    values = np.full((steps.max() + 1, flat.shape[1]), np.nan)
    values[steps] = flat
    if aggregate is not None:
        groups = pd.DataFrame(flat, dtype=float).groupby(steps)
        combined = groups.agg(aggregate).where(groups.count() > 0)
        values[combined.index] = combined
    elif (clash := ~((values[steps] == flat) | (np.isnan(values[steps]) & np.isnan(flat))).all(1)).any():
        raise ValueError(
            f"The time {times[clash].min()} has several frames that differ. Combine them with `aggregate`, such as sum."
        )
    return values.reshape(-1, *frames.shape[1:])


def grid_dataset(grids: Mapping[str, Grid]) -> Dataset:
    """A dataset with a row for each step of each grid: `GRID_COLUMNS`, and its `bounds` and `part` if known."""
    tables = []
    for name, grid in grids.items():
        values, steps = pa.array(grid.frames.astype(np.float64).ravel()), len(grid.values)
        for size in grid.frames.shape[:0:-1]:
            values = pa.ListArray.from_arrays(np.arange(0, len(values) + 1, size, dtype=np.int32), values)
        times = grid.times(range(steps)).as_unit("us")
        columns = [[name] * steps, times, [grid.freq] * steps, [grid.channels] * steps, values]
        parts = [None] * steps if grid.splits is None else np.take(SPLITS, np.digitize(range(steps), grid.splits))
        known = {
            "bounds": pa.array([grid.bounds] * steps, pa.list_(pa.float64())),
            "part": pa.array(parts, pa.string()),
        }
        tables.append(pa.table(dict(zip(GRID_COLUMNS, columns, strict=True)) | known))
    return Dataset(pa.concat_tables(tables), fingerprint=uuid4().hex)


def holds_grids(dataset: Dataset) -> bool:
    return set(GRID_COLUMNS) <= set(dataset.column_names)


def dataset_grids(dataset: Dataset) -> dict[str, Grid]:
    """The grids of a dataset, by id."""
    if not holds_grids(dataset):
        raise ValueError(f"A dataset of grids has the columns {', '.join(GRID_COLUMNS)}.")
    table, grids = dataset.with_format("arrow")[:], {}
    for name in table["id"].unique().to_pylist():
        rows = table.filter(pc.equal(table["id"], name))
        values, shape = rows["values"], [len(rows)]
        for _ in range(3):
            sizes = pc.list_value_length(values).unique().to_pylist()
            if len(sizes) != 1 or not sizes[0]:
                raise ValueError(f"The steps of the grid {name!r} differ in shape.")
            values, shape = pc.list_flatten(values), [*shape, sizes[0]]
        times, freq = pd.DatetimeIndex(rows["timestamp"].to_pandas()).tz_localize(None), rows["freq"][0].as_py()
        frames = place_frames(times, values.to_numpy().reshape(shape), freq, None)
        first = rows.slice(0, 1).drop_columns("values").to_pylist()[0]
        grid = grids[str(name)] = Grid(frames, times.min(), freq, first["channels"], first.get("bounds"))
        if first.get("part"):
            parts, steps = rows["part"].to_numpy(), grid.times(range(len(frames))).get_indexer(times)
            train_end, end = (int(steps[np.isin(parts, SPLITS[at:])].min(initial=len(frames))) for at in (1, 2))
            grid.splits = train_end, end
    return grids
