"""ChatTime's examples as a `datasets.Dataset`. All four tasks share one set of columns, so that they mix."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any
from uuid import uuid4

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from datasets import Dataset

TASKS = ("forecast", "context", "question", "text")
SPLITS = ("train", "validation", "test")
SCHEMA = pa.schema(
    {
        "task": pa.string(),
        "id": pa.string(),
        "history": pa.list_(pa.float64()),
        "future": pa.list_(pa.float64()),
        "text": pa.string(),
        "input": pa.string(),
        "choices": pa.list_(pa.string()),
        "answer": pa.string(),
        "label": pa.string(),
    }
)
_EMPTY = {field.name: [] if pa.types.is_list(field.type) else "" for field in SCHEMA}
_BATCH = 10_000


def example_dataset(rows: Iterable[Mapping[str, Any]]) -> Dataset:
    """Build the dataset in memory. A column that a row leaves out is empty."""
    tables, waiting = [], []
    for row in rows:
        waiting.append(_EMPTY | dict(row))
        if len(waiting) == _BATCH:
            tables.append(pa.Table.from_pylist(waiting, SCHEMA))
            waiting = []
    return Dataset(pa.concat_tables([*tables, pa.Table.from_pylist(waiting, SCHEMA)]), fingerprint=uuid4().hex)


def join_examples(parts: Sequence[Dataset]) -> Dataset:
    tables = [part.with_format("arrow")[:].select(SCHEMA.names).cast(SCHEMA) for part in parts]
    return Dataset(pa.concat_tables(tables), fingerprint=uuid4().hex)


def without_task(dataset: Dataset, task: str) -> Dataset:
    return Dataset(dataset.with_format("arrow")[:].filter(pc.field("task") != task), fingerprint=uuid4().hex)


def sample_examples(dataset: Dataset, count: int | None, seed: int) -> Dataset:
    """`count` examples in their order: a random choice, or all of them as often as it takes."""
    if count is None or not len(dataset):
        return dataset
    rounds, rest = divmod(count, len(dataset))
    chosen = np.sort(np.random.default_rng(seed).permutation(len(dataset))[:rest])
    rows = np.concatenate([np.tile(np.arange(len(dataset)), rounds), chosen])
    return Dataset(dataset.with_format("arrow")[:].take(rows), fingerprint=uuid4().hex)


def examples_fingerprint(dataset: Dataset) -> str:
    digest = hashlib.sha256()
    for batch in dataset.with_format("arrow").iter(_BATCH):
        for column in batch.columns:
            values = pc.list_flatten(column) if pa.types.is_list(column.type) else column
            is_number = pa.types.is_floating(values.type)
            digest.update(values.to_numpy().astype("<f4").tobytes() if is_number else repr(values.to_pylist()).encode())
    return digest.hexdigest()[:16]
