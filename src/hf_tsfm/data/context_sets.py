"""The named context-guided sets, from the tables in `data/context`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd
from datasets import Dataset

from hf_tsfm.data.assets import require_asset
from hf_tsfm.data.context import context_examples

_SKIES = {1: "clear", 2: "clouds", 3: "rain", 4: "heavy rain"}


@dataclass(frozen=True)
class ContextSet:
    """`tidy` gives `timestamp`, `target`, and the columns of the text in plain words and degrees Celsius."""

    file: str
    background: str
    credit: str
    tidy: Callable[[pd.DataFrame], dict[str, Any]]
    freq: str = "h"


def _metro(table: pd.DataFrame) -> dict[str, Any]:
    return {
        "timestamp": pd.to_datetime(table["date_time"]),
        "target": table["traffic_volume"],
        "public holiday": table["holiday"].notna(),
        "weather": table["weather_main"].str.lower(),
        "temperature": (table["temp"].mask(table["temp"] == 0) - 273.15).round(),
    }


def _washington(table: pd.DataFrame) -> dict[str, Any]:
    return {
        "timestamp": pd.to_datetime(table["dteday"]) + pd.to_timedelta(table["hr"], "h"),
        "target": table["cnt"],
        "public holiday": table["holiday"],
        "weather": table["weathersit"].map(_SKIES),
        "temperature": (table["temp"] * 47 - 8).round(),  # The file maps -8 to 39 degrees onto 0 to 1.
    }


def _seoul(table: pd.DataFrame) -> dict[str, Any]:
    wet = [(table["Snowfall (cm)"] > 0, "snow"), (table["Rainfall(mm)"] > 0, "rain")]
    return {
        "timestamp": pd.to_datetime(table["Date"], format="%d/%m/%Y") + pd.to_timedelta(table["Hour"], "h"),
        "target": table["Rented Bike Count"],
        "public holiday": table["Holiday"] == "Holiday",
        "closed": table["Functioning Day"] == "No",
        "weather": pd.Series("dry", table.index).case_when(wet),
        "temperature": table["Temperature(°C)"].round(),
    }


def _victoria(table: pd.DataFrame) -> dict[str, Any]:
    return {
        "timestamp": pd.to_datetime(table["Time"]).dt.tz_convert("Australia/Melbourne"),
        "target": table["Demand"],
        "public holiday": table["Holiday"],
        "temperature": table["Temperature"].round(),
    }


CONTEXT_SETS = {
    "metro_traffic": ContextSet(
        "metro_interstate_traffic.csv.gz", "Road traffic.", "John Hogue, through the UCI repository", _metro
    ),
    "bike_hourly": ContextSet(
        "bike_sharing_hour.csv.gz", "Bike rentals in Washington.", "Fanaee-T and Gama (2014), UCI", _washington
    ),
    "seoul_bike": ContextSet("seoul_bike.csv.gz", "Bike rentals in Seoul.", "Sathishkumar et al. (2020), UCI", _seoul),
    "vic_elec": ContextSet("vic_elec.csv.gz", "Electricity demand.", "AEMO, through tsibbledata", _victoria, "30min"),
}


def context_set(name: str, **options: Any) -> Dataset:
    """`options` are those of [`context_examples`]."""
    chosen = CONTEXT_SETS[name]
    table = pd.DataFrame(chosen.tidy(pd.read_csv(require_asset(f"context/{chosen.file}"))))
    settings = {"columns": table.columns[2:], "background": chosen.background, "aggregate": "mean"}
    return context_examples(table.rename(columns={"target": name}), **settings | options)
