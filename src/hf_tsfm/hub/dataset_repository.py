"""Builds and publishes dataset repositories, which load with plain `datasets.load_dataset`."""

import json
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
from datasets import Dataset

from hf_tsfm.data.examples import SPLITS, join_examples
from hf_tsfm.data.grid_files import GRID_OPTIONS
from hf_tsfm.data.grid_sources import grid_credit, join_grids, load_grids, names_grids
from hf_tsfm.data.grids import grid_dataset
from hf_tsfm.data.headers import unique_names
from hf_tsfm.data.instruction_mix import load_part, mix_credits, part_splits
from hf_tsfm.data.sources import describe_source, join_series, load_series, read_splits
from hf_tsfm.files import check_folder, filling
from hf_tsfm.hub.cards import keep_edits, placeholder_id
from hf_tsfm.hub.dataset_cards import FIGURE, data_file, draw_dataset_figure, render_dataset_card
from hf_tsfm.hub.uploading import Repository, check_upload

_FACTS_FILE = "card.json"
_FILES = (*map(data_file, SPLITS), "README.md", _FACTS_FILE, FIGURE)
_ROW_GROUP_BYTES = 50_000_000


def _write(splits: Mapping[str, Dataset], folder: Path, facts: dict[str, Any], repo_id: str) -> None:
    (folder / "data").mkdir()
    for split, dataset in splits.items():
        table = dataset.with_format("arrow")[:]
        rows = max(1, _ROW_GROUP_BYTES * len(table) // table.nbytes)
        pq.write_table(table, folder / data_file(split), row_group_size=rows, compression="zstd")
    draw_dataset_figure(splits["train"], folder / FIGURE)
    (folder / _FACTS_FILE).write_text(
        json.dumps({**facts, "id": repo_id}, indent=1, ensure_ascii=False) + "\n", "utf-8"
    )
    (folder / "README.md").write_text(render_dataset_card(splits, facts, repo_id), "utf-8")


def _save(splits: Mapping[str, Dataset], folder: Path, license: str, sources: list[dict[str, str]]) -> Path:
    with filling(folder) as draft:
        _write(splits, draft, {"license": license, "sources": sources}, placeholder_id(folder.resolve().name))
    for split in set(SPLITS) - set(splits):
        (folder / data_file(split)).unlink(missing_ok=True)  # Of the dataset that this one replaces.
    return folder


def build_dataset(
    sources: str | Path | Sequence[str | Path],
    folder: str | Path,
    *,
    license: str = "unknown",
    credit: str | None = None,
    overwrite: bool = False,
    **options: Any,
) -> Path:
    """Write the series or the grids of `sources` as Parquet, with a card.

    Args:
        license: A Hub licence identifier.
        credit: Who published the data in local files.
        options: Passed to [`load_series`] or [`load_grids`].
    """
    folder = Path(folder).expanduser()
    check_folder(folder, _FILES, overwrite)
    names = list(dict.fromkeys(map(str, [sources] if isinstance(sources, str | Path) else sources)))
    if any(map(names_grids, names)):
        if unknown := set(options) - {"seed", *GRID_OPTIONS}:
            raise ValueError(f"`{min(unknown)}` is for tables, and these are grids. Leave it out.")
        dataset = grid_dataset(join_grids([load_grids(name, **options) for name in names]))
        return _save({"train": dataset}, folder, license, [grid_credit(name, credit) for name in names])
    if "start" in options:
        raise ValueError("`start` is for grids, and these are series. Leave it out.")
    described = [describe_source(name, credit) for name in names]
    labels = unique_names([source["name"] for source in described])
    dataset = join_series({label: load_series(name, **options) for label, name in zip(labels, names, strict=True)})
    return _save({"train": dataset}, folder, license, described)


def build_examples(
    parts: Mapping[str, Mapping[str, Any]],
    folder: str | Path,
    *,
    license: str = "unknown",
    credit: str | None = None,
    seed: int = 0,
    overwrite: bool = False,
) -> Path:
    """Write ChatTime examples as Parquet, with a card.

    Args:
        parts: By name, as a recipe's `examples`. A single question or context part also gets its other two splits.
    """
    folder = Path(folder).expanduser()
    check_folder(folder, _FILES, overwrite)
    splits = {
        split: join_examples([load_part(name, part, split, seed) for name, part in parts.items()])
        for split in part_splits(parts)
    }
    if not len(splits["train"]):
        raise ValueError("The data is too short for any training example. Lower `prediction_length` or `periods`.")
    return _save(
        {name: each for name, each in splits.items() if len(each)}, folder, license, mix_credits(parts, credit)
    )


def publish_dataset(folder: str | Path, repo_id: str, *, private: bool = True, token: str | bool | None = None) -> str:
    """Upload a dataset that was built here, and nothing else from its folder. Returns the commit's address."""
    check_upload(repo_id, token)
    folder = Path(folder).expanduser()
    if not ((folder / data_file("train")).is_file() and (folder / _FACTS_FILE).is_file()):
        raise ValueError(f"{folder} is not a built dataset. Make one with `hf-tsfm dataset build`.")
    splits, facts = read_splits(str(folder)), json.loads((folder / _FACTS_FILE).read_bytes())
    repository = Repository(repo_id, "dataset", private is not False, token)
    with tempfile.TemporaryDirectory() as draft:
        _write(splits, Path(draft), facts, repository.id)
        keep_edits(folder, render_dataset_card(splits, facts, facts["id"]), facts["id"], Path(draft), repository.id)
        return repository.upload(Path(draft), commit_message="Upload the dataset")
