"""Mean squared error."""

from typing import Any

from hf_tsfm.evaluation import metrics
from hf_tsfm.evaluation.metric_module import ForecastMetric


class MSE(ForecastMetric):
    def score(self, actual: Any, forecast: Any, **options: Any) -> float:
        return metrics.mse(actual, forecast, **options)
