"""Grid files, datasets and the commands on them."""

import io
import json
import re

import datasets
import h5py
import numpy as np
import pandas as pd
import pytest
from conftest import city
from numpy.testing import assert_allclose, assert_array_equal

import hf_tsfm
from hf_tsfm.evaluation.grid_suites import from_neighbours, interpolated


def write_h5(path, values, slots=24, first=1, rows=slice(None)):
    days = pd.date_range("2024-01-01", periods=len(values) // slots)
    dates = np.array([f"{day:%Y%m%d}{slot + first:02}" for day in days for slot in range(slots)], "S")
    with h5py.File(path, "w") as file:
        file["data"], file["date"] = values[rows], dates[rows]
    return path


def test_every_format_gives_the_same_forecast(cli, grid_pipe, city_npz, tmp_path):
    counts = city()[0]
    expected = grid_pipe.predict_grid(counts, start="2024-01-01", freq="h")
    np.save(tmp_path / "a.npy", counts.astype("int16"))
    np.savez(tmp_path / "b.npz", counts)
    shuffled = np.r_[np.random.default_rng(0).permutation(len(counts)), 5]
    times = ["--start", "2024-01-01", "--freq", "1H"]
    for words in [
        [city_npz],
        [tmp_path / "a.npy", *times],
        [tmp_path / "b.npz", *times],
        [write_h5(tmp_path / "c.h5", counts)],
        [write_h5(tmp_path / "d.h5", counts, first=0, rows=shuffled)],
    ]:
        table = pd.read_csv(io.StringIO(cli("forecast", *words).out))
        assert_allclose(table["predictions"], expected.ravel(), atol=1e-4)
        assert table.iloc[-2, [0, 2, 3]].tolist() == ["2024-01-17 05:00:00", 3, 4]


def test_a_forecast_is_a_grid_file_that_continues_the_input(cli, city_npz, tmp_path):
    assert cli("forecast", city_npz, "-n", 9, "-o", tmp_path / "next.npz", "--plot", tmp_path / "next.svg").code == 0
    saved = np.load(tmp_path / "next.npz")
    assert (saved["values"].shape, saved["start"], saved["format_version"]) == ((9, 2, 4, 6), "2024-01-17T00:00:00", 1)
    assert saved["channels"].tolist() == ["in", "out"] and "Wed 17 Jan 08:00" in (tmp_path / "next.svg").read_text()


def test_a_series_model_forecasts_each_cell(cli, pipe, city_npz, tmp_path):
    assert cli("forecast", city_npz, "--model", "unitime-mini", "-o", tmp_path / "next.npy").code == 0
    expected = pipe.predict_quantiles(city()[0][:, 1, 2, 3], prediction_length=6, freq="h")[1][0]
    assert_allclose(np.load(tmp_path / "next.npy")[:, 1, 2, 3], expected, rtol=1e-3)


def test_impute_fills_absent_frames_and_codes(cli, tmp_path):
    counts, rates = city()
    counts[300, 0, 1, 1] = -1
    path = write_h5(tmp_path / "a.h5", counts, rows=np.r_[:250, 254:384])
    outcome = cli("impute", path, "--missing", -1, "-o", tmp_path / "b.npz", "--plot", tmp_path / "b.png")
    filled = hf_tsfm.read_grid(tmp_path / "b.npz").values
    assert "4 of 384 time steps" in outcome.err and "Filled 193 of" in outcome.err
    assert_array_equal(filled[:250], counts[:250])
    assert_allclose(
        [filled[250:254].sum(), filled[300, 0, 1, 1]], [rates[250:254].sum(), rates[300, 0, 1, 1]], rtol=0.3
    )


def test_a_backtest_scores_the_baselines_as_defined(cli, city_npz, tmp_path):
    words = ["--windows", 2, "--forecasts", tmp_path / "all.csv", "--plot", tmp_path / "a.png", "--per-series"]
    report = pd.read_csv(io.StringIO(cli("backtest", city_npz, *words).out))
    scores, counts = report[report["scope"] == "overall"].set_index("model")["RMSE"], city()[0]
    for name, forecast in {
        "repeat-last": counts[[-13] * 6 + [-7] * 6],
        "yesterday": counts[-36:-24],
        "last-week": counts[-180:-168],
        "historical-average": (counts[-180:-168] + counts[-348:-336]) / 2,
    }.items():
        assert scores[name] == pytest.approx(np.sqrt(np.mean((forecast - counts[-12:]) ** 2)), rel=1e-4)
    assert scores.idxmin() == "unist-mini" and set(report["channel"].dropna()) == {"in", "out"}
    assert_array_equal(pd.read_csv(tmp_path / "all.csv").query("model == 'yesterday'")["actual"], counts[-12:].ravel())


def test_the_published_h5_file_needs_its_repeats_summed(assets):
    path = assets / "data/grids/NYC14_Taxi_M16x8_T60_InOut.h5"
    with pytest.raises(ValueError, match=r"2014-.* several frames.*`aggregate`"):
        hf_tsfm.read_grid(path)
    grid, clean = hf_tsfm.read_grid(path, aggregate="sum"), np.load(assets / "data/grids/taxi_nyc_2014.npz")["values"]
    assert (grid.start, grid.freq) == (pd.Timestamp("2014-01-01"), "h")
    assert_array_equal(grid.values[: len(clean)], clean)
    assert np.isnan(grid.values[len(clean) + 48]).all()


@pytest.mark.parametrize("form", ["pairs", "text", "numbers"])
def test_the_authors_json_joins_into_the_grid_that_it_was_cut_from(form, tmp_path):
    counts, times = city(20, (2, 2), 48, 1)[0][:, 0], pd.date_range("2024-01-03", periods=960, freq="30min")
    stamps = {
        "pairs": np.stack([times.day_of_week, np.arange(960) % 48], 1),
        "text": np.array(times.strftime("%Y-%m-%d %H:%M:%S"), str),
        "numbers": np.arange(960),
    }[form]
    parts = {"train": range(144, 700, 4), "val": range(700, 800, 4), "test": range(800, 949, 4)}
    steps = {name: np.array(part)[:, None] + np.arange(12) for name, part in parts.items()}
    content = {
        f"X_{name}": [counts[each].tolist(), counts[each[..., None] - [48, 96, 144]].tolist()]
        for name, each in steps.items()
    }
    content["timestamps"] = {name: stamps[each].tolist() for name, each in steps.items()}
    (tmp_path / "a.json").write_text(json.dumps(content))
    grid = hf_tsfm.read_grid(tmp_path / "a.json")
    assert_array_equal(grid.values, counts[144:])
    assert (grid.start.day_name(), grid.start.hour, grid.freq, grid.splits) == ("Saturday", 0, "30min", (562, 662))


def test_grids_of_different_shapes_share_a_dataset_with_a_card(cli, city_npz, tmp_path):
    other = hf_tsfm.Grid(np.where(city(2, (3, 1), 8, 1)[0] > 40, np.nan, 1e9 + 1), "2020-05-05 03:00", "3h", ["<b>"])
    hf_tsfm.write_grid(other, tmp_path / "other.npz")
    assert cli("dataset", "build", city_npz, tmp_path / "other.npz", "-o", tmp_path / "set").code == 0
    plain = datasets.load_dataset(str(tmp_path / "set"), split="train", cache_dir=tmp_path / "cache")
    assert len(plain) == 400 and plain[3]["values"] == city()[0][3].tolist()
    for source in (plain.shuffle(0), tmp_path / "set"):
        found = hf_tsfm.load_grids(source)["other"]
        assert_array_equal(found.values, other.values)
        assert (found.start, found.freq, found.channels) == (other.start, "3h", ["<b>"])
    assert r"| other | 2020-05-05 03:00:00 | 3h | 16 | \<b\> | 3 | 1 |" in (tmp_path / "set/README.md").read_text()


def test_a_dataset_keeps_a_grids_parts_bounds_and_mask():
    values = np.ma.masked_equal(np.arange(10, dtype=">f4").reshape(10, 1, 1), 4)
    grid = hf_tsfm.Grid(values, "2024-01-01", "D", bounds=[1, 2, 3, 4], splits=(6, 8))
    found = hf_tsfm.load_grids(hf_tsfm.grid_dataset({"a": grid}).shuffle(0))["a"]
    assert (found.splits, found.bounds, np.isnan(found.values).argmax()) == ((6, 8), [1, 2, 3, 4], 4)


@pytest.mark.parametrize(("hours", "freq"), [(range(6, 21), None), (range(20), None), (range(5, 24), "h")])
def test_an_h5_file_of_some_hours_is_not_guessed_at(hours, freq, tmp_path):
    path = write_h5(tmp_path / "a.h5", city()[0], first=0, rows=np.isin(np.arange(384) % 24, hours))
    with pytest.raises(ValueError, match="its slots"):
        hf_tsfm.read_grid(path, freq=freq)


def test_an_option_stands_in_for_an_entry_that_is_an_object(tmp_path):
    np.savez(tmp_path / "a.npz", values=city()[0], start=pd.Timestamp("2024-01-01"), freq=np.timedelta64(60, "m"))
    with pytest.raises(ValueError, match="entry start is a Python object"):
        hf_tsfm.read_grid(tmp_path / "a.npz")
    assert hf_tsfm.read_grid(tmp_path / "a.npz", start="2024-01-01").freq == "h"


def test_a_backtest_leaves_out_baselines_that_lack_history():
    result = hf_tsfm.backtest_grid(hf_tsfm.Grid(city(4)[0], "2024-01-01", "h"))
    assert list(result.predictions) == ["unist-mini", "repeat-last", "yesterday"]


def test_bad_files_and_options_get_one_line(cli, city_npz, wide_csv, tmp_path):
    np.save(tmp_path / "bare.npy", city()[0])
    np.save(tmp_path / "objects.npy", np.array([{}]), allow_pickle=True)
    np.savez(tmp_path / "two.npz", a=city()[0], b=city()[0])
    np.savez(tmp_path / "new.npz", values=city()[0], format_version=2)
    for name in ("cut.npz", "cut.h5"):
        (tmp_path / name).write_bytes(city_npz.read_bytes()[:500])
    (tmp_path / "empty.npy").touch()
    for words, message in [
        (["forecast", tmp_path / "bare.npy"], "--start"),
        (["forecast", tmp_path / "objects.npy"], "Cannot read"),
        (["forecast", tmp_path / "two.npz"], "its arrays are a, b"),
        (["forecast", tmp_path / "new.npz"], "Upgrade hf-tsfm"),
        (["forecast", tmp_path / "cut.npz"], "Cannot read"),
        (["forecast", tmp_path / "cut.h5"], "Cannot read"),
        (["forecast", tmp_path / "empty.npy"], "Cannot read"),
        (["forecast", city_npz, "--freq", "30min"], "the file says h"),
        (["forecast", city_npz, "--quantile-levels", "0.1"], "is for tables"),
        (["forecast", wide_csv, "--model", "unist-mini"], "forecasts grids"),
        (["backtest", wide_csv, "--model", "unist-mini"], "forecasts grids"),
        (["backtest", city_npz, "-n", 300], "too few"),
        (["ask", wide_csv, "Why?", "--model", "unist-mini", "--target", "load"], "unist-mini"),
        (["benchmark", "grid-gaps", "--set", "nowhere", "-o", tmp_path / "r.json"], "has no set"),
        (["impute", wide_csv, "-o", tmp_path / "x.npz"], "is not a grid"),
        (["impute", city_npz, "-o", city_npz], "is the input"),
        (["impute", city_npz, "-o", tmp_path / "x.npz", "--model", "unitime-mini"], "does not fill"),
        (["train", "finetune", "--data", city_npz, "--output-dir", tmp_path / "t"], "unist-finetune"),
    ]:
        outcome = cli(*words)
        assert outcome.code == 2 and message in outcome.err and outcome.err.count("\n") == 1, outcome


def test_the_suite_reproduces_the_published_baselines(assets):
    table = (assets / "data/GRIDS.md").read_text()
    names = ["repeat-last", "yesterday", "last-week", "historical-average"]
    records = hf_tsfm.run_benchmark("grids", names, sets=["taxi_dc_2015", "bike_nyc_stdn"])
    for grid in records[0]["scores"]:
        published = re.findall(r"[\d.]+ / [\d.]+", re.search(rf"^\| {grid} \|.*", table, re.MULTILINE)[0])
        assert ["{RMSE:.3f} / {MAE:.3f}".format(**record["scores"][grid]) for record in records] == published
    for scores in records[3]["scores"].values():
        assert scores["sample RMSE relative to yesterday"] == pytest.approx(
            scores["RMSE relative to yesterday"], rel=0.1
        )


def test_unist_mini_forecasts_and_fills_a_city_that_it_never_saw(assets):
    [forecasts] = hf_tsfm.run_benchmark("grids", sets=["taxi_dc_2015", "bike_dc_2015"], stride=5)
    taxi, bike = (scores["RMSE relative to yesterday"] for scores in forecasts["scores"].values())
    [gaps] = hf_tsfm.run_benchmark("grid-gaps", sets=["taxi_dc_2015"], stride=4)
    assert taxi < 0.65 and bike < 0.8 and max(gaps["summary"].values()) < 1


def test_the_simple_ways_to_fill_gaps():
    assert interpolated(np.array([np.nan, 1, np.nan, np.nan, 7])).tolist() == [1, 1, 3, 5, 7]
    row = np.array([[[[2, np.nan, 4, np.nan, np.nan]]]])
    assert from_neighbours(row).ravel().tolist() == [2, 3, 4, 4, 4]
