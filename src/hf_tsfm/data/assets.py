"""Where the benchmarks and the pre-training corpus are on this machine."""

import os
from pathlib import Path

VARIABLE = "HF_TSFM_ASSETS"


def find_asset(relative: str) -> Path | None:
    """The file at `data/<relative>` in the folder that `HF_TSFM_ASSETS` names, if there is one."""
    root = os.environ.get(VARIABLE)
    return path if root and (path := Path(root).expanduser() / "data" / relative).exists() else None


def require_asset(relative: str) -> Path:
    path = find_asset(relative)
    if path is None:
        raise ValueError(f"This needs data/{relative}. Set {VARIABLE} to a folder that holds it.")
    return path
