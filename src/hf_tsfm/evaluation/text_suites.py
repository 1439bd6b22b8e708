"""The suites that involve text: forecasts with context, and questions about series."""

from collections import defaultdict
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from hf_tsfm.data.context_sets import CONTEXT_SETS, context_set
from hf_tsfm.data.questions import CLASSES, question_examples
from hf_tsfm.evaluation.metrics import mae
from hf_tsfm.evaluation.protocols import Scores, Settings
from hf_tsfm.models.workers import Workers

QUESTION_COUNT = 2400


@cache
def _context(name: str) -> tuple[list[dict[str, Any]], float]:
    """A test example for each day, with two to five days of history in turn; and the training part's deviation."""
    days = defaultdict(list)
    for row in context_set(name, split="test").to_list():
        days[row["id"]].append(row)
    futures = np.concatenate(context_set(name, periods=[2])["future"][:])
    return [rows[index % len(rows)] for index, rows in enumerate(days.values())], float(np.nanstd(futures))


def context_values(name: str) -> list[np.ndarray]:
    return [np.array(row["history"] + row["future"]) for row in _context(name)[0]]


def score_context(name: str, series: list[np.ndarray], forecaster: Any, settings: Settings) -> Scores:
    """MAE with the text, on the training part's scale; and that, or the MAE with another day's, over that without."""
    rows, deviation = _context(name)
    others = np.random.default_rng(0).permutation(len(rows))[:: settings.stride]
    shuffled, rows = [rows[row]["text"] for row in others], rows[:: settings.stride]
    histories, actual = ([np.array(row[part]) for row in rows] for part in ("history", "future"))
    options = {"prediction_length": len(actual[0]), "quantile_levels": [0.5], "context_length": settings.context_length}
    options["freq"] = CONTEXT_SETS[name].freq

    def error(text: list[str] | None) -> float:
        return mae(actual, forecaster.predict_quantiles(histories, text=text, **options)[1]) / deviation

    without = error(None)
    right, wrong = (
        map(error, ([row["text"] for row in rows], shuffled)) if hasattr(forecaster, "ask") else [without] * 2
    )
    return {"MAE": right, "relative MAE with text": right / without, "relative MAE with shuffled text": wrong / without}


@cache
def _questions(unseen: bool) -> pd.DataFrame:
    return question_examples(QUESTION_COUNT, split="test", unseen_wording=unseen).to_pandas()


def _about(feature: str, unseen: bool) -> pd.DataFrame:
    return _questions(unseen)[_questions(unseen)["label"].str.startswith(feature)]


def question_values(name: str) -> list[np.ndarray]:
    return list(_about(name, False)["history"])


def _answers(forecaster: Any, rows: pd.DataFrame, settings: Settings) -> list[str]:
    def ask(place: range) -> str:
        row = rows.iloc[place.start]
        return forecaster.ask(row.history, row.text, choices=row.choices, context_length=settings.context_length).text

    workers = Workers.current
    return [text for _, text in workers.map(ask, workers.ranges(len(rows), 1), "questions")]


def score_questions(name: str, series: list[np.ndarray], forecaster: Any, settings: Settings) -> Scores:
    """Accuracy on one feature, in the wording of training and in other words; and at each length in the first."""
    if not hasattr(forecaster, "ask"):
        raise ValueError("The questions suite needs a model that answers questions, such as chattime-small.")
    scores = {}
    for metric, unseen in {"accuracy": False, "accuracy in unseen wording": True}.items():
        rows = _about(name, unseen)[:: settings.stride]
        answers = _answers(forecaster, rows, settings)
        right = rows["answer"] == answers
        scores[metric] = right.mean()
        if not unseen:
            scores |= {
                f"accuracy@{size}": share for size, share in right.groupby(rows["history"].map(len)).mean().items()
            }
    return scores


CONTEXT_NAMES, FEATURES = list(CONTEXT_SETS), list(CLASSES)
