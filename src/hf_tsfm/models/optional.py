"""pandas, imported on first use: remote code refuses to load if any plain import is not installed."""

import importlib
from typing import Any


class _Pandas:
    def __getattr__(self, name: str) -> Any:
        try:
            return getattr(importlib.import_module("pandas"), name)
        except ImportError as error:
            raise ImportError("Tables and frequencies need pandas: pip install pandas") from error


pd: Any = _Pandas()
