"""Mean absolute scaled error. It needs `histories`, one per forecast, and takes `season`."""

from typing import Any

from hf_tsfm.evaluation import metrics
from hf_tsfm.evaluation.metric_module import ForecastMetric


class MASE(ForecastMetric):
    def score(self, actual: Any, forecast: Any, **options: Any) -> float:
        scales = [metrics.seasonal_error(history, options.get("season", 1)) for history in options["histories"]]
        return metrics.mase(actual, forecast, scales)
