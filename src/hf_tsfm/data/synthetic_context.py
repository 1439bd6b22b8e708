"""A generated table of places whose hourly activity depends on the day, the weather and events."""

import numpy as np
import pandas as pd
from numpy.random import Generator

from hf_tsfm.data.synthetic import log_uniform

_PLACES, _DAYS = 120, 70
_HOURS = np.arange(24)
# An event's daily chance, and the range of the factor by which it multiplies a place's activity.
_EVENTS = {
    "closed": (0.03, 0.001, 0.03),
    "strike": (0.02, 0.2, 0.5),
    "promotion": (0.05, 1.3, 1.8),
    "festival": (0.03, 1.3, 1.8),
}
_SKIES = {"clear": 0.0, "sunny": 0.0, "dry": 0.0, "clouds": 0.1, "rain": 0.8, "heavy rain": 1.4, "snow": 1.6}
_SKY_ODDS = (0.3, 0.1, 0.15, 0.22, 0.15, 0.04, 0.04)


def _bump(centre: float, width: float) -> np.ndarray:
    return np.exp(-(((_HOURS - centre) / width) ** 2) / 2)


def _day_shapes(rng: Generator) -> np.ndarray:
    """A working day and a day off, which starts later and has no rush hours."""
    night, morning, evening = log_uniform(rng, 0.02, 1.5), rng.uniform(6.5, 9), rng.uniform(16, 19)
    open_hours = 1 / (1 + np.exp((morning - 1 - _HOURS) * 1.5)) / (1 + np.exp((_HOURS - evening - 3) * 0.8))
    rush = log_uniform(rng, 0.15, 2) * (rng.uniform(0.6, 1.1) * _bump(morning, 1) + _bump(evening, 1.4))
    leisure = rng.uniform(0.35, 1.1) * (1 + rush.max() / 3) * _bump(rng.uniform(13, 15.5), rng.uniform(3.5, 5))
    return night + np.stack([open_hours + rush, leisure + 0.12 * _bump(0, 1.5)])


def _place(rng: Generator, first: pd.Timestamp) -> pd.DataFrame:
    times = pd.date_range(first, periods=24 * _DAYS, freq="h")
    days = {"public holiday": rng.random(_DAYS) < 0.06}
    activity = _day_shapes(rng)[((times.day_of_week[::24] > 4) | days["public holiday"]).astype(int)]
    for name, (chance, low, high) in _EVENTS.items():
        days[name] = rng.random(_DAYS) < chance
        activity[days[name]] *= rng.uniform(low, high)
    if rng.random() < 0.7:
        days["weather"] = rng.choice(list(_SKIES), _DAYS, p=_SKY_ODDS)
        activity *= np.exp(-rng.uniform(0.2, 0.9) * np.array([_SKIES[sky] for sky in days["weather"]]))[:, None]
    noise = log_uniform(rng, 0.02, 0.1) * (rng.normal(size=activity.shape) + rng.normal(size=(_DAYS, 1)) / 2)
    columns = {name: np.repeat(values, 24) for name, values in days.items()}
    return pd.DataFrame({"timestamp": times, "activity": (100 * activity * np.exp(noise)).ravel(), **columns})


def synthetic_places(seed: int) -> pd.DataFrame:
    """`item_id`, `timestamp`, `activity`, then the columns for a text."""
    rng = np.random.default_rng(seed)
    firsts = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 1400, _PLACES), "D")
    places = {f"place {index}": _place(rng, first) for index, first in enumerate(firsts)}
    table = pd.concat(places, names=["item_id"]).reset_index(level=0).reset_index(drop=True)
    return table[["item_id", "timestamp", "activity", "public holiday", *_EVENTS, "weather"]]
