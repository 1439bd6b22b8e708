"""Scores a pipeline on a `fev.Task`. The task brings fev with it, so this module does not import it."""

import time
from typing import Any

import numpy as np
from datasets import Dataset, DatasetDict

from hf_tsfm.evaluation.forecasters import named_forecasters


def predict_window(forecaster: Any, task: Any, window: Any, **options: Any) -> DatasetDict:
    """Forecasts for one `fev.EvaluationWindow`, in fev's format. Covariates are ignored."""
    past = window.get_input_data()[0].with_format("arrow")[:]
    levels, predictions = list(task.quantile_levels), {}
    for target in task.target_columns:
        series = [row.values.to_numpy(zero_copy_only=False).astype(np.float64) for row in past[target]]
        known = [row for row, values in enumerate(series) if not np.isnan(values).all()]
        results = np.zeros((len(series), task.horizon, len(levels) + 1))  # fev wants a number even without a history.
        if known:
            quantiles, point = forecaster.predict_quantiles(
                [series[row] for row in known],
                **{"prediction_length": task.horizon, "quantile_levels": levels or [0.5], "freq": task.freq, **options},
            )
            results[known] = np.concatenate([point[..., None], quantiles[..., : len(levels)]], -1)
        names = ["predictions", *map(str, levels)]
        predictions[target] = Dataset.from_dict({name: results[..., index] for index, name in enumerate(names)})
    return DatasetDict(predictions)


def evaluate_fev(model: Any, task: Any, **options: Any) -> dict[str, Any]:
    """fev's evaluation summary for a model name or pipeline. `options` go to `predict_quantiles`."""
    ((name, forecaster),) = named_forecasters(model).items()
    task.load_full_dataset()
    start = time.perf_counter()
    predictions = [predict_window(forecaster, task, window, **options) for window in task.iter_windows()]
    return task.evaluation_summary(predictions, model_name=name, inference_time_s=time.perf_counter() - start)
