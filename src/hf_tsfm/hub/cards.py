"""Renders the Hub pages of models."""

import html
import re
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from huggingface_hub import EvalResult, ModelCard, ModelCardData

from hf_tsfm.data.grids import Grid
from hf_tsfm.hub.architectures import architecture_of
from hf_tsfm.hub.facts import Facts
from hf_tsfm.hub.loading import TASK
from hf_tsfm.models.frames import TableOptions, to_panel
from hf_tsfm.plotting import draw_forecasts, save_figure
from hf_tsfm.plotting_grids import draw_maps

PLACEHOLDER_OWNER = "YOUR-ACCOUNT"
MODEL_FIGURE = "forecast.png"
TEMPLATES = Path(__file__).parent / "templates"


def as_text(value: Any) -> str:
    """Markdown that shows `value` as it is, on one line."""
    return re.sub(r"([\\`*\[\]<>|&$~#!]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", " ".join(str(value).split()))


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    lines = ["| " + " | ".join(map(as_text, row)) + " |" for row in [header, *rows]]
    return "\n".join([lines[0], "|" + "---|" * len(header), *lines[1:]]) if len(lines) > 1 else ""


def placeholder_id(name: str) -> str:
    """`name` if it is a Hub id already."""
    if re.fullmatch(r"[\w.-]+/[\w.-]+", name):
        return name
    slug = re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-")
    return f"{PLACEHOLDER_OWNER}/{slug or 'name'}"


def keep_edits(source: Path, rendered: str, old_id: str, draft: Path, repo_id: str) -> None:
    """A card in `source` that is no longer the `rendered` one was edited by its owner, and goes into `draft`."""
    if (card := source / "README.md").is_file() and (text := card.read_text("utf-8")) != rendered:
        (draft / "README.md").write_text(text.replace(old_id, repo_id), "utf-8")


def sources_table(sources: list[dict[str, str]]) -> str:
    names: dict[str, list[str]] = {}
    for source in sources:
        names.setdefault(source["credit"], []).append(source["name"])
    return markdown_table(["Source", "Credit"], [(", ".join(each), credit) for credit, each in names.items()])


def _figures(values: Iterable[float | None]) -> list[str]:
    return ["" if value is None else f"{value:.4g}" for value in values]


def _results_table(results: list[dict[str, Any]]) -> str:
    peers = list(dict.fromkeys(name for result in results for name in result.get("peers", {})))
    rows = [
        [result["suite"], result["metric"], *_figures([result["value"], *map(result.get("peers", {}).get, peers)])]
        for result in results
    ]
    note = "\n\nLower is better, except for accuracy, and for coverage, which should be near 0.8."
    return markdown_table(["Scored on", "Metric", "This model", *peers], rows) + note if rows else ""


def _by_set(result: dict[str, Any], repo_id: str) -> str:
    """A folded table of one run, with its command."""
    columns = result["by_set"]
    rows = [[name, *_figures(each.get(name) for each in columns.values())] for name in next(iter(columns.values()))]
    command = textwrap.indent(f"hf-tsfm benchmark {result['arguments']} --model {repo_id}", "    ")
    title = html.escape(f"{result['suite']}: {result['metric']} by set")
    table = markdown_table(["Set", *columns], rows)
    return f"\n\n<details><summary>{title}</summary>\n\n{command}\n\n{table}\n\n</details>"


def _details(model: Any, facts: Facts) -> dict[str, Any]:
    return {
        "Parameters": f"{model.num_parameters():,}",
        "History": f"up to {model.config.context_length:,} steps",
        **architecture_of(model.config).details,
        "Base model": facts.base_model or "none",
        **facts.training,
        "Weights fingerprint": facts.weights,
    }


def render_model_card(model: Any, facts: Facts, repo_id: str) -> str:
    name = repo_id.split("/")[-1]
    scores = [
        EvalResult(
            task_type=TASK,
            dataset_type=re.sub(r"\W+", "-", result["suite"]).strip("-"),
            dataset_name=result["suite"],
            metric_type=re.sub(r"\W+", "_", result["metric"].lower()).strip("_"),
            metric_name=result["metric"],
            metric_value=round(result["value"], 4),
        )
        for result in facts.results
    ]
    metadata = ModelCardData(
        model_name=name,
        pipeline_tag=TASK,
        library_name="transformers",
        license=facts.license,
        base_model=facts.base_model if "/" in (facts.base_model or "") else None,
        datasets=[source["hub_id"] for source in facts.data if "hub_id" in source] or None,
        tags=["time-series", "forecasting", model.config.model_type, "hf-tsfm", *facts.tags],
        eval_results=scores or None,
    )
    card = ModelCard.from_template(
        metadata,
        template_path=str(TEMPLATES / "model.md"),
        name=as_text(name),
        repo_id=repo_id,
        origin=as_text(facts.origin),
        figure=MODEL_FIGURE,
        results=_results_table(facts.results)
        + "".join(_by_set(result, repo_id) for result in facts.results if "by_set" in result),
        details=markdown_table(["Property", "Value"], _details(model, facts).items()),
        data=sources_table(facts.data),
        limits=map(as_text, facts.limits),
        architecture=architecture_of(model.config),
    )
    return str(card) + "\n"


def draw_model_figure(pipe: Any, path: Path) -> None:
    """Forecast generated data, so that no one's own ends up on a page."""
    save_figure((_grid_figure if hasattr(pipe, "predict_grid") else _series_figure)(pipe), path)


def _grid_figure(pipe: Any) -> Any:
    hours, (rows, columns) = np.arange(24 * 22 + 11)[:, None, None, None], np.indices((10, 10))
    day = np.exp(2 * np.cos((hours - 13) * np.pi / 12) - 2)
    rates = 60 * day * np.exp(-((rows - 7 + 4 * day) ** 2 + (columns - 2 - 4 * day) ** 2) / 14)
    grid, steps = Grid(np.random.default_rng(0).poisson(rates), "2025-01-06", "h"), np.arange(len(hours))[-6:]
    forecast = pipe.predict_grid(grid.values[:-6], prediction_length=6, **grid.timing)
    return draw_maps(grid, steps, {"forecast": forecast, "observed": grid.values[steps]}, "Hourly trips (generated)")


def _series_figure(pipe: Any) -> Any:
    rng, horizon = np.random.default_rng(0), 72
    times = pd.date_range("2025-01-06", periods=24 * 24, freq="h")
    day = np.exp(np.cos((times.hour.to_numpy() - 14) * np.pi / 12))
    values = 20 + 12 * day * np.where(times.day_of_week < 5, 1, 0.5) + rng.normal(0, 0.15, len(times)).cumsum()
    values += rng.normal(0, 1.2, len(times))
    panel = to_panel(pd.DataFrame({"timestamp": times, "Hourly demand (generated)": values}), TableOptions())
    levels = [0.1, 0.5, 0.9]
    quantiles, point = pipe.predict_quantiles(
        [values[:-horizon]], prediction_length=horizon, quantile_levels=levels, freq="h"
    )
    return draw_forecasts(panel, quantiles, point, levels, origins=[len(values) - horizon])
