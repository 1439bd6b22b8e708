"""Renders the Hub pages of datasets: of series, of grids, or of ChatTime's examples."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from datasets import Dataset
from huggingface_hub import DatasetCard, DatasetCardData

from hf_tsfm.data.grids import dataset_grids, holds_grids
from hf_tsfm.data.series import series_column, series_values
from hf_tsfm.hub.cards import TEMPLATES, as_text, markdown_table, sources_table
from hf_tsfm.hub.loading import TASK
from hf_tsfm.plotting import draw_series, save_figure
from hf_tsfm.plotting_grids import draw_grid

FIGURE = "series.png"
_LIMITS = {
    "forecast": "Slices of one series may overlap, so a random split of them is no test.",
    "context": "A text describes the steps being forecast. Observed weather in it is more exact than a forecast.",
    "question": "A generated question's answer is how its series was made, which the values may not show clearly.",
    "text": "Text examples are as their source gives them, unchecked.",
}


def data_file(split: str) -> str:
    return f"data/{split}.parquet"


def _series_fields(splits: Mapping[str, Dataset]) -> dict[str, Any]:
    series = series_values(splits["train"])
    sizes = pd.DataFrame({"freq": series_column(splits["train"], "freq"), "length": [len(each) for each in series]})
    by_step = sizes.fillna("unknown").groupby("freq")["length"].agg(["size", "min", "max"])
    return {
        "template_path": str(TEMPLATES / "dataset.md"),
        "series": f"{len(series):,}",
        "values": f"{sum(int(np.count_nonzero(~np.isnan(values))) for values in series):,}",
        "contents": markdown_table(["Step", "Series", "Shortest", "Longest"], by_step.itertuples()),
    }


def _example_fields(splits: Mapping[str, Dataset]) -> dict[str, Any]:
    counts = Counter((split, task) for split, dataset in splits.items() for task in series_column(dataset, "task"))
    return {
        "template_path": str(TEMPLATES / "examples.md"),
        "count": f"{counts.total():,}",
        "contents": markdown_table(["Split", "Task", "Examples"], [(*key, f"{n:,}") for key, n in counts.items()]),
        "limits": [_LIMITS[task] for task in dict.fromkeys(task for _, task in counts)],
    }


def _grid_fields(splits: Mapping[str, Dataset]) -> dict[str, Any]:
    rows = [
        (name, grid.start, grid.freq, f"{len(grid.values):,}", ", ".join(grid.channels), *grid.values.shape[2:])
        for name, grid in dataset_grids(splits["train"]).items()
    ]
    return {
        "template_path": str(TEMPLATES / "grids.md"),
        "steps": f"{len(splits['train']):,}",
        "contents": markdown_table(["Grid", "Start", "Step", "Steps", "Channels", "Height", "Width"], rows),
    }


def render_dataset_card(splits: Mapping[str, Dataset], facts: dict[str, Any], repo_id: str) -> str:
    name = repo_id.split("/")[-1]
    metadata = DatasetCardData(
        pretty_name=name,
        license=facts["license"],
        task_categories=[TASK],
        tags=["time-series", "hf-tsfm"],
        configs=[
            {"config_name": "default", "data_files": [{"split": each, "path": data_file(each)} for each in splits]}
        ],
    )
    describe = _example_fields if "task" in splits["train"].column_names else _series_fields
    fields = (_grid_fields if holds_grids(splits["train"]) else describe)(splits)
    card = DatasetCard.from_template(
        metadata, name=as_text(name), repo_id=repo_id, figure=FIGURE, sources=sources_table(facts["sources"]), **fields
    )
    return str(card).rstrip() + "\n"


def draw_dataset_figure(dataset: Dataset, path: Path) -> None:
    if holds_grids(dataset):
        name, grid = next(iter(dataset_grids(dataset).items()))
        return save_figure(draw_grid(grid, name), path)
    if "task" in dataset.column_names:
        rows = np.flatnonzero(np.array(series_column(dataset, "task")) != "text")
        shown = [dataset[int(row)] for row in rows[:: -(-len(rows) // 4) or 1]]
        series = [np.array(row["history"] + row["future"], float) for row in shown]
        names = [row["label"] or row["text"][:90] or row["id"] for row in shown]
    else:
        step = -(-len(dataset) // 4)
        series, names = series_values(dataset)[::step], series_column(dataset, "id")[::step]
    save_figure(draw_series(series or [np.zeros(0)], names or ["No example has a series"]), path)
