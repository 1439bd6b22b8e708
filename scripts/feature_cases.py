"""What `speed_features.py` times: each feature, by each way in.

A way in is a command line, or a function that prepares a call and returns it. Both run in a folder of inputs.
"""

import operator
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from generated import write_counts, write_events, write_series

import hf_tsfm

SIZES = {
    "small": {"series": (3, 200), "few": (1, 96), "city": (14, 8), "events": 10_000, "questions": 100},
    "large": {"series": (3000, 700), "few": (8, 256), "city": (35, 40), "events": 2_000_000, "questions": 2000},
}
MODELS = {"UniTime": "unitime-mini", "ChatTime": "chattime-small", "UniST": "unist-mini"}
TIMING, QUESTION, CHOICES = {"start": "2024-01-01", "freq": "h"}, "Any trend?", ["upward", "downward", "none"]
Call = Callable[[], Any]


def write_inputs(size: str, seed: int) -> None:
    sizes: dict[str, Any] = SIZES[size]
    for name in ("series", "few"):
        write_series(Path(f"{name}.csv"), *sizes[name], seed=seed)
    write_counts(Path("city.npz"), *sizes["city"], seed=seed)
    write_events(Path("events.csv"), sizes["events"], seed)


def exported(model: str) -> Path:
    folder = Path("..", model)
    return folder if folder.exists() else hf_tsfm.export(model, folder)


def remote(model: str) -> Any:
    from transformers import pipeline

    return pipeline("time-series-forecasting", str(exported(model)), trust_remote_code=True)


def _table(name: str) -> pd.DataFrame:
    return pd.read_csv(f"{name}.csv", parse_dates=[1 if name != "events" else 0])


def _series(name: str) -> np.ndarray:
    table = _table(name)
    return table["target"].to_numpy().reshape(table["item_id"].nunique(), -1)


def _city() -> np.ndarray:
    return np.load("city.npz")["values"]


def _network(model: str, call: Callable[..., Any], inputs: Callable[[Any], list[dict[str, Any]]]) -> Call:
    """The model alone, on batches whose arrays have become tensors."""
    import torch

    pipe = hf_tsfm.load(model)
    batches = [
        {
            name: torch.from_numpy(each).to(pipe.device) if isinstance(each, np.ndarray) else each
            for name, each in batch.items()
        }
        for batch in inputs(pipe)
    ]
    return torch.inference_mode()(lambda: [call(pipe.model, **batch) for batch in batches])


def _series_batches(_: Any) -> list[dict[str, Any]]:
    values = _series("series")[..., None].astype(np.float32)
    return [{"past_values": part, "prediction_length": 24} for part in np.split(values, range(128, len(values), 128))]


def _prompt_batches(pipe: Any) -> list[dict[str, Any]]:
    prompts = [pipe.tokenizer.values_to_ids(values) for values in _series("few")]
    draws = np.random.default_rng(0).random((len(prompts), pipe.model.config.num_samples, 24), np.float32)
    return [
        {"prompts": prompts, "uniforms": draws, "levels": draws[0, 0], "first_value_id": pipe.tokenizer.first_value_id}
    ]


def _grid_batches(horizon: int, pipe: Any) -> list[dict[str, Any]]:
    """One window of the whole grid, with its last steps standing in for the earlier days."""
    values, days = _city()[None] / 75 - 1, pipe.model.config.period_count
    batch = {"past_values": values[:, -12:], "calendar": np.array([[(0, slot) for slot in range(12 + horizon)]])}
    return [batch | {"slots_per_day": 24, "period_values": np.stack([values[:, :horizon]] * days, 1)}]


def _both(model: str, call: Callable[[Any], Call]) -> dict[str, Any]:
    return {"pipeline": lambda: call(hf_tsfm.load(model)), "remote code": lambda: call(remote(model))}


