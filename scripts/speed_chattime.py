"""Times ChatTime's decoding against the authors' on the same weights: 120 values in, 24 out, 8 samples."""

import argparse
from functools import partial

import numpy as np
import torch
from measuring import median_seconds
from plain_chattime import plain_forecast

import hf_tsfm

HISTORY, HORIZON, SAMPLES, BATCH = 120, 24, 8, 32


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="chattime-small")
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--rounds", type=int, default=2)
    args = parser.parse_args()
    pipe = hf_tsfm.load(args.model, dtype=args.dtype)
    series = np.random.default_rng(0).normal(size=(BATCH, HISTORY)) + 3 * np.sin(np.arange(HISTORY) * np.pi / 12)

    def plain() -> None:
        pipe.tokenizer.spaced_values = True
        plain_forecast(pipe, series[0], HORIZON, SAMPLES)

    def ours(count: int, spaced: bool) -> None:
        pipe.tokenizer.spaced_values = spaced
        pipe.predict_quantiles(series[:count], prediction_length=HORIZON, num_samples=SAMPLES)

    cases = {
        "their spacing": (1, True),
        "one token a value": (1, False),
        f"one token a value, {BATCH} series": (BATCH, False),
    }
    jobs = {"plain": partial(plain)} | {name: partial(ours, *case) for name, case in cases.items()}
    seconds = median_seconds(jobs, args.rounds, pipe.device)
    print(
        f"{args.dtype}, {torch.get_num_threads()} threads, per series\nthe authors' decoding: {seconds['plain']:.2f} s"
    )
    for name, (count, _) in cases.items():
        print(f"{name}: {seconds[name] / count:.2f} s, {seconds['plain'] * count / seconds[name]:.1f}x")


if __name__ == "__main__":
    main()
