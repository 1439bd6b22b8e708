import io
import re

import pandas as pd
import pytest
from conftest import run
from matplotlib.image import imread
from pandas.testing import assert_frame_equal

import hf_tsfm


def test_help_does_not_import_torch():
    done = run("-X", "importtime", "-m", "hf_tsfm", "--help")
    assert "forecast" in done.stdout
    assert not re.search(r"\| +(torch|pandas)$", done.stderr, re.MULTILINE)


def test_a_fresh_offline_process_prints_what_python_gives_and_plots(pipe, wide, wide_csv, tmp_path):
    done = run(
        "-m",
        "hf_tsfm",
        "forecast",
        wide_csv,
        "--prediction-length",
        6,
        "--plot",
        tmp_path / "a.png",
        env={"HF_HUB_OFFLINE": "1"},
    )
    assert_frame_equal(
        pd.read_csv(io.StringIO(done.stdout), parse_dates=["date"]), pipe(wide, prediction_length=6), atol=1e-3
    )
    assert imread(tmp_path / "a.png").std() > 0.05


def test_the_real_benchmark_file(assets, cli):
    result = pd.read_csv(io.StringIO(cli("forecast", assets / "data/benchmarks/ETTh1.csv", "-n", 48).out))
    assert (
        result.groupby("target_name")["date"].agg(["size", "min"]).to_numpy().tolist()
        == [[48, "2018-06-26 20:00:00"]] * 7
    )
    assert (result["0.1"] < result["0.9"]).all()


def test_options_reach_the_pipeline(cli, pipe, wide, wide_csv, tmp_path):
    words = ["--target", "TEMP", "--quantile-levels", "0.05,0.95", "--text", "weather.", "--context-length", 50]
    assert cli("forecast", wide_csv, *words, "--output", tmp_path / "a.parquet").out == ""
    expected = pipe(wide, target="temp", quantile_levels=[0.05, 0.95], text="weather.", context_length=50)
    assert_frame_equal(pd.read_parquet(tmp_path / "a.parquet"), expected)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["absent.csv"], "no file absent.csv"),
        (["wide.csv", "--target", "sales"], "no column 'sales' for --target"),
        (["text.csv"], "'lots' in row 3"),
        (["wide.csv", "-n", "0"], "--prediction-length is 0"),
        (["wide.csv", "--model", "nothing"], "no model 'nothing'"),
        (["wide.csv", "--device", "quantum"], "--device"),
        (["wide.csv", "--dtype", "int3"], "--dtype"),
        (["wide.csv", "--quantile-levels", "high"], "--quantile-levels"),
        (["wide.csv", "--plot", "absent/a.png"], "folder does not exist"),
        (["wide.csv", "--output", "wide.csv"], "is the input"),
    ],
)
@pytest.mark.parametrize("command", ["forecast", "backtest"])
def test_bad_input_is_one_line_and_loses_nothing(cli, wide_csv, monkeypatch, command, words, message):
    monkeypatch.chdir(wide_csv.parent)
    (wide_csv.parent / "text.csv").write_text("date,x\n2024-01-01,1\n2024-01-02,lots\n")
    (kept := wide_csv.parent / "kept.csv").write_text("old")
    outcome = cli(command, "--output", kept, *words)
    assert (outcome.code, outcome.out, outcome.err.count("\n"), kept.read_text()) == (2, "", 1, "old")
    assert message in outcome.err


def test_the_plot_shows_the_forecast_and_names_stay_text(pipe, wide, tmp_path):
    wide = wide.rename(columns={"load": r"$\oops$"})
    result = pipe(wide, prediction_length=5)
    axes = hf_tsfm.plot_forecast(wide, result, tmp_path / "a.svg").axes[0]
    assert axes.get_title("left") == r"$\oops$"
    assert list(axes.lines[1].get_ydata()) == result["predictions"][:5].tolist()
