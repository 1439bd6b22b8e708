"""The question set: generated series with a known trend, volatility, season and outlier, and questions about them."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import count as count_up
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from datasets import Dataset
from numpy.random import Generator

from hf_tsfm.data.examples import SPLITS, example_dataset
from hf_tsfm.data.synthetic import covariance_of, gaussian_process, log_uniform, periodic_kernel

LENGTHS = (64, 128, 256, 512)
# The first class of each feature is its absence.
CLASSES = {
    "trend": ("flat", "up", "down"),
    "volatility": ("steady", "rising", "falling"),
    "season": ("none", "fixed", "shifting"),
    "outlier": ("none", "spike", "shift"),
}
# A series lacks each feature three times in five, and is asked about a third of those it lacks: classes come out even.
_CLASS_ODDS = (0.6, 0.2, 0.2)


@cache
def _wording(name: str = "questions") -> dict[str, Any]:
    return yaml.safe_load((Path(__file__).parent / f"{name}.yaml").read_bytes())


def _kernel_sample(rng: Generator, by_lag: np.ndarray, jitter: float) -> np.ndarray:
    values = gaussian_process(rng, covariance_of(by_lag), jitter)
    return (values - values.mean()) / values.std()


def _cycle(rng: Generator, length: int, period: int) -> np.ndarray:
    by_lag = periodic_kernel(np.arange(period), period, log_uniform(rng, 0.7, 4))
    return np.resize(_kernel_sample(rng, by_lag, 1e-6), length)


def labelled_series(rng: Generator, length: int, labels: dict[str, str]) -> np.ndarray:
    """KernelSynth's radial, white and periodic kernels give the fluctuations; the other features are laid over them."""
    steps, time = np.arange(length), np.linspace(0, 1, length)
    radial = np.exp(-((steps / log_uniform(rng, 0.3, 1 + length / 64)) ** 2) / 2)
    values = _kernel_sample(rng, radial, log_uniform(rng, 0.02, 2))
    if labels["season"] != "none":
        longest = min(length / 5, 60)
        season = _cycle(rng, length, round(log_uniform(rng, 5, longest)))
        if labels["season"] == "shifting":
            ratio = rng.uniform(1.8, 3)
            periods = rng.permutation([1, ratio]) * log_uniform(rng, 4, max(4.5, longest / ratio))
            season = np.where(time < rng.uniform(0.35, 0.65), *(_cycle(rng, length, round(each)) for each in periods))
        values = season + values / log_uniform(rng, 2, 30)
    if labels["volatility"] != "steady":
        ramp = time if rng.random() < 0.6 else 1 / (1 + np.exp((rng.uniform(0.3, 0.7) - time) * 30))
        values = values * log_uniform(rng, 3, 10) ** (ramp if labels["volatility"] == "rising" else -ramp)
    values /= values.std()
    if labels["trend"] != "flat":
        rise = log_uniform(rng, 3, 12 if rng.random() < 0.75 else 200) * time ** log_uniform(rng, 0.6, 1.7)
        values += rise if labels["trend"] == "up" else -rise
    if labels["outlier"] == "spike":
        at = rng.integers(length // 16, length - length // 16)
        values[at : at + rng.choice([1, 1, 1, 2, 3])] += (
            np.ptp(values) * log_uniform(rng, 0.8, 5) * rng.choice([1, 1, 1, -1])
        )
    elif labels["outlier"] == "shift":
        along = {"up": 1, "down": -1}.get(labels["trend"], rng.choice([-1, 1]))  # Against a trend it would undo it.
        values += (time > rng.uniform(0.2, 0.8)) * np.ptp(values) * log_uniform(rng, 0.7, 3) * along
    return values


def _pick(rng: Generator, options: Sequence[Any]) -> Any:
    return options[int(rng.integers(len(options)))]


def _worded(rng: Generator, feature: str, label: str, wording: str, varied: bool) -> dict[str, Any]:
    """A question with three shuffled choices; or, if `varied`, sometimes with two, none, or yes and no."""
    words, kind = _wording()[feature], rng.random() if varied else 1.0
    if kind < 0.12:
        others = [each for each in words["yes_no"] if label not in each[1]]
        fitting = [each for each in words["yes_no"] if label in each[1]]
        text, labels = _pick(rng, _pick(rng, [others, fitting]))
        choices = rng.permutation(["yes", "no"]).tolist() if rng.random() < 0.6 else []
        return {"text": text, "choices": choices, "answer": "yes" if label in labels else "no"}
    text, names = _pick(rng, words[wording]["questions"]), _pick(rng, words[wording]["choices"])
    if varied and rng.random() < 0.4:
        names = [_pick(rng, words[wording]["choices"])[index] for index in range(3)]
    if varied:
        more, subjects = (_wording("paraphrases")[name] for name in (feature, "subjects"))
        text = _pick(rng, more["questions"]).format(_pick(rng, subjects)) if rng.random() < 0.55 else text
        names = [_pick(rng, each) for each in more["choices"]] if rng.random() < 0.6 else names
    right = CLASSES[feature].index(label)
    if kind < 0.22:
        return {"text": text, "answer": words["answers"][right]}
    if varied and rng.random() < 0.15:
        text, names = (
            (text.lower().rstrip("?."), names) if rng.random() < 0.5 else (text, [*map(str.capitalize, names)])
        )
    left_out = (right + rng.integers(1, 3)) % 3 if kind < 0.29 else None
    return {
        "text": text,
        "choices": [names[index] for index in rng.permutation(3) if index != left_out],
        "answer": names[right],
    }


def _questions(split: str, lengths: Sequence[int], wording: str, seed: int) -> Iterator[dict[str, Any]]:
    for index in count_up():
        rng = np.random.default_rng([seed, SPLITS.index(split), index])
        labels = {feature: str(rng.choice(classes, p=_CLASS_ODDS)) for feature, classes in CLASSES.items()}
        asked = [str(each) for each in rng.permutation(list(CLASSES))]
        asked = [each for each in asked if labels[each] != CLASSES[each][0] or rng.random() < 1 / 3]
        values = labelled_series(rng, lengths[index % len(lengths)], labels)
        shared = {"task": "question", "id": f"{split}/{seed}/{index}", "history": values.round(4)}
        for feature in asked:
            words = _worded(rng, feature, labels[feature], wording, split == "train")
            yield {**shared, **words, "label": f"{feature}: {labels[feature]}"}
        if split == "train" and rng.random() < 0.12:
            sentences = [_wording()[name]["answers"][CLASSES[name].index(labels[name])] for name in CLASSES]
            yield {**shared, "text": _pick(rng, _wording()["describe"]), "answer": " ".join(sentences), "label": "all"}


def question_examples(
    count: int, *, split: str = "train", lengths: Sequence[int] = LENGTHS, unseen_wording: bool = False, seed: int = 0
) -> Dataset:
    """`count` questions, about two or three to a series. Each split has its own series.

    Args:
        split: Outside `"train"`, every question has three choices.
        unseen_wording: The same series, with questions and choices in words that training never uses.
    """
    if split not in SPLITS or (unseen_wording and split == "train"):
        raise ValueError(f"`split` is {split!r}; choose one of {', '.join(SPLITS[unseen_wording:])}.")
    if count < 1 or not lengths or not 32 <= min(lengths) <= max(lengths) <= 2048:
        raise ValueError("Ask for at least one question, about series of 32 to 2,048 steps.")
    return example_dataset(islice(_questions(split, lengths, "unseen" if unseen_wording else "seen", seed), count))
