"""Prints the coverage of a ChatTime model's 80% interval on validation data, for each `interval_growth`."""

import argparse
from collections.abc import Iterator

import numpy as np

import hf_tsfm
from hf_tsfm.data.series import series_values
from hf_tsfm.evaluation.metrics import coverage
from hf_tsfm.evaluation.protocols import SHORT_HISTORY_PERIODS, target_column
from hf_tsfm.models.quantiles import widen

HELD_OUT = {"melbourne_pedestrians": 24, "aus_retail": 12, "us_rivers": 14, "aus_temperature": 14, "avocado_sales": 13}
LEVELS, WINDOWS = [0.1, 0.5, 0.9], 32


def validation_sets() -> Iterator[tuple[list[np.ndarray], int]]:
    """The fifth before the short-history suite's test part, and corpus sources that no checkpoint trains on."""
    for name, period in SHORT_HISTORY_PERIODS.items():
        (values,) = target_column(name)
        yield [values[int(0.6 * len(values)) : int(0.8 * len(values))]], period
    for name, period in HELD_OUT.items():
        yield series_values(hf_tsfm.load_series(f"corpus:{name}")), period


def draw_windows(series: list[np.ndarray], period: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Two to five periods of history, and one more."""
    windows: list[np.ndarray] = []
    while len(windows) < WINDOWS:
        values, length = series[rng.integers(len(series))], period * (2 + len(windows) % 4)
        if len(values) > length + period:
            origin = rng.integers(length, len(values) - period)
            window = values[origin - length : origin + period]
            if not np.isnan(window).any() and window[:length].std() > 0:
                windows.append(window)
    return windows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="chattime-small")
    pipe = hf_tsfm.load(parser.parse_args().model, dtype="bfloat16", interval_growth=0.0)
    rng, growths, shares = np.random.default_rng(0), np.arange(11) / 50, []
    for series, period in validation_sets():
        windows = draw_windows(series, period, rng)
        histories, actual = [each[:-period] for each in windows], [each[-period:] for each in windows]
        quantiles, _ = pipe(histories, prediction_length=period, quantile_levels=LEVELS, allow_negative=True)
        widened = (widen(quantiles, LEVELS, growth) for growth in growths)
        shares.append([coverage(actual, each[..., 0], each[..., -1]) for each in widened])
    for growth, share in zip(growths, np.mean(shares, 0), strict=True):
        print(f"{growth:.2f} {share:.3f}")


if __name__ == "__main__":
    main()
