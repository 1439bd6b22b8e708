"""Packages that only an extra installs."""

from importlib import import_module
from typing import Any


def require(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise ValueError(f"This needs {module.partition('.')[0]}: pip install 'hf-tsfm[{extra}]'") from error
