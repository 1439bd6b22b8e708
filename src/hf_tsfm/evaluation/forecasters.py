"""Everything that can be scored, by name: our pipelines, the baselines, and Chronos through its own package."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from hf_tsfm.data.headers import unique_names
from hf_tsfm.evaluation.baselines import SeasonalNaive
from hf_tsfm.evaluation.grid_forecasters import GRID_BASELINES, GridBaseline
from hf_tsfm.extras import require
from hf_tsfm.hub.loading import load, shareable_name
from hf_tsfm.models.workers import Workers

BASELINES = ("naive", "seasonal-naive")
_CHRONOS_PREFIXES = ("amazon/chronos", "autogluon/chronos")


class Chronos:
    """A Chronos model behind our `predict_quantiles`. It forecasts each series on its own, and reads no text."""

    def __init__(self, name: str, device: Any = None, dtype: Any = None) -> None:
        pipelines = require("chronos", "bench").BaseChronosPipeline
        device = device or ("cuda" if torch.cuda.is_available() else "cpu")
        try:
            self.pipeline = pipelines.from_pretrained(name, device_map=device, dtype=dtype or "float32")
        except OSError as error:
            raise ValueError(f"Cannot load the model {name!r}: {error}") from error

    def predict_quantiles(
        self,
        inputs: Sequence[np.ndarray],
        *,
        prediction_length: int,
        quantile_levels: Sequence[float] = (0.1, 0.5, 0.9),
        context_length: int | None = None,
        batch_size: int | None = None,
        **_: Any,
    ) -> tuple[np.ndarray, np.ndarray]:
        length, workers = context_length or self.pipeline.model_context_length, Workers.current

        def forecast(rows: range) -> np.ndarray:
            batch = [torch.tensor(inputs[row][-length:], dtype=torch.float32) for row in rows]
            quantiles, _median = self.pipeline.predict_quantiles(batch, prediction_length, [*quantile_levels, 0.5])
            return (torch.cat(quantiles) if isinstance(quantiles, list) else quantiles).numpy()

        results = np.empty((len(inputs), prediction_length, len(quantile_levels) + 1))
        for rows, part in workers.map(forecast, workers.ranges(len(inputs), batch_size or 32), "series"):
            results[rows] = part
        return results[..., :-1], results[..., -1]


def load_forecaster(name: str | Path, **options: Any) -> Any:
    """`options` are those of [`load`]."""
    if name in GRID_BASELINES:
        return GridBaseline(str(name))
    if name in BASELINES:
        return SeasonalNaive(1 if name == "naive" else None)
    if str(name).startswith(_CHRONOS_PREFIXES) and not Path(name).exists():
        return Chronos(str(name), options.get("device"), options.get("dtype"))
    return load(name, **options)


def _label(model: Any) -> str:
    name = model if isinstance(model, str | Path) else getattr(getattr(model, "model", None), "name_or_path", "")
    return shareable_name(name) or type(model).__name__


def named_forecasters(models: Any, **options: Any) -> dict[str, Any]:
    """From one or more names or forecasters, or a mapping of labels to them."""
    if not isinstance(models, Mapping):
        models = list(dict.fromkeys(models)) if isinstance(models, list | tuple) else [models]
        models = dict(zip(unique_names([_label(model) for model in models]), models, strict=True))
    return {
        label: load_forecaster(model, **options) if isinstance(model, str | Path) else model
        for label, model in models.items()
    }
