"""Times whole forecasting calls beside Chronos: python scripts/speed_pipeline.py [MODEL ...]. Needs the bench extra."""

import sys
from functools import partial

import numpy as np
import pandas as pd
import torch
from speed_unitime import median_seconds

from hf_tsfm.evaluation.forecasters import Chronos, named_forecasters

CASES = [(1, 512, 64), (128, 512, 64), (32, 2048, 64), (512, 48, 12)]  # Series, history, horizon.


def main() -> None:
    names = sys.argv[1:] or ["unitime-mini", "amazon/chronos-bolt-small", "amazon/chronos-2"]
    forecasters = named_forecasters(names, device="cpu")
    pipes = {name: each.pipeline if isinstance(each, Chronos) else each for name, each in forecasters.items()}
    print(f"Series per second, float32, {torch.get_num_threads()} threads")
    rows = []
    for count, history, horizon in CASES:
        values = np.random.default_rng(0).normal(size=(count, history)) + 3 * np.sin(np.arange(history) * np.pi / 12)
        times = np.tile(pd.date_range("2024-01-01", periods=history, freq="h"), count)
        frame = pd.DataFrame(
            {"item_id": np.repeat(np.arange(count), history), "timestamp": times, "target": values.ravel()}
        )
        inputs = {"predict_quantiles": list(torch.tensor(values, dtype=torch.float32)), "predict_df": frame}
        for call, data in inputs.items():
            options = {"prediction_length": horizon, "quantile_levels": [0.1, 0.5, 0.9]}
            jobs = {name: partial(getattr(pipe, call), data, **options) for name, pipe in pipes.items()}
            rates = {name: count / seconds for name, seconds in median_seconds(jobs, 3, torch.device("cpu")).items()}
            rows.append({"call": call, "series": count, "history": history, "horizon": horizon, **rates})
    print(pd.DataFrame(rows).to_string(index=False, float_format="%.1f"))


if __name__ == "__main__":
    main()
