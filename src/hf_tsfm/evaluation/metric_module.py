"""The base of the `evaluate` modules in `modules/`, which wrap the NumPy metrics."""

from abc import ABC, abstractmethod
from typing import Any

import evaluate
from datasets import Features, List, Value


class ForecastMetric(evaluate.Metric, ABC):
    """Takes one row per forecast: `references` of length horizon, and `predictions` with `axes` axes."""

    axes = 1

    @abstractmethod
    def score(self, actual: Any, forecast: Any, **options: Any) -> float: ...

    def _info(self) -> evaluate.MetricInfo:
        row = List(Value("float64"))
        features = Features({"predictions": row if self.axes == 1 else List(row), "references": row})
        return evaluate.MetricInfo(description=self.__doc__ or "", citation="", features=features)

    def _compute(self, *, predictions: Any, references: Any, **options: Any) -> dict[str, float]:
        return {type(self).__name__.lower(): self.score(references[:], predictions[:], **options)}
