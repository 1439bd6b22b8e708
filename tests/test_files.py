"""Reading and writing tables, and series from every source."""

import gzip
import json
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import openpyxl
import pandas as pd
import pytest
from datasets import Dataset
from numpy.testing import assert_allclose, assert_array_equal

import hf_tsfm
from hf_tsfm.data import benchmarks
from hf_tsfm.data.series import series_values
from hf_tsfm.data.synthetic import FAMILIES, synthetic_series
from hf_tsfm.data.tables import write_table
from hf_tsfm.files import replacing
from hf_tsfm.models.frames import TableOptions, to_panel

SAVED = {
    "semicolons.csv": lambda df: df.to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M").encode(),
    "tabs.tsv": lambda df: df.to_csv(index=False, sep="\t").encode(),
    "unicode.txt": lambda df: df.to_csv(index=False, sep="\t").encode("utf-16"),
    "windows.CSV": lambda df: df.to_csv(index=False, lineterminator="\r\n").encode("utf-8-sig"),
    "title.csv": lambda df: (
        "Größe report, 2024\n\n" + df.to_csv(index=False).replace("\n", "\n\n", 9) + ",,\n"
    ).encode("cp1252"),
    "units.csv": lambda df: df.to_csv(index=False).replace("\n", "\n,MW,°C\n", 1).encode(),
    "all-units.csv": lambda df: df.to_csv(index=False).replace("\n", "\nYYYY-MM-DD,MW,°C\n", 1).encode(),
    "dated-title.csv": lambda df: ("Exported,2024-03-05\n" + df[["load", "date", "temp"]].to_csv(index=False)).encode(),
    "names.csv": lambda df: df.rename(columns=lambda name: f" {name.upper()} ").to_csv(index=False).encode(),
    "index.csv": lambda df: df.to_csv().encode(),
    "thousands.csv": lambda df: df.assign(load=df["load"].map("${:,}".format)).to_csv(index=False).encode(),
    "packed.csv.gz": lambda df: gzip.compress(df.to_csv(index=False).encode()),
    "lines.jsonl": lambda df: df.to_json(orient="records", lines=True, date_format="iso").encode(),
    "table.parquet": lambda df: df.to_parquet(),
}


def read(path, **options):
    return to_panel(hf_tsfm.read_table(path), TableOptions(**options))


@pytest.mark.parametrize("name", [*SAVED, "book.xlsx"])
def test_files_as_people_save_them_read_as_the_clean_table(wide, tmp_path, name):
    if name in SAVED:
        (tmp_path / name).write_bytes(SAVED[name](wide))
    else:
        with pd.ExcelWriter(tmp_path / name) as book:
            pd.DataFrame({"Read me": ["Exported today"]}).to_excel(book, sheet_name="Notes")
            wide.to_excel(book, index=False, startrow=2, startcol=1)
    panel = read(tmp_path / name)
    assert [target.lower() for target in panel.targets] == ["load", "temp"]
    assert_array_equal(panel.values, wide[["load", "temp"]].T)
    assert list(panel.times(np.zeros(200, int), np.arange(200))) == list(wide["date"])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2024-01-01,5\n2024-01-02,6\n", {"column_2": [5, 6]}),
        ("date,x\n11.2024,5.1987\n12.2024,6.5\n", {"x": [5.1987, 6.5]}),
        ("5\n6\n7\n", {"column_1": [5, 6, 7]}),
        ("x\n5\n\n7\n", {"x": [5, np.nan, 7]}),
        ("date,0,1\n2024-01-01,5,n/a\n2024-01-02,6,8\n", {"0": [5, 6], "1": [np.nan, 8]}),
        (
            "id,date,x\n007,2024-01-01,1\nNA,2024-01-01,2\n007,2024-01-02,3\nNA,2024-01-02,4\n",
            {"007": [1, 3], "NA": [2, 4]},
        ),
        ("date;a;b\n2024-01-01;1.200;0,5\n2024-01-02;1.300;(1,5)\n", {"a": [1200, 1300], "b": [0.5, -1.5]}),
    ],
)
def test_small_typed_files(tmp_path, text, expected):
    (tmp_path / "a.csv").write_text(text)
    panel = read(tmp_path / "a.csv")
    np.testing.assert_equal({panel.name(row): values.tolist() for row, values in enumerate(panel.values)}, expected)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"", "empty"),
        ("a.csv", b"date,x\n", "no rows"),
        ("a.csv", b"title\n\ndate,x\n2024-01-01,1\n2024-01-02,oops\n", "'oops' in row 5"),
        ("a.csv", b"date,x\n2024-01-01,1,5\n2024-01-02,2,5\n", "more fields than the header"),
        ("a.csv", b"x,y\n" + b"1,2\n" * 300 + b"1,2,3\n", "line 302"),
        ("a.csv", b"date;x\n2024-01-01;1.200\n2024-01-02;1.300\n", "`decimal`"),
        ("a.csv", b'date,x,note\n2024-01-01,1,"big\n2024-01-02,2,\n2024-01-03,3,55"\n', "quote in row 2"),
        ("a.jsonl", b'{"id": "a", "target": [1, 2]}', "holds a whole series"),
        ("a.csv", bytes(range(256)), "not text"),
        ("a.csv.gz", b"plain", "Cannot read"),
        ("a.xlsx", b"plain", "Cannot read"),
        ("a.parquet", b"plain", "Cannot read"),
        ("a.doc", b"plain", "format"),
    ],
)
def test_bad_files_name_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=message):
        read(tmp_path / name)


