"""The rules for messy input, and the invariants, for each model through the commands and the pipelines."""

import io

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, city, seasonal
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from test_files import SAVED

import hf_tsfm
from hf_tsfm.data.series import series_values


@pytest.fixture(params=["pipe", "tiny_chat"])
def any_pipe(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["unitime", "chattime"])
def model(request, converted):
    return {"unitime": "unitime-mini", "chattime": converted}[request.param]


def numbers(outcome):
    assert outcome.code == 0, outcome.err
    return pd.read_csv(io.StringIO(outcome.out)).select_dtypes("number")


def untidy(wide, path):
    """Newest first, with a title, a repeated row, a text column, a code, German numbers and Windows' habits."""
    table = pd.concat([wide, wide[5:6]]).iloc[::-1].assign(note="ok").fillna(-9999).drop(index=50)
    text = table.to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M", lineterminator="\r\n")
    path.write_bytes(("Übersicht\r\n\r\n" + text).encode("cp1252"))
    return path


@pytest.fixture
def files(wide, tmp_path):
    """A clean file, and the words that name an untidy one with the same content."""
    wide.loc[50, ["load", "temp"]] = wide.loc[190, "temp"] = np.nan
    wide.to_csv(tmp_path / "clean.csv", index=False)
    return [tmp_path / "clean.csv"], [untidy(wide, tmp_path / "untidy.csv"), "--missing", "-9999"]


@pytest.mark.parametrize("command", ["forecast", "backtest"])
def test_an_untidy_file_gives_the_clean_files_result(cli, command, model, files):
    clean, found = (numbers(cli(command, *words, "--model", model, "-n", 3)) for words in files)
    assert len(clean) >= 3 and clean.equals(found)


@pytest.mark.parametrize("name", ["semicolons.csv", "unicode.txt", "windows.CSV", "title.csv", "us.csv", "book.xlsx"])
def test_the_example_saved_again_gives_the_same_forecast(cli, name, tmp_path):
    example = ROOT / "examples/cafe_sales.csv"
    table = pd.read_csv(example, parse_dates=["date"])
    if name == "book.xlsx":
        table.to_excel(tmp_path / name, index=False)
    else:
        save = SAVED.get(name, lambda table: table.to_csv(index=False, date_format="%m/%d/%y").encode())
        (tmp_path / name).write_bytes(save(table))
    assert cli("forecast", tmp_path / name).out == cli("forecast", example).out != ""


def test_an_untidy_file_gives_the_same_answers_datasets_and_training(cli, converted, files, tmp_path):
    results = []
    for index, (path, *words) in enumerate(files):
        choices = ["--choice", "up", "--choice", "down", "--model", converted]
        folder, training = tmp_path / str(index), ["--data", path, *words, "--max-steps", 2, "--eval-batches", 1]
        assert cli("dataset", "build", path, *words, "-o", folder / "set").code == 0
        assert cli("train", "finetune", *training, "--output-dir", folder / "model").code == 0
        weights = (folder / "model/checkpoint-2/model.safetensors").read_bytes()
        answers = numbers(cli("ask", path, "Trend?", *words, *choices))
        results.append([answers.to_numpy(), series_values(hf_tsfm.load_series(folder / "set")), weights])
    np.testing.assert_equal(*results)


@pytest.mark.parametrize(
    ("file", "column", "words", "following"),
    [
        ("benchmarks/weather.csv.gz", "T (degC)", ["--missing", "-9999"], "2021-01-01 00:10:00"),
        ("context/metro_interstate_traffic.csv.gz", "traffic_volume", [], "2018-10-01 00:00:00"),
        (
            "context/seoul_bike.csv.gz",
            "Rented Bike Count",
            ["--timestamp-column", "Date", "--timestamp-column", "Hour"],
            "2018-12-01 00:00:00",
        ),
    ],
)
def test_published_files_forecast_and_backtest(assets, cli, model, file, column, words, following):
    path, words = assets / "data" / file, [*words, "--target", column, "--model", model, "-n", 2]
    table = pd.read_csv(io.StringIO(cli("forecast", path, *words, "--context-length", 24).out))
    assert pd.Timestamp(table.iloc[0, 0]) == pd.Timestamp(following)
    scores = pd.read_csv(io.StringIO(cli("backtest", path, *words, "--windows", 1, "--context-length", 24).out))
    last = pd.read_csv(path, encoding="latin-1")[column].to_numpy()[-3:]
    assert scores.set_index("model")["MAE"]["naive"] == pytest.approx(np.abs(last[1:] - last[0]).mean(), rel=1e-3)


def read_in_small_parts(monkeypatch):
    sizes = {"_SAMPLE_BYTES": 500, "_PART_BYTES": 5000, "_PART_CELLS": 1, "COMPACT_ROWS": 1, "_REPEATS": 1}
    for constant, value in sizes.items():
        monkeypatch.setattr(f"hf_tsfm.data.delimited.{constant}", value)
    monkeypatch.setattr("hf_tsfm.data.tables.COMPACT_ROWS", 1)


