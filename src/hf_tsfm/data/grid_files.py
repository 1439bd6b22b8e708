"""Reads and writes grid files: our `.npz`, plain `.npy`, ST-ResNet's `.h5`, and the UniST authors' JSON."""

import zipfile
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd

from hf_tsfm.data.grid_windows_json import read_windows_json
from hf_tsfm.data.grids import Grid, place_frames
from hf_tsfm.data.tables import OUTPUT_SUFFIXES, write_table
from hf_tsfm.files import GRID_SUFFIXES, check_output, replacing
from hf_tsfm.models.calendar_unist import DAY_SECONDS, clock_time, slot_alias, slots_per_day
from hf_tsfm.models.frames import check_aggregate, notices
from hf_tsfm.models.grids_unist import check_size
from hf_tsfm.models.histories import check_format

FORMAT_VERSION = 1
GRID_OUTPUT_SUFFIXES = (".npz", ".npy", *OUTPUT_SUFFIXES)
GRID_OPTIONS = ("start", "freq", "missing", "aggregate")
_USUAL_SLOTS = (1, 2, 3, 4, 6, 8, 12, 24, 48, 72, 96, 144, 288)


def _header(archive: Any, name: str) -> Any:
    """The shape, order and type of an array, without reading it."""
    with archive.zip.open(f"{name}.npy") as stream:
        is_old = np.lib.format.read_magic(stream) == (1, 0)
        return (np.lib.format.read_array_header_1_0 if is_old else np.lib.format.read_array_header_2_0)(stream)


def _check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) in (3, 4):
        check_size(shape[0], shape[1:])


def _entry(archive: Any, name: str) -> Any:
    try:
        value = archive[name]
    except ValueError:
        raise ValueError(f"its entry {name} is a Python object. Save it as text, or give it as an option.") from None
    if value.dtype.kind == "m":
        return pd.Timedelta(value[()])
    items = value.astype(float if name == "bounds" else str).ravel().tolist()
    return items[0] if name in ("start", "freq") else items


def _read_arrays(path: Path, given: dict[str, Any]) -> dict[str, Any]:
    loaded = np.load(path, mmap_mode="r", allow_pickle=False)
    if isinstance(loaded, np.ndarray):
        _check_shape(loaded.shape)
        return {"values": np.array(loaded)}
    with loaded as archive:
        check_format(int(archive.get("format_version", 1)), FORMAT_VERSION, "it")
        names = ["values"] if "values" in archive else [each for each in archive if len(_header(archive, each)[0]) > 2]
        if len(names) != 1:
            raise ValueError(f"its arrays are {', '.join(archive)}. Save the grid under the name values.")
        _check_shape(_header(archive, names[0])[0])
        facts = {
            name: _entry(archive, name)
            for name in ("start", "freq", "channels", "bounds")
            if name in archive and not (given.get(name) is not None and _header(archive, name)[2].hasobject)
        }
        return {"values": archive[names[0]], **facts}


