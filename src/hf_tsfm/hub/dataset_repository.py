"""Builds and publishes dataset repositories, which load with plain `datasets.load_dataset`."""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
from datasets import Dataset

from hf_tsfm.data.headers import unique_names
from hf_tsfm.data.series import series_column, series_values
from hf_tsfm.data.sources import describe_source, join_series, load_series
from hf_tsfm.files import check_folder, filling
from hf_tsfm.hub.cards import DATA_FILE, DATASET_FIGURE, keep_edits, placeholder_id, render_dataset_card
from hf_tsfm.hub.uploading import Repository, check_upload
from hf_tsfm.plotting import draw_series, save_figure

_FACTS_FILE = "card.json"
_ROW_GROUP_VALUES = 10_000_000


def _write(dataset: Dataset, folder: Path, facts: dict[str, Any], repo_id: str) -> None:
    series = series_values(dataset)
    (folder / DATA_FILE).parent.mkdir()
    rows = max(1, _ROW_GROUP_VALUES * len(series) // sum(map(len, series)))
    pq.write_table(dataset.with_format("arrow")[:], folder / DATA_FILE, row_group_size=rows, compression="zstd")
    step = -(-len(series) // 4)
    save_figure(draw_series(series[::step], series_column(dataset, "id")[::step]), folder / DATASET_FIGURE)
    (folder / _FACTS_FILE).write_text(
        json.dumps({**facts, "id": repo_id}, indent=1, ensure_ascii=False) + "\n", "utf-8"
    )
    (folder / "README.md").write_text(
        render_dataset_card(dataset, facts["sources"], facts["license"], repo_id), "utf-8"
    )


def build_dataset(
    sources: str | Path | Sequence[str | Path],
    folder: str | Path,
    *,
    license: str = "unknown",
    credit: str | None = None,
    overwrite: bool = False,
    **options: Any,
) -> Path:
    """Write the series of `sources` as Parquet, with a card.

    Args:
        license: A Hub licence identifier.
        credit: Who published the data in local files.
        options: Passed to [`load_series`].
    """
    folder = Path(folder).expanduser()
    check_folder(folder, (DATA_FILE, "README.md", _FACTS_FILE, DATASET_FIGURE), overwrite)
    names = list(dict.fromkeys(map(str, [sources] if isinstance(sources, str | Path) else sources)))
    described = [describe_source(name, credit) for name in names]
    labels = unique_names([source["name"] for source in described])
    dataset = join_series({label: load_series(name, **options) for label, name in zip(labels, names, strict=True)})
    with filling(folder) as draft:
        _write(dataset, draft, {"license": license, "sources": described}, placeholder_id(folder.resolve().name))
    return folder


def publish_dataset(folder: str | Path, repo_id: str, *, private: bool = True, token: str | bool | None = None) -> str:
    """Upload a dataset that [`build_dataset`] wrote, and nothing else from its folder. Returns the commit's address."""
    check_upload(repo_id, token)
    folder = Path(folder).expanduser()
    if not ((folder / DATA_FILE).is_file() and (folder / _FACTS_FILE).is_file()):
        raise ValueError(f"{folder} is not a built dataset. Make one with `hf-tsfm dataset build`.")
    dataset, facts = load_series(folder / DATA_FILE), json.loads((folder / _FACTS_FILE).read_bytes())
    repository = Repository(repo_id, "dataset", private is not False, token)
    with tempfile.TemporaryDirectory() as draft:
        _write(dataset, Path(draft), facts, repository.id)
        built = render_dataset_card(dataset, facts["sources"], facts["license"], facts["id"])
        keep_edits(folder, built, facts["id"], Path(draft), repository.id)
        return repository.upload(Path(draft), commit_message="Upload the dataset")
