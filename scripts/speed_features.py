"""Times each feature by each way in, on small and large random inputs, and prints a table of seconds and peak memory.

A command runs in a fresh process. Any other case runs in a fork of a process that has only imported the package.
"""

import argparse
import contextlib
import io
import multiprocessing
import os
import re
import resource
import shlex
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from feature_cases import MODELS, SIZES, exported, features, write_inputs
from measuring import fresh_process, median_seconds, seconds_of

WAYS = ("model", "pipeline", "DataFrame", "remote code", "command")
_QUICK_SECONDS = 1.5  # A call that is shorter is repeated, and its median counts.


def _measure(size: str, feature: str, way: str) -> tuple[float, float]:
    import torch

    call, device = features(size)[feature][way](), torch.accelerator.current_accelerator(True) or "cpu"
    if (seconds := seconds_of(call, device)) < _QUICK_SECONDS:
        seconds = median_seconds({way: call}, 3, device)[way]
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def _quietly(folder: Path, function: Any, *arguments: Any) -> Any:
    with contextlib.chdir(folder), contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        return function(*arguments)


def _in_fork(folder: Path, function: Any, *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(_quietly, folder, function, *arguments).result()


def _cell(folder: Path, feature: str, way: str, case: Any) -> str:
    if case is None:
        return ""
    if isinstance(case, str):
        seconds, peak = fresh_process(["-m", "hf_tsfm", *shlex.split(case)], folder)
    else:
        seconds, peak = _in_fork(folder, _measure, folder.name, feature, way)
    return f"{float(f'{seconds:.2g}'):g} / {peak:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", action="append", choices=list(SIZES))
    parser.add_argument("--feature", default="", help="Only those whose names match this pattern.")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    multiprocessing.set_forkserver_preload(["hf_tsfm.hub.exporting", "hf_tsfm.training.run"])
    print(f"| Seconds / GB | Input | {' | '.join(WAYS)} |\n|{'---|' * (2 + len(WAYS))}")
    with tempfile.TemporaryDirectory() as root:
        os.environ["HF_MODULES_CACHE"] = os.environ["HF_DATASETS_CACHE"] = str(Path(root, "cache"))
        for size in args.size or SIZES:
            (folder := Path(root, size)).mkdir()
            _in_fork(folder, write_inputs, size, args.seed)
            chosen = {name: ways for name, ways in features(size).items() if re.search(args.feature, name)}
            for model in MODELS.values() if any("remote code" in ways for ways in chosen.values()) else []:
                _in_fork(folder, exported, model)
            for feature, ways in chosen.items():
                cells = [_cell(folder, feature, way, ways.get(way)) for way in WAYS]
                print(f"| {feature} | {size} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
