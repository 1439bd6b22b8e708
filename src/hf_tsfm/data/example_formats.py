"""Reads examples in other layouts: Alpaca's, and those of the ChatTime authors' Hub datasets."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from datasets import Dataset

from hf_tsfm.data.examples import SCHEMA, TASKS, example_dataset
from hf_tsfm.models.binning_chattime import CENTERS
from hf_tsfm.models.tokenization_chattime import words_to_bins

Row = dict[str, Any]

_SECTIONS = re.compile(r"### Instruction:\n(.*?)\s*### Input:\n(.*?)\s*### Response:\n(.*?)\s*(?:</s>)?\s*", re.DOTALL)
_CHOICE = re.compile(r"^(\([a-z]\)) *(.+?)\s*$", re.MULTILINE)


def _numbers(cell: Any) -> np.ndarray:
    """A list, or one written as text."""
    values = np.array(json.loads(cell.replace("nan", "NaN")) if isinstance(cell, str) else cell, float)
    if values.ndim != 1:
        raise ValueError("a series is not a list of numbers")
    return values


def _lettered(question: str, answer: str) -> Row:
    """A question that lists its choices as `(a) ...`, and an answer that starts with one of those letters."""
    choices = dict(_CHOICE.findall(question))
    if (letter := answer.strip()[:3]) not in choices:
        return {"task": "question", "text": question, "answer": answer}
    text = question[: question.index(f"\n{min(choices)}")] if f"\n{min(choices)}" in question else ""
    return {"task": "question", "text": text, "choices": list(choices.values()), "answer": choices[letter]}


def _ours(row: Row) -> Row:
    lists = {name: _numbers(row[name]) for name in ("history", "future") if row.get(name) is not None}
    choices = json.loads(given) if isinstance(given := row.get("choices") or [], str) else given
    texts = {name: str(row[name]) for name in SCHEMA.names if row.get(name) is not None and name not in lists}
    if not isinstance(choices, list):
        raise ValueError("its choices are not a list")
    return texts | lists | {"choices": [str(each) for each in choices]}


def _alpaca(row: Row) -> Row:
    texts = {"text": row["instruction"], "input": row.get("input"), "answer": row["output"]}
    return {"task": "text", **{name: "" if text is None else str(text) for name, text in texts.items()}}


def _guided(row: Row) -> Row:
    values = {"history": _numbers(row["Hist"]), "future": _numbers(row["Pred"])}
    return {"task": "context", **values, "text": row["Text"] or ""}


def _question(row: Row) -> Row:
    label = f"{row.get('Task')}: {row.get('Label')}".lower()
    return {**_lettered(row["Question"], row["Answer"]), "history": _numbers(row["Series"]), "label": label}


def _prompted(row: Row) -> Row:
    """A whole prompt with its response. Its instruction, if it is not a question, becomes the context."""
    if not (found := _SECTIONS.fullmatch(row["text"], max(0, row["text"].find("### Instruction:")))):
        raise ValueError("its text lacks the Instruction, Input and Response of a prompt")
    instruction, given, response = found.groups()
    history, future = (np.append(CENTERS, np.nan)[words_to_bins(part)] for part in (given, response))
    if not len(history):
        return {"task": "text", "text": instruction, "input": given, "answer": response}
    if not len(future):
        return {**_lettered(instruction, response), "history": history}
    return {"task": "context", "history": history, "future": future, "text": instruction}


_LAYOUTS: dict[tuple[str, ...], Callable[[Row], Row]] = {
    ("task", "history"): _ours,
    ("instruction", "output"): _alpaca,
    ("Hist", "Pred", "Text"): _guided,
    ("Question", "Answer", "Series"): _question,
}


def layout_of(columns: Any) -> Callable[[Row], Row] | None:
    """The reader of rows with these columns, if they hold examples."""
    if list(columns) == ["text"]:
        return _prompted
    return next((read for names, read in _LAYOUTS.items() if set(names) <= set(columns)), None)


def _check(row: Row) -> None:
    history, future = (np.asarray(row.get(name, []), float) for name in ("history", "future"))
    if row.get("task") not in TASKS:
        raise ValueError(f"its task is not one of {', '.join(TASKS)}")
    if np.isinf(history).any() or np.isinf(future).any():
        raise ValueError("it holds an infinite value")
    if row["task"] != "text" and np.isnan(history).all():
        raise ValueError("its history has no value")
    if row["task"] in ("forecast", "context") and np.isnan(future).all():
        raise ValueError("its future has no value")
    if row.get("choices") and row.get("answer") not in row["choices"]:
        raise ValueError("its answer is not one of its choices")


def _rows(dataset: Dataset, name: str) -> Iterator[Row]:
    read, shared = layout_of(dataset.column_names), None
    assert read is not None
    if read is _prompted:  # Plain forecasts all have one instruction, which is no context.
        texts = [row["text"] for _, row in _read(dataset.take(min(1000, len(dataset))), read, name) if "future" in row]
        shared = min(texts, key=len) if texts and texts.count(min(texts, key=len)) > 1 else None
    for index, row in _read(dataset, read, name):
        yield {"id": f"{name}/{index}", **row} | (
            {"task": "forecast", "text": ""} if row.get("text", "") == shared else {}
        )


def _read(dataset: Dataset, read: Callable[[Row], Row], name: str) -> Iterator[tuple[int, Row]]:
    for index, given in enumerate(dataset):
        try:
            _check(row := read(given))
        except (ValueError, TypeError, AttributeError) as error:
            raise ValueError(f"Example {index + 1} of {name} cannot be read: {error}.") from error
        yield index, row


def read_examples(dataset: Dataset, name: str) -> Dataset:
    """Checked examples in our columns, from a dataset that [`layout_of`] knows."""
    return example_dataset(_rows(dataset, name))
