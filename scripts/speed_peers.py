"""Times whole forecasting calls of unitime-mini beside Chronos, in float32. It needs the bench extra."""

import argparse
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from generated import write_series
from measuring import fresh_process, median_seconds, seconds_of

import hf_tsfm
from hf_tsfm.evaluation.forecasters import Chronos

# Series, history, horizon and rounds.
CASES = [(1, 512, 64, 101), (128, 512, 64, 3), (32, 2048, 64, 3), (512, 48, 12, 3)]
MANY = (10_000, 512, 64)
FIRST_FORECAST = "import torch; {}.predict_quantiles([torch.rand(512)], prediction_length=64)"


def long_table(count: int, history: int) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as folder:
        write_series(path := Path(folder, "series.parquet"), count, history)
        return pd.read_parquet(path)


def report(case: str, seconds: dict[str, float]) -> None:
    print(
        f"{case:<52}{seconds['ours']:9.4f}{seconds['peer']:10.4f}{seconds['peer'] / seconds['ours']:7.1f}x", flush=True
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", default="amazon/chronos-bolt-small")
    peer = parser.parse_args().peer
    pipes = {"ours": hf_tsfm.load("unitime-mini"), "peer": Chronos(peer).pipeline}
    device = pipes["ours"].device
    print(f"Seconds of unitime-mini and of {peer} on {device}, {torch.get_num_threads()} threads")

    def jobs(call: str, data: Any, horizon: int) -> dict[str, Any]:
        options = {"prediction_length": horizon, "quantile_levels": [0.1, 0.5, 0.9]}
        return {name: partial(getattr(pipe, call), data, **options) for name, pipe in pipes.items()}

    for count, history, horizon, rounds in CASES:
        table = long_table(count, history)
        series = list(torch.tensor(table["target"].to_numpy("float32")).view(count, -1))
        for call, data in {"predict_quantiles": series, "predict_df": table}.items():
            seconds = median_seconds(jobs(call, data, horizon), rounds, device)
            report(f"{call}, {count:,} series, {history:,} in, {horizon} out", seconds)
    count, history, horizon = MANY
    many = jobs("predict_df", long_table(count, history), horizon)
    seconds = {name: seconds_of(job, device) for name, job in many.items()}
    report(f"predict_df, {count:,} series, {history:,} in, {horizon} out", seconds)

    loads = {
        "ours": "import hf_tsfm; hf_tsfm.load('unitime-mini')",
        "peer": f"import chronos; chronos.BaseChronosPipeline.from_pretrained({peer!r}, "
        f"device_map='{device}', local_files_only=True)",
    }
    starts = {name: partial(fresh_process, ["-c", FIRST_FORECAST.format(code)]) for name, code in loads.items()}
    report("A new process, up to its first forecast", median_seconds(starts, 5))


if __name__ == "__main__":
    main()