def _forecast(model: str, data: str, call: Any, inputs: Any) -> dict[str, Any]:
    return {
        "model": partial(_network, model, call, inputs),
        "DataFrame": lambda: partial(hf_tsfm.load(model), _table(data)),
        "command": f"forecast {data}.csv --model {model} -o next.csv",
        **_both(model, lambda pipe: partial(pipe, _series(data), freq="h")),
    }


def _ask(pipe: Any) -> Call:
    series = _series("few")
    return lambda: [pipe.ask(values, QUESTION, choices=CHOICES) for values in series]


def _train(recipe: str, data: str, steps: int) -> dict[str, Any]:
    settings = {"max_steps": steps, "output_dir": recipe, "overwrite": True}
    return {
        "pipeline": lambda: partial(hf_tsfm.train, recipe, data=[data], **settings),
        "command": f"train {recipe} --data {data} --max-steps {steps} --output-dir {recipe} --overwrite",
    }


def _load(model: str) -> dict[str, Any]:
    def bare() -> Call:
        return partial(type(hf_tsfm.load(model).model).from_pretrained, exported(model))

    return {
        "model": bare,
        "pipeline": lambda: partial(hf_tsfm.load, model),
        "remote code": lambda: partial(remote, model),
    }


def _export(model: str) -> dict[str, Any]:
    return {
        "pipeline": lambda: partial(hf_tsfm.export, hf_tsfm.load(model), "copy", overwrite=True),
        "command": f"export {model} copy --overwrite",
    }


def _dataset(source: str) -> dict[str, Any]:
    return {
        "pipeline": lambda: partial(hf_tsfm.build_dataset, source, "set", overwrite=True),
        "command": f"dataset build {source} -o set --overwrite",
    }


def features(size: str) -> dict[str, dict[str, Any]]:
    questions = SIZES[size]["questions"]
    cases = {
        "forecast, UniTime": _forecast("unitime-mini", "series", operator.call, _series_batches),
        "forecast, ChatTime": _forecast(
            "chattime-small", "few", lambda model, **batch: model.sample_bins(**batch), _prompt_batches
        ),
        "backtest": {
            "DataFrame": lambda: partial(
                lambda *given: hf_tsfm.backtest(*given).overall, _table("series"), hf_tsfm.load()
            ),
            "command": "backtest series.csv",
        },
        "ask": {
            **_both("chattime-small", _ask),
            "command": f"ask few.csv '{QUESTION}' --choice {' --choice '.join(CHOICES)}",
        },
        "grid forecast": {
            "model": partial(_network, "unist-mini", operator.call, partial(_grid_batches, 6)),
            **_both("unist-mini", lambda pipe: partial(pipe.predict_grid, _city(), **TIMING)),
            "command": "forecast city.npz -o next.npz",
        },
        "grid backtest": {
            "pipeline": lambda: partial(hf_tsfm.backtest_grid, hf_tsfm.read_grid("city.npz")),
            "command": "backtest city.npz",
        },
        "impute": {
            "model": partial(_network, "unist-mini", operator.call, partial(_grid_batches, 0)),
            **_both("unist-mini", lambda pipe: partial(pipe.impute_grid, _city(), **TIMING)),
            "command": "impute city.npz -o filled.npz",
        },
        "rasterize": {
            "DataFrame": lambda: partial(hf_tsfm.rasterize, _table("events"), freq="h", shape="16x16"),
            "command": "rasterize events.csv --freq h --shape 16x16 -o events.npz",
        },
        "dataset of series": _dataset("series.csv"),
        "dataset of grids": _dataset("city.npz"),
        "dataset of questions": {"command": f"dataset questions --count {questions} -o set --overwrite"},
        "train, UniTime": _train("finetune", "series.csv", 20),
        "train, ChatTime": _train("chattime-finetune", "few.csv", 2),
        "train, UniST": _train("unist-finetune", "city.npz", 20),
    }
    if size == "small":
        cases |= {f"load, {name}": _load(model) for name, model in MODELS.items()}
        cases |= {f"export, {name}": _export(model) for name, model in MODELS.items()}
    return cases