@pytest.mark.parametrize("name", SAVED)
def test_a_file_read_in_parts_and_held_compactly_is_the_same(pipe, wide, name, monkeypatch, tmp_path):
    (tmp_path / name).write_bytes(SAVED[name](pd.concat([wide] * 12)))
    expected = pipe(hf_tsfm.read_table(tmp_path / name), prediction_length=2)
    read_in_small_parts(monkeypatch)
    monkeypatch.setattr("hf_tsfm.models.timeline._ROWS_AT_ONCE", 7)
    assert pipe(hf_tsfm.read_table(tmp_path / name, compact=True), prediction_length=2).equals(expected)


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_ids_of_a_long_file_come_back_as_given(pipe, suffix, monkeypatch, tmp_path):
    table = pd.DataFrame({"shop": np.repeat(["7", "007", "é"], 500), "year": 1500 + np.arange(1500) % 500, "x": 1.5})
    hf_tsfm.data.tables.write_table(table.rename(columns={"shop": "item_id"}), tmp_path / f"a{suffix}")
    read_in_small_parts(monkeypatch)
    compact = hf_tsfm.read_table(tmp_path / f"a{suffix}", compact=True)
    result = pipe(compact, prediction_length=1)
    assert compact["item_id"].dtype == "category" and result["item_id"].dtype == "str"
    assert result[["item_id", "year"]].to_numpy().tolist() == [["7", 2000], ["007", 2000], ["é", 2000]]


def test_the_rules_for_values_hold(any_pipe):
    values = 5 + seasonal(40)
    gappy = np.where(np.isin(np.arange(40), [0, 20, 39]), np.nan, values)
    series = [[2.5] * 9, [0] * 9, [4], [4, 5], values[:14], np.resize(values, 10**6), np.arange(30, 0, -1), 1e3 + gappy]
    quantiles = any_pipe(series, prediction_length=20, quantile_levels=[0.001, 0.5, 0.999], context_length=40)[0]
    assert_array_equal(quantiles[:3], np.broadcast_to([[[2.5]], [[0]], [[4]]], (3, 20, 3)))
    assert (quantiles >= 0).all() and (np.diff(quantiles[3:]) >= 0).all() and quantiles[-1].min() > 900
    for bad in ([np.nan] * 3, [1, np.inf, 2]):
        with pytest.raises(ValueError, match="Series 1 "):
            any_pipe([values, bad])


@given(scale=st.sampled_from([2.0**-27, 0.5, 128.0]), shift=st.integers(-(10**9), 10**9), seed=st.integers(0, 99))
def test_scale_and_shift(any_pipe, scale, shift, seed):
    values, options = np.round(64 * seasonal(30, 7, seed)), {"prediction_length": 3, "allow_negative": True}
    moved = any_pipe(scale * (values + shift), **options)[0]
    assert_allclose(moved / scale - shift, any_pipe(values, **options)[0], atol=0.2)


@given(order=st.permutations(range(24)), batch_size=st.integers(1, 4))
def test_row_order_and_batch_size(any_pipe, order, batch_size):
    lengths = [5, 7, 12]
    days = np.concatenate([np.arange(length) for length in lengths]) + np.datetime64("2024-02-25")
    table = pd.DataFrame({"item_id": np.repeat(list("abc"), lengths), "ds": days, "target": seasonal(24, 5)})
    expected = any_pipe(table, prediction_length=2)
    found = any_pipe(table.iloc[list(order)], prediction_length=2, batch_size=batch_size)
    found = found.sort_values(["item_id", "ds"], ignore_index=True)
    pd.testing.assert_frame_equal(found, expected, atol=0.01)


@pytest.fixture(scope="module", params=["pipe", "tiny_chat", "grid_pipe"])
def reloaded(request, tmp_path_factory):
    pipe = request.getfixturevalue(request.param)
    return pipe, hf_tsfm.load(hf_tsfm.export(pipe, tmp_path_factory.mktemp("saved")), device="cpu")


@given(length=st.integers(1, 48), seed=st.integers(0, 99))
def test_save_and_reload(reloaded, length, seed):
    counts, is_grid = city(2, (2, 3), seed=seed)[0][:length], hasattr(reloaded[0], "predict_grid")
    inputs, options = (counts, {"start": "2024-01-01", "freq": "h"}) if is_grid else (counts[:, 0, 0, 0], {})
    np.testing.assert_equal(*(pipe(inputs, prediction_length=2, **options) for pipe in reloaded))


VALUES = st.lists(st.none() | st.floats(-1e30, 1e30), max_size=8).map(lambda values: [1.5, *values])
NAMES = st.text(st.characters(categories=["L", "N"], max_codepoint=255), min_size=1, max_size=6)


@given(
    rows=st.lists(st.tuples(NAMES, st.datetimes(), VALUES), min_size=1, max_size=4),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    ending=st.sampled_from(["\n", "\r\n", "\n\n"]),
)
def test_a_tsf_file_reads_back_what_was_written(rows, encoding, ending, tmp_path):
    lines = ["# About", "@relation r", "@attribute name string", "@attribute start date", "@frequency daily", "@data"]
    for name, start, values in rows:
        cells = ",".join("?" if value is None else repr(value) for value in values)
        lines.append(f"{name}:{start.year:04}-{start:%m-%d %H-%M-%S}:{cells}")
    (tmp_path / "a.tsf").write_bytes(ending.join(lines).encode(encoding))
    for found, (name, start, values) in zip(hf_tsfm.load_series(tmp_path / "a.tsf"), rows, strict=True):
        assert (found["id"], found["start"], found["freq"]) == (name, start.replace(microsecond=0), "D")
        assert_array_equal(found["target"], np.array(values, float))


@given(st.lists(st.sampled_from(["@data", "@attribute a date", "@frequency", "@", "a:1,?", "1,2", ":", "a:", "nan"])))
def test_a_broken_tsf_file_is_read_or_refused_by_name(tmp_path, lines):
    (tmp_path / "a.tsf").write_text("\n".join(lines))
    try:
        assert len(hf_tsfm.load_series(tmp_path / "a.tsf"))
    except ValueError as error:
        assert "a.tsf" in str(error)