def _read_st_resnet(path: Path, freq: str | None, aggregate: str | None) -> dict[str, Any]:
    """Each `date` is a day and the number of a slot, which some files count from 0 and others from 1."""
    with h5py.File(path, "r") as file:
        if not all(isinstance(file.get(name), h5py.Dataset) for name in ("data", "date")):
            raise ValueError(f"it holds {', '.join(file)}. The ST-ResNet layout has data and date.")
        _check_shape(file["data"].shape)
        frames, dates = file["data"][:], pd.Index(file["date"][:].ravel().astype("S").astype(str))
    if frames.ndim not in (3, 4) or len(dates) != len(frames) or not dates.str.fullmatch(r"\d{10,11}").all():
        raise ValueError("it needs a date such as 2014040101 for each frame of data.")
    days, slots = pd.to_datetime(dates.str[:8], format="%Y%m%d"), dates.str[8:].astype(int).to_numpy()
    low, high = int(slots.min()), int(slots.max())
    count = high + (low == 0)
    if freq is None and (days.nunique() < 2 or low > 1 or count not in _USUAL_SLOTS):
        raise ValueError("its slots do not show how many make a day. Give the step with `freq`.")
    freq = freq or slot_alias(count)
    if count > (per_day := slots_per_day(freq)):
        raise ValueError(f"`freq` is {freq}, but a day in it has {count} slots.")
    if low > 0 and count < per_day:
        raise ValueError(f"its slots run from {low} to {high}, which could count from 0 or from 1. Save it as .npz.")
    slots = slots - (low > 0)
    times = days + pd.to_timedelta(slots * DAY_SECONDS // per_day, "s")
    values = place_frames(times, frames[:, None] if frames.ndim == 3 else frames, freq, aggregate)
    if absent := len(values) - times.nunique():
        notices.warning(f"{absent:,} of {len(values):,} time steps have no frame, and count as unobserved.")
    return {"values": values.reshape(-1, *frames.shape[1:]), "start": times.min(), "freq": freq}


def _settled(stored: dict[str, Any], start: Any, freq: str | None) -> Grid:
    facts: list[tuple[str, Any, Any]] = [("start", start, clock_time), ("freq", freq, slots_per_day)]
    for name, given, read in facts:
        if given is None and name not in stored:
            raise ValueError("it does not hold its times. Give the first as `start`, and the step as `freq`.")
        if given is not None and read(stored.setdefault(name, given)) != read(given):
            raise ValueError(f"`{name}` is {given}, but the file says {stored[name]}.")
    return Grid(**stored)


def read_grid(
    path: str | Path, *, start: Any = None, freq: str | None = None, missing: Any = None, aggregate: str | None = None
) -> Grid:
    """Read a grid file. Nothing in it is unpickled.

    Args:
        start: The time of the first step, for a file that does not hold it.
        freq: The step, likewise.
        missing: Numbers that mean no value, such as -9999.
        aggregate: How to combine frames of an `.h5` file that have the same time.
    """
    path = Path(path).expanduser()
    check_aggregate(aggregate)
    if not path.is_file():
        raise ValueError(f"{path} is a folder, not a file." if path.is_dir() else f"There is no file {path}.")
    if (suffix := path.suffix.lower()) not in (*GRID_SUFFIXES, ".json"):
        raise ValueError(f"{path} is not a grid: {', '.join(GRID_SUFFIXES)}. `hf-tsfm rasterize` makes one of a table.")
    try:
        if suffix == ".json":
            stored = read_windows_json(path, start, freq)
        else:
            stored = (
                _read_arrays(path, {"start": start, "freq": freq})
                if suffix.startswith(".np")
                else _read_st_resnet(path, freq, aggregate)
            )
        grid = _settled(stored, start, freq)
    except (ValueError, TypeError, LookupError, OSError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        problem = "it is not a NumPy file of plain numbers." if "pickle" in str(error) else error
        raise ValueError(f"Cannot read {path}: {problem}") from error
    steps, channels, height, width = grid.frames.shape
    if "channels" not in stored and (channels > max(3, width) or width > 4 * max(steps, height, channels)):
        notices.warning(f"{path.name} is read as {steps:,} steps of {channels} channels of {height} by {width} cells.")
    return grid if missing is None else _without_codes(grid, missing)


def _without_codes(grid: Grid, missing: Any) -> Grid:
    codes = pd.to_numeric(np.atleast_1d(missing), errors="coerce").astype(float)
    if np.isnan(codes).any():
        raise ValueError(f"`missing` is {missing!r}; in a grid the codes are numbers.")
    codes = codes.astype(grid.values.dtype) if grid.values.dtype.kind == "f" else codes
    return replace(grid, values=np.where(np.isin(grid.values, codes), np.nan, grid.values))


def write_grid(grid: Grid, path: str | Path, column: str = "value") -> None:
    """Write `.npz`, `.npy` (the values alone), or a table with a row for each value, which goes in `column`."""
    path = check_output(path, GRID_OUTPUT_SUFFIXES)
    if not path.suffix.lower().startswith(".np"):
        return write_table(grid.table(column), path)
    facts = {"start": grid.start.isoformat(), "freq": grid.freq, "channels": grid.channels, "bounds": grid.bounds}
    with replacing(path) as draft, draft.open("wb") as stream:
        if path.suffix.lower() == ".npy":
            np.save(stream, grid.values)
        else:
            facts = {name: each for name, each in facts.items() if each is not None}
            np.savez_compressed(stream, values=grid.values, format_version=FORMAT_VERSION, **facts)
