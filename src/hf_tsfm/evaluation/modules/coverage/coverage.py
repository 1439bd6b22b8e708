"""Interval coverage. Predictions hold a lower and an upper end at every step."""

from typing import Any

import numpy as np

from hf_tsfm.evaluation import metrics
from hf_tsfm.evaluation.metric_module import ForecastMetric


class Coverage(ForecastMetric):
    axes = 2

    def score(self, actual: Any, forecast: Any, **options: Any) -> float:
        return metrics.coverage(actual, *np.moveaxis(np.asarray(forecast), -1, 0), **options)
