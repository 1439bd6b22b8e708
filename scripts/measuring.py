"""Clocks for the benchmarks. This imports no torch, since a child process starts from its parent's peak memory."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any


def median_seconds(jobs: Mapping[str, Callable[[], Any]], rounds: int, device: Any = "cpu") -> dict[str, float]:
    """The jobs take turns, so that a noisy machine slows them alike. The first round only warms up."""
    seconds: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(rounds + 1):
        for name, job in jobs.items():
            seconds[name].append(seconds_of(job, device))
    return {name: statistics.median(times[1:]) for name, times in seconds.items()}


def seconds_of(job: Callable[[], Any], device: Any = "cpu") -> float:
    start = time.perf_counter()
    job()
    if str(device) != "cpu":
        sys.modules["torch"].accelerator.synchronize()
    return time.perf_counter() - start


def fresh_process(words: Sequence[Any], folder: Any = None) -> tuple[float, float]:
    """Seconds and peak gigabytes of Python with these arguments."""
    with tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        child = subprocess.Popen(
            [sys.executable, *map(str, words)], cwd=folder, stdout=subprocess.DEVNULL, stderr=errors
        )
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            errors.seek(0)
            sys.exit(f"{' '.join(map(str, words))} failed:\n{errors.read()}")
    return seconds, usage.ru_maxrss * 1024 / 1e9
