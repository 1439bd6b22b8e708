"""Weighted quantile loss. It needs `levels`, and a quantile for each at every step."""

from typing import Any

from hf_tsfm.evaluation import metrics
from hf_tsfm.evaluation.metric_module import ForecastMetric


class WQL(ForecastMetric):
    axes = 2

    def score(self, actual: Any, forecast: Any, **options: Any) -> float:
        return metrics.wql(actual, forecast, **options)