def test_published_messy_files(assets):
    weather = read(assets / "data/benchmarks/weather.csv.gz", missing=-9999)
    assert (len(weather.values), weather.freqs[0], len(weather.values[0])) == (21, "10min", 52_704)
    assert np.nanmin(weather.values) > -100
    seoul = read(assets / "data/context/seoul_bike.csv.gz", timestamp_column=["Date", "Hour"])
    assert seoul.times(np.array([0]), np.array([8759]))[0] == pd.Timestamp("2018-11-30 23:00")
    metro = read(assets / "data/context/metro_interstate_traffic.csv.gz", target="traffic_volume")
    assert (metro.ids, np.isfinite(metro.values[0]).sum()) == (None, 40_575)


def test_formulas_stay_text_in_excel(tmp_path):
    ids = ["=SUM(A1)", "{=A1}", "https://example.com", "007"]
    write_table(pd.DataFrame({"=id": ids, "time": pd.Timestamp("2024", tz="UTC")}), tmp_path / "a.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "a.xlsx").active["A"]
    assert [(cell.value, cell.data_type) for cell in cells] == [(text, "s") for text in ["=id", *ids]]


@pytest.mark.parametrize("suffix", [".csv", ".tsv.gz", ".parquet", ".xlsx", ".jsonl"])
def test_written_tables_read_back(wide, tmp_path, suffix):
    write_table(wide, tmp_path / f"a{suffix}")
    assert_array_equal(read(tmp_path / f"a{suffix}").values, wide[["load", "temp"]].T)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (path := tmp_path / "a.csv").write_text("old")
    with pytest.raises(ZeroDivisionError), replacing(path) as draft:
        draft.write_text("half")
        _ = 1 / 0
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_tsf(tmp_path):
    header = "# A comment\n@attribute name string\n@attribute start date\n@frequency 10_minutes\n@data\n"
    (tmp_path / "a.tsf").write_text(header + "T1:2010-07-01 00-30-00:1,?,3\n")
    row = hf_tsfm.load_series(tmp_path / "a.tsf")[0]
    np.testing.assert_equal(
        row, {"id": "T1", "start": pd.Timestamp("2010-07-01 00:30"), "freq": "10min", "target": [1, np.nan, 3]}
    )
    (tmp_path / "a.tsf").write_text(header + "T1:2010-07-01 00-30-00:1,x\n")
    with pytest.raises(ValueError, match="line 6"):
        hf_tsfm.load_series(tmp_path / "a.tsf")


def test_published_tsf_files_equal_the_corpus(assets):
    assert len(hf_tsfm.load_series(assets / "data/tsf")) == 299 + 203 + 329
    tsf, corpus = (
        hf_tsfm.load_series(source) for source in (assets / "data/tsf/ausgrid_weekly.tsf", "corpus:ausgrid_weekly")
    )
    assert_allclose(series_values(tsf), series_values(corpus), rtol=1e-6)


def test_series_from_tables_folders_and_other_libraries_layouts(wide, wide_csv, tmp_path):
    times, load = wide["date"].tolist(), wide["load"].tolist()
    Dataset.from_dict({"id": ["a"], "timestamp": [times], "target": [load]}).save_to_disk(tmp_path / "chronos")
    (tmp_path / "gluonts.jsonl").write_text(json.dumps({"item_id": "a", "start": "2024-01-13", "target": load}))
    for source, options in {wide_csv: {}, tmp_path / "chronos": {}, tmp_path / "gluonts.jsonl": {"freq": "h"}}.items():
        row = hf_tsfm.load_series(source, **options)[0]
        assert (row["start"], row["freq"], row["target"]) == (times[0], "h", load)
    assert list(hf_tsfm.load_series(tmp_path)["id"]) == ["a", "load", "temp"]


@pytest.mark.parametrize("family", FAMILIES)
def test_synthetic_series_are_finite_varied_and_seeded(family):
    first, again, other = (
        np.stack(series_values(synthetic_series(family, 40, length=200, seed=seed))) for seed in (0, 0, 1)
    )
    assert np.isfinite(first).all() and (first.std(1) > 0).mean() > 0.7
    assert np.array_equal(first, again) and not np.array_equal(first, other)


def test_benchmark_splits_are_the_standard_ones(assets):
    expected = {
        "ETTh1": (8640, 11520, 14400),
        "ETTm2": (34560, 46080, 57600),
        "Weather": (36887, 42157, 52696),
        "Illness": (676, 773, 966),
    }
    for name, splits in expected.items():
        assert benchmarks.BENCHMARKS[name].splits(len(benchmarks.load_benchmark(name)[0]["target"])) == splits


def test_a_benchmark_downloads_once(wide, tmp_path, monkeypatch):
    (source := tmp_path / "site" / benchmarks.BENCHMARKS["ETTh1"].address).parent.mkdir(parents=True)
    wide.to_csv(source, index=False)
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.delenv("HF_TSFM_ASSETS", raising=False)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(benchmarks, "HOST", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(benchmarks, "cached_assets_path", lambda *_: tmp_path)
        first = benchmarks.load_benchmark("ETTh1")[0]
        with pytest.raises(ValueError, match="Cannot download"):
            benchmarks.load_benchmark("ETTh2")
        server.shutdown()
    assert first["target"] == benchmarks.load_benchmark("ETTh1")[0]["target"] == wide["load"].tolist()


def test_valid_utf_8_is_never_read_as_another_encoding(tmp_path):
    lines = [f"2024-01-{day:02},light rain,\N{MINUS SIGN}{day}.5" for day in range(1, 29)]
    (tmp_path / "a.csv").write_text("\n".join(["date,sky,temp", *lines]), "utf-8")
    assert hf_tsfm.load_series(tmp_path / "a.csv")[0]["target"] == [-day - 0.5 for day in range(1, 29)]
