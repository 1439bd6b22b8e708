"""Events to grids."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import hf_tsfm

BOX = (40.0, 41.0, -74.0, -72.0)


def events(count=300, seed=0):
    rng = np.random.default_rng(seed)
    times = pd.Timestamp("2024-03-13") + pd.to_timedelta(rng.integers(0, 3 * 86_400, count), "s")
    return pd.DataFrame({"time": times, "lat": rng.uniform(40, 41, count), "lon": rng.uniform(-74, -72, count)}).round(
        {"lat": 6, "lon": 6}
    )


def test_the_san_francisco_events_give_the_published_grid(assets, cli, tmp_path):
    words = ["--freq", "1h", "--shape", "8x8", "--bounds", "37.770,37.806,-122.420,-122.386", "-o", tmp_path / "a.npz"]
    outcome = cli("rasterize", assets / "data/grids/events/bike_sf_2014_pickups.csv", *words)
    grid = hf_tsfm.read_grid(tmp_path / "a.npz")
    assert "166,976 of 166,976" in outcome.err and grid.start == pd.Timestamp("2014-05-01")
    assert_array_equal(grid.values[:, 0], np.load(assets / "data/grids/bike_sf_2014.npz")["values"][2880:7296, 0])


@given(st.integers(1, 6), st.integers(1, 6), st.integers(0, 99))
def test_counts_equal_a_histogram(height, width, seed):
    table = events(seed=seed)
    grid = hf_tsfm.rasterize(table, freq="6h", shape=(height, width), bounds=BOX, start="2024-03-13", end="2024-03-16")
    points = [(table["time"] - grid.start).dt.total_seconds(), -table["lat"], table["lon"]]
    expected = np.histogramdd(points, (12, height, width), [(0, 3 * 86_400), (-41, -40), (-74, -72)])[0]
    assert_array_equal(grid.values[:, 0], expected)


def test_rows_that_are_left_out_are_reported_and_leave_the_box_alone(cli, tmp_path):
    table = events()
    faults = pd.DataFrame(
        {"time": [pd.NaT, *table["time"][:4]], "lat": [40.5, np.nan, 0, 4050, -40.5], "lon": [-73, -73, 0, -73, 73]}
    )
    pd.concat([faults, table]).to_csv(tmp_path / "a.csv", index=False)
    words = ["--freq", "h", "--shape", "3x4", "-o", tmp_path / "a.npz", "--plot", tmp_path / "a.png"]
    outcome = cli("rasterize", tmp_path / "a.csv", *words)
    assert "300 of 305" in outcome.err
    assert "1 without a time, 2 without a position, 1 not at a position in degrees, 1 far from all" in outcome.err
    assert_array_equal(
        hf_tsfm.read_grid(tmp_path / "a.npz").values, hf_tsfm.rasterize(table, freq="h", shape="3x4").values
    )


def test_a_file_from_a_german_spreadsheet_gives_the_same_grid(tmp_path):
    table = events()
    named = table.set_axis(["Zeit", "Pickup Latitude", "PICKUP_LNG"], axis=1)
    named.to_csv(
        tmp_path / "a.csv", sep=";", decimal=",", index=False, date_format="%d.%m.%Y %H:%M:%S", encoding="utf-8-sig"
    )
    found, clean = (hf_tsfm.rasterize(each, freq="h", shape="3x4") for each in (tmp_path / "a.csv", table))
    assert_array_equal(found.values, clean.values)
    assert found.start == clean.start and clean.values.sum() == 300


@pytest.mark.parametrize("form", ["two columns", "HHMM", "index", "serial", "unix", "utc", "placeholders"])
def test_other_forms_of_the_same_events(form):
    table, options = events(), {"freq": "h", "shape": "3x4"}
    clean, times = hf_tsfm.rasterize(table, **options), table.pop("time")
    utc = times.dt.tz_localize("America/New_York").dt.tz_convert("UTC")
    faults = pd.DataFrame({"time": ["2024-03-14 10:00:00"] * 60 + ["NULL"], "lat": -1.0, "lon": -1.0})
    table = {
        "two columns": table.assign(CRASH_DATE=times.dt.strftime("%m/%d/%Y"), CRASH_TIME=times.dt.strftime("%H:%M")),
        "HHMM": table.assign(date=times.dt.normalize(), time=times.dt.strftime("%H%M")),
        "index": table.set_index(times),
        "serial": table.assign(time=(times - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1)),
        "unix": table.assign(time=utc.map(pd.Timestamp.timestamp) + 0.25),
        "utc": table.assign(time=utc),
        "placeholders": pd.concat([table.assign(time=times.astype("str")), faults]),
    }[form]
    grid = hf_tsfm.rasterize(table, **options, timezone="America/New_York" if form in ("unix", "utc") else None)
    assert grid.start == clean.start
    assert_array_equal(grid.values, clean.values)


def test_weights_channels_and_zones():
    times = pd.to_datetime(["2024-11-03 05:30", "2024-11-03 06:30", "2024-11-03 07:30"], utc=True)
    table = pd.DataFrame({"at": times.tz_convert("America/New_York"), "lat": 40.2, "lon": -73.9, "riders": [2, 3, 4]})
    options = {"freq": "h", "shape": "2x2", "bounds": BOX, "weight_column": "riders", "channel_column": "kind"}
    grid = hf_tsfm.rasterize(table.assign(kind=["van", "van", "cab"]), **options)
    assert grid.channels == ["cab", "van"] and grid.start == pd.Timestamp("2024-11-03 01:00")
    assert grid.values[:, :, 1, 0].tolist() == [[0, 5], [4, 0]] and grid.values.sum() == 9


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        (lambda table: table.assign(end_lat=1.0), {}, "Several columns could be the latitude"),
        (lambda table: table.drop(columns="time"), {}, "No column holds times"),
        (lambda table: table.assign(lat=["north", *table["lat"][1:]]), {}, "'north' in row 0"),
        (lambda table: table.assign(time=[*table["time"][1:], pd.Timestamp("2042-03-13")]), {}, "2042.* in row 299"),
        (lambda table: table, {"bounds": "1,2,3,4"}, "300 outside the bounds"),
        (lambda table: table, {"bounds": "41,40,-74,-72"}, "south, north"),
        (lambda table: table.assign(time=table["time"].dt.normalize()), {}, "without a time of day"),
        (lambda table: table, {"timezone": "Mars"}, "America/New_York"),
        (lambda table: table, {"shape": "8"}, "such as 8x8"),
        (lambda table: table, {"shape": "1000x1000", "freq": "min"}, "over the limit"),
    ],
)
def test_bad_events_are_named(change, options, words):
    with pytest.raises(ValueError, match=words):
        hf_tsfm.rasterize(change(events()), **{"freq": "h", "shape": "2x2", **options})
