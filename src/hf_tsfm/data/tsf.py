"""Reads the `.tsf` files of the Monash forecasting archive."""

from datetime import datetime
from pathlib import Path

import numpy as np
from datasets import Dataset

from hf_tsfm.data.delimited import read_text
from hf_tsfm.data.series import series_dataset

_FREQUENCIES = {"yearly": "YS", "quarterly": "QS", "monthly": "MS", "weekly": "W", "daily": "D", "hourly": "h"}
_FREQUENCIES |= {"half_hourly": "30min", "minutely": "min"}
_UNITS = {"seconds": "s", "minutes": "min", "hours": "h"}


def _alias(name: str) -> str:
    count, _, unit = name.partition("_")
    if name not in _FREQUENCIES and not (count.isdigit() and unit in _UNITS):
        raise ValueError(f"the frequency {name!r} is unknown")
    return _FREQUENCIES.get(name) or count + _UNITS[unit]


def read_tsf(path: Path) -> Dataset:
    """The first text attribute is each series' id, the first date its start, and `?` a missing value."""
    kinds: list[str] = []
    ids: list[str] = []
    starts, targets, freq, in_data = [], [], None, False
    for number, line in enumerate(read_text(path).splitlines(), 1):
        words = line.lower().split()
        try:
            if not words or words[0].startswith("#"):
                continue
            if in_data:
                *attributes, values = line.strip().split(":")
                if len(attributes) != len(kinds):
                    raise ValueError(f"it has {len(attributes)} attributes, and the header declares {len(kinds)}")
                first = dict(reversed(list(zip(kinds, attributes, strict=True))))
                ids.append(first.get("string", str(len(ids))))
                starts.append(datetime.strptime(first["date"], "%Y-%m-%d %H-%M-%S") if "date" in first else None)
                targets.append(np.array(values.replace("?", "nan").split(","), np.float64))
            elif words[0] == "@attribute":
                kinds.append(words[-1])
            elif words[0] == "@frequency":
                freq = _alias(words[-1])
            in_data = in_data or words[0] == "@data"
        except ValueError as error:
            raise ValueError(f"Cannot read line {number} of {path}: {error}.") from error
    if not targets:
        raise ValueError(f"{path} has no series after a @data line.")
    return series_dataset(ids, starts, [freq] * len(ids), targets)
