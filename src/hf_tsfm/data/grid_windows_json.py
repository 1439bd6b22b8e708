"""Reads the UniST authors' JSON datasets, whose overlapping windows join into one grid."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hf_tsfm.data.grids import place_frames
from hf_tsfm.models.calendar_unist import DAY_SECONDS, Calendar, slot_alias, slots_per_day

_PARTS = ("train", "val", "test")
_MONDAY = pd.Timestamp("2001-01-01")  # Where the file has only weekdays, this stands in for the date.
_NUMBERED_SLOTS, _NUMBERED_FIRST_DAY = 48, 2


def _times(stamps: np.ndarray, freq: str | None) -> tuple[pd.DatetimeIndex, str]:
    """Of every step of every window, from text, running numbers, or pairs of weekday and slot."""
    if stamps.dtype.kind == "U":
        times = pd.to_datetime(stamps.ravel(), format="%Y-%m-%d %H:%M:%S")
        return times, freq or slot_alias(round(DAY_SECONDS / (times[1] - times[0]).total_seconds()))
    if stamps.ndim == 2:
        slots, steps = _NUMBERED_SLOTS, stamps + _NUMBERED_FIRST_DAY * _NUMBERED_SLOTS
    else:
        slots = slots_per_day(freq) if freq else int(stamps[..., 1].max()) + 1
        in_week = stamps[..., 0] * slots + stamps[..., 1]
        firsts = in_week[0, 0] + np.cumsum([0, *np.diff(in_week[:, 0]) % (7 * slots)])
        steps = firsts[:, None] + (in_week - in_week[:, :1]) % (7 * slots)
    return _MONDAY + pd.to_timedelta(steps.ravel() * DAY_SECONDS // slots, "s"), slot_alias(slots)


def read_windows_json(path: Path, start: Any, freq: str | None) -> dict[str, Any]:
    """The fields of a `Grid`. Earlier days are not read, since the joined grid holds them."""
    content = json.loads(path.read_bytes())
    try:
        parts = [np.array(content[f"X_{name}"][0], float) for name in _PARTS]
        stamps = np.concatenate([content["timestamps"][name] for name in _PARTS])
    except (LookupError, TypeError) as error:
        raise ValueError("the UniST authors' JSON has X_train, X_val, X_test and timestamps.") from error
    windows = np.concatenate(parts)
    if windows.ndim != 4 or stamps.shape[:2] != windows.shape[:2]:
        raise ValueError("its windows must be (windows, steps, height, width), with a timestamp for each step.")
    times, freq = _times(stamps, freq)
    firsts = times[:: windows.shape[1]]
    if not firsts.is_monotonic_increasing:
        raise ValueError("its windows are not in order of time.")
    try:
        values = place_frames(times, windows.reshape(-1, 1, *windows.shape[2:]), freq, None)
    except ValueError as error:
        raise ValueError(f"its windows do not join into one grid. {str(error).partition(' Combine')[0]}") from error
    borders = firsts[np.cumsum([len(part) for part in parts[:2]])] - firsts[0]
    steps = borders.total_seconds() * slots_per_day(freq) / DAY_SECONDS + windows.shape[1] // 2
    is_dated = stamps.dtype.kind == "U" or start is None or Calendar.of(start, freq) != Calendar.of(firsts[0], freq)
    return {
        "values": values[:, 0],
        "start": firsts[0] if is_dated else start,
        "freq": freq,
        "splits": tuple(map(round, steps)),
    }
