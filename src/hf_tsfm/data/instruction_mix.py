"""The parts that ChatTime's training data is mixed from, as recipes and commands describe them."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from datasets import Dataset

from hf_tsfm.data.context import context_examples
from hf_tsfm.data.context_sets import CONTEXT_SETS, context_set
from hf_tsfm.data.example_formats import layout_of, read_examples
from hf_tsfm.data.examples import SPLITS, example_dataset, join_examples, sample_examples
from hf_tsfm.data.headers import unique_names
from hf_tsfm.data.questions import question_examples
from hf_tsfm.data.series import series_column, series_dataset, series_values
from hf_tsfm.data.slices import WINDOWS, slice_examples
from hf_tsfm.data.sources import describe_source, expand_source, load_series, read_splits
from hf_tsfm.data.synthetic_context import synthetic_places
from hf_tsfm.data.tables import read_table
from hf_tsfm.models.frames import TableOptions

_VALIDATION = 100
_OWN_SLICES = {"train": 2000, "validation": _VALIDATION}
_OWN_WINDOWS = tuple((history, history // 3, 1) for history in (192, 96, 48, 24, 12))
_HELD_BACK = 0.2
_PLACES = "synthetic:places"


def _listed(sources: Any) -> list[Any]:
    sources = sources if isinstance(sources, list | tuple) else [sources]
    return [str(each) if isinstance(each, Path) else each for each in sources]


def named_series(sources: Any, seed: int, **options: Any) -> dict[str, Dataset]:
    sources = [
        each for source in _listed(sources) for each in (expand_source(source) if isinstance(source, str) else [source])
    ]
    names = unique_names([describe_source(source)["name"] for source in sources])
    return {name: load_series(source, seed=seed, **options) for name, source in zip(names, sources, strict=True)}


def _slices(
    split: str,
    seed: int,
    cluster: bool,
    slices: Any,
    count: int = 10_000,
    windows: Sequence[Sequence[int]] = WINDOWS,
    **options: Any,
) -> Dataset:
    seed = len(SPLITS) * seed + SPLITS.index(split)
    examples = slice_examples(named_series(slices, seed, **options), count, windows=windows, cluster=cluster, seed=seed)
    if not len(examples):
        shortest = min(history + future for history, future, _ in windows)
        raise ValueError(f"No series has {shortest} steps that vary, which the smallest slice takes.")
    return examples


def _own_slices(named: dict[str, Dataset], split: str, seed: int, cluster: bool, count: int | None) -> Dataset:
    """Slices of a user's series. What validation forecasts, the last fifth of each, training never sees."""
    parts, share = [example_dataset([])], -(-(count or _OWN_SLICES[split]) // len(_OWN_WINDOWS))
    for history, future, step in _OWN_WINDOWS:
        cut = {}
        for name, dataset in named.items():
            pairs = [(each, len(each) - max(1, int(_HELD_BACK * len(each)))) for each in series_values(dataset)]
            values = [each[:end] if split == "train" else each[max(0, end - history) :] for each, end in pairs]
            cut[name] = series_dataset(series_column(dataset, "id"), [None] * len(values), [None] * len(values), values)
        parts.append(slice_examples(cut, share, windows=[(history, future, step)], cluster=cluster, seed=seed))
    return join_examples(parts)


def _source(
    split: str, seed: int, cluster: bool, source: Any, count: int | None = None, series: bool = True, **options: Any
) -> Dataset:
    """Examples in any layout; or else, if that is allowed, `series`."""
    TableOptions(**options)
    source = _listed(source)[0]
    splits = read_splits(source)
    if "train" not in splits or layout_of(splits["train"].column_names) is None:
        if not series:
            raise ValueError(f"{source} holds no examples. For series, run `hf-tsfm dataset slices` first.")
        return _own_slices(named_series(source, seed, **options), split, seed, cluster, count)
    if split not in splits:
        return example_dataset([])
    examples = read_examples(splits[split], describe_source(source)["name"])
    return sample_examples(examples, count or (None if split == "train" else min(len(examples), _VALIDATION)), seed)


def _context(split: str, seed: int, cluster: bool, context: Any, count: int | None = None, **options: Any) -> Dataset:
    options |= {"split": split, "seed": seed}
    if isinstance(context, str) and context in CONTEXT_SETS:
        return sample_examples(context_set(context, **options), count, seed)
    if isinstance(context, str) and context == _PLACES:
        table = synthetic_places(seed)
        options = {"target": "activity", "columns": table.columns[3:], **options}
    else:
        table = context if isinstance(context, pd.DataFrame) else read_table(context)
    return sample_examples(context_examples(table, **options), count, seed)


def _questions(split: str, seed: int, cluster: bool, questions: int, **options: Any) -> Dataset:
    return question_examples(questions, split=split, seed=seed, **options)


_BUILDERS: dict[str, Any] = {"source": _source, "slices": _slices, "context": _context, "questions": _questions}


def load_part(name: str, part: Any, split: str, seed: int, cluster: bool = True) -> Dataset:
    """One split of a part: one of the keys `source`, `slices`, `context` and `questions`, with its settings."""
    kinds = [kind for kind in _BUILDERS if isinstance(part, Mapping) and kind in part]
    if len(kinds) != 1:
        raise ValueError(f"The part {name!r} needs exactly one of {', '.join(_BUILDERS)}.")
    settings = {
        **part,
        "split": split,
        "seed": part.get("seed", seed),
        "cluster": cluster and part.get("cluster", True),
    }
    try:
        return _BUILDERS[kinds[0]](**settings)
    except TypeError as error:
        raise ValueError(f"The part {name!r} has a wrong setting: {error}.") from error


def sliced_sources(parts: Mapping[str, Any]) -> set[str]:
    """The real sources of `slices` parts. Synthetic ones differ from split to split."""
    sources = (each for part in parts.values() if isinstance(part, Mapping) for each in _listed(part.get("slices", [])))
    return {each for each in sources if isinstance(each, str) and not each.startswith("synthetic:")}


def part_splits(parts: Mapping[str, Mapping[str, Any]]) -> Sequence[str]:
    """The splits of a dataset built from `parts`."""
    return SPLITS if all("questions" in part or "context" in part for part in parts.values()) else SPLITS[:1]


def _credits(part: Mapping[str, Any], credit: str | None) -> list[dict[str, str]]:
    if "questions" in part:
        return [{"name": "questions", "credit": "generated by hf-tsfm"}]
    sources = next(part[kind] for kind in _BUILDERS if kind in part)
    if "context" in part and isinstance(sources, str) and sources in CONTEXT_SETS:
        return [{"name": sources, "credit": CONTEXT_SETS[sources].credit}]
    if isinstance(sources, str | Path) and (stored := Path(sources) / "card.json").is_file():
        return json.loads(stored.read_bytes())["sources"]
    return [describe_source(each, credit) for each in _listed(sources)]


def mix_credits(parts: Mapping[str, Mapping[str, Any]], credit: str | None = None) -> list[dict[str, str]]:
    """The `name` and `credit` of each source, once. `credit` is for local files."""
    credits = [each for part in parts.values() for each in _credits(part, credit)]
    return [each for index, each in enumerate(credits) if each not in credits[:index]]
