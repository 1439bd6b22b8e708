"""Series as a `datasets.Dataset` with one row each: `id`, `start`, `freq` and `target`."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any
from uuid import uuid4

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from datasets import Dataset

COLUMNS = ("id", "start", "freq", "target")


def series_dataset(
    ids: Sequence[Any], starts: Any, freqs: Sequence[str | None], targets: Sequence[np.ndarray] | pa.ChunkedArray
) -> Dataset:
    """`starts` are naive timestamps or `None`, and NaN in a target is unobserved."""
    if not isinstance(targets, pa.ChunkedArray):  # Those of another dataset stay where they are, perhaps on disk.
        offsets = pa.array(np.cumsum([0, *map(len, targets)]), pa.int32())
        targets = pa.ListArray.from_arrays(offsets, np.concatenate(targets))
    columns = {
        "id": pa.array([str(name) for name in ids], pa.string()),
        "start": pa.array(starts).cast(pa.timestamp("us"), safe=False),
        "freq": pa.array(freqs, pa.string()),
        "target": targets,
    }
    return Dataset(pa.table(columns), fingerprint=uuid4().hex)  # Hashing the values would copy them.


def series_targets(datasets: Sequence[Dataset]) -> pa.ChunkedArray:
    """The `target` of these datasets as lists of floats, without a copy if they are so already."""
    tables = [each.with_format("arrow", columns=["target"])[:] for each in datasets]
    kinds = {table["target"].type.value_type for table in tables}
    kind = pa.list_(pa.float32() if kinds == {pa.float32()} else pa.float64())
    return pa.chunked_array(
        [chunk.cast(kind, safe=False) for table in tables for chunk in table["target"].chunks], kind
    )


def series_values(dataset: Dataset) -> list[np.ndarray]:
    """Each row's `target`: views of the Arrow buffers where these hold floats, so a mapped dataset stays on disk."""
    rows: list[np.ndarray] = []
    for chunk in dataset.with_format("arrow", columns=["target"])[:]["target"].chunks:
        if len(chunk):
            values = chunk.flatten().to_numpy(zero_copy_only=False)
            values = values if values.dtype.kind == "f" else values.astype(np.float64)
            rows += np.split(values, pc.list_value_length(chunk).fill_null(0).to_numpy().cumsum()[:-1])
    return rows


def series_column(dataset: Dataset, name: str) -> list[Any]:
    return dataset.with_format("arrow", columns=[name])[:][name].to_pylist()


def series_fingerprint(groups: Mapping[str, Sequence[np.ndarray]]) -> str:
    """Identifies named groups of series by their values."""
    digest = hashlib.sha256()
    for name, series in groups.items():
        digest.update(name.encode())
        for values in series:
            digest.update(np.nan_to_num(values, nan=np.inf).astype("<f4").tobytes())
    return digest.hexdigest()[:16]
