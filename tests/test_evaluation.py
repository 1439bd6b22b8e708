import io
import json
import sys

import fev
import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, run, seasonal
from datasets import Dataset
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import hf_tsfm
from hf_tsfm.data.benchmarks import BENCHMARKS
from hf_tsfm.evaluation import metrics, protocols, zero_shot
from hf_tsfm.evaluation.baselines import SeasonalNaive
from hf_tsfm.training.recipe import read_recipe

LEVELS = [0.1, 0.5, 0.9]


@given(st.integers(0, 999), st.integers(1, 7))
def test_metrics_equal_fevs(seed, season):
    rng = np.random.default_rng(seed)
    past, actual, quantiles = rng.normal(size=(4, 30)), rng.normal(size=(4, 6)), np.sort(rng.normal(size=(4, 6, 3)))
    past[0], past[1, 3], actual[:, 1:][rng.random((4, 5)) < 0.2] = 1, np.nan, np.nan
    ours = metrics.all_metrics(
        actual, quantiles, quantiles[..., 1], LEVELS, [metrics.seasonal_error(row, season) for row in past]
    )
    arrays = {
        "y_true": actual[..., None],
        "y_pred": quantiles[..., 1:2],
        "q_pred": quantiles[:, :, None],
        "y_past": past.reshape(-1, 1),
    }
    for name in ("MSE", "MAE", "RMSE", "MASE", "WQL"):
        with np.errstate(divide="ignore"):
            theirs = getattr(fev.metrics, name)().compute(
                **arrays, y_past_lengths=np.full(4, 30), seasonality=season, quantile_levels=LEVELS
            )
        assert ours[name] == pytest.approx(theirs)


def test_coverage_and_missing_values():
    assert metrics.coverage([1, 5, np.nan, 2], [0, 0, 0, 2], [2, 2, 2, 3]) == pytest.approx(2 / 3)
    assert np.isnan(metrics.mae([np.nan], [1])) and np.isnan(metrics.mae([1, 2], [1, np.nan]))


def test_metrics_load_offline_as_evaluate_modules(tmp_path):
    code = """
import evaluate, hf_tsfm, json
actual, point = [[1, 2, float("nan")]], [[2, 5, 0]]
bands = [[[0, 2], [3, 4], [0, 0]]]
cases = {name: (point, {}) for name in ("mse", "mae", "rmse")}
cases |= {"mase": (point, {"histories": [[0, 4, 8]]}), "wql": (bands, {"levels": [0.1, 0.9]}), "coverage": (bands, {})}
modules = {name: evaluate.load(hf_tsfm.metric_path(name)) for name in cases}
print(json.dumps([modules[name].compute(predictions=forecast, references=actual, **options)[name]
                  for name, (forecast, options) in cases.items()]))
"""
    scores = json.loads(run("-c", code, env={"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path)}).stdout)
    assert scores == pytest.approx([5, 2, 5**0.5, 0.5, (0.1 + 0.1 + 0.9 + 0.2) / 3, 0.5])


def test_baselines_repeat_the_latest_observed_season():
    quantiles, point = SeasonalNaive(3).predict_quantiles([[9, 1, 2, 3, 4, np.nan, 6]], prediction_length=4)
    assert point.tolist() == [[4, 2, 6, 4]]
    assert_allclose(quantiles[0, :, 2] - point[0], 1.281552 * np.sqrt(18 * np.array([1, 2, 1, 2])), rtol=1e-5)
    assert SeasonalNaive(1).predict_quantiles([[1, 5, np.nan]], prediction_length=2)[1].tolist() == [[5, 5]]


def test_a_backtest_scores_rolling_origins(pipe, wide):
    result = hf_tsfm.backtest(wide, {"ours": pipe}, prediction_length=10, windows=3)
    load = wide["load"].to_numpy()
    scores = result.per_series.set_index(["target_name", "model"])["MAE"]
    assert scores["load", "seasonal-naive"] == pytest.approx(np.abs(load[170:] - load[146:176]).mean())
    assert scores["load", "naive"] == pytest.approx(np.abs(load[170:] - load[[169, 179, 189]].repeat(10)).mean())
    first = result.forecasts.query("model == 'ours' and target_name == 'load'")[:10]
    assert_allclose(first["predictions"], pipe(wide[:170], prediction_length=10)["predictions"][:10], rtol=1e-5)
    assert (first["cutoff"].iloc[0], first["date"].iloc[0]) == (wide["date"][169], wide["date"][170])
    assert result.overall["model"].tolist() == ["ours", "seasonal-naive", "naive"]


@given(st.integers(0, 3), st.sampled_from([-1e6, 0.0, 1e9]))
def test_values_after_an_origin_change_no_forecast_made_at_it(pipe, paper_pipe, window, value):
    frame = pd.DataFrame(
        {"date": pd.date_range("2024", periods=150, freq="h"), "a": seasonal(150).clip(0), "b": seasonal(150, 7)}
    )
    frame.loc[105:112, "b"] = np.nan
    origin, changed = 110 + 10 * window, frame.copy()
    changed.loc[origin:, ["a", "b"]] = value
    before, after = (
        hf_tsfm.backtest(each, [pipe, paper_pipe], prediction_length=10, windows=4) for each in (frame, changed)
    )
    early = before.origins <= origin
    assert_array_equal(before.scales[early], after.scales[early])
    for name, (quantiles, _) in before.predictions.items():
        assert_allclose(quantiles[early], after.predictions[name][0][early], atol=1e-5)
    assert not np.array_equal(before.actual, after.actual, equal_nan=True)


def test_the_backtest_command_writes_tables_and_a_plot(cli, wide_csv, tmp_path):
    files = ["--output", tmp_path / "a.json", "--plot", tmp_path / "a.png", "--forecasts", tmp_path / "f.csv"]
    printed = pd.read_csv(io.StringIO(cli("backtest", wide_csv, "-n", 12, "--windows", 2, *files).out))
    written = pd.DataFrame(json.loads((tmp_path / "a.json").read_text()))
    assert_allclose(written.query("scope == 'overall'")["MASE"], printed["MASE"], rtol=1e-4)
    assert (len(written), len(pd.read_csv(tmp_path / "f.csv"))) == (3 + 6, 3 * 2 * 24)
    assert printed["MASE"].idxmin() == 0 and (tmp_path / "a.png").stat().st_size > 10_000


def test_fev_scores_our_pipeline_as_the_backtest_does(pipe, wide, tmp_path):
    rows = [
        {"id": name, "timestamp": wide["date"].tolist(), "target": wide[name].tolist()} for name in ("load", "temp")
    ]
    Dataset.from_list(rows).to_parquet(tmp_path / "data.parquet")
    code = """
import fev, hf_tsfm, json
task = fev.Task("data.parquet", horizon=12, num_windows=2, seasonality=24, extra_metrics=["MAE", "WQL"],
                quantile_levels=[0.1, 0.5, 0.9])
print(json.dumps(hf_tsfm.evaluate_fev("unitime-mini", task)))
"""
    env = {"PYTHONPATH": str(ROOT / ".venv/fev"), "HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    summary = json.loads(run("-c", code, cwd=tmp_path, env=env).stdout)
    ours = hf_tsfm.backtest(wide, pipe, prediction_length=12, windows=2, quantile_levels=LEVELS).overall.iloc[0]
    assert [summary[name] for name in ("MASE", "MAE", "WQL")] == pytest.approx(
        ours[["MASE", "MAE", "WQL"]].tolist(), rel=1e-2
    )


def test_short_history_reproduces_the_reference_rows(assets, cli, tmp_path):
    assert (
        cli(
            "benchmark",
            "short-history",
            "--model",
            "seasonal-naive",
            "--model",
            "unitime-mini",
            "-o",
            tmp_path / "a.json",
        ).code
        == 0
    )
    naive, ours = json.loads((tmp_path / "a.json").read_text())
    assert [scores["MAE"] for scores in naive["scores"].values()] == pytest.approx(
        [0.2014, 0.2946, 0.2022, 0.2944, 0.4977, 0.1008, 0.0323], abs=6e-5
    )
    assert ours["summary"]["MAE"] <= 0.2
    assert (
        ours["data_fingerprint"] == naive["data_fingerprint"] and ours["model"]["weights"] and ours["versions"]["torch"]
    )
    card = (hf_tsfm.export("unitime-mini", tmp_path / "out", results=[tmp_path / "a.json"]) / "README.md").read_text()
    (row,) = [line for line in card.splitlines() if line.startswith("| short-history | MAE |")]
    assert row.replace("|", "").split()[2:] == [f"{ours['summary']['MAE']:.4g}", "0.2319"]


@pytest.mark.parametrize(
    ("model", "name", "expected"),
    [("amazon/chronos-bolt-small", "ETTh1", 0.1554), ("amazon/chronos-2", "Exchange", 0.0838)],
)
def test_chronos_reproduces_the_reference_rows(assets, model, name, expected):
    assert hf_tsfm.run_benchmark("short-history", model, sets=[name])[0]["summary"]["MAE"] == pytest.approx(
        expected, abs=1e-4
    )


def test_a_missing_extra_gives_the_install_line(cli, wide_csv, monkeypatch):
    monkeypatch.setitem(sys.modules, "chronos", None)
    assert "hf-tsfm[bench]" in cli("backtest", wide_csv, "--model", "amazon/chronos-2").err


def test_long_horizon_equals_a_plain_loop():
    table = np.random.default_rng(0).normal(size=(500, 2)).cumsum(0)
    scores = protocols.score_long_horizon("Illness", list(table.T), SeasonalNaive(1), protocols.Settings())
    scaled = (table - table[:350].mean(0)) / table[:350].std(0)
    for horizon in (24, 36, 48, 60):
        errors = np.array([scaled[at : at + horizon] - scaled[at - 1] for at in range(400, 501 - horizon)])
        assert (scores[f"MSE@{horizon}"], scores[f"MAE@{horizon}"]) == pytest.approx(
            (np.square(errors).mean(), np.abs(errors).mean())
        )


def test_long_horizon_gives_the_published_repeat_baseline(assets):
    """Zeng et al. (2023) report 1.295 / 0.713 for repeating the last value on ETTh1 at 96 steps."""
    scores = hf_tsfm.run_benchmark("long-horizon", "naive", sets=["ETTh1"])[0]["scores"]["ETTh1"]
    assert (scores["MSE@96"], scores["MAE@96"]) == pytest.approx((1.295, 0.713), abs=2e-3)


def test_long_horizon_compares_only_the_complete_sets_with_the_paper(assets, paper_pipe):
    options = {"sets": ["Electricity", "Illness", "Exchange"], "stride": 400}
    (record,) = hf_tsfm.run_benchmark("long-horizon", paper_pipe, text="flu cases.", **options)
    expected = np.sqrt(record["scores"]["Illness"]["MSE"] / 2.137 * record["scores"]["Exchange"]["MSE"] / 0.364)
    assert record["summary"]["MSE relative to the paper"] == pytest.approx(expected)
    assert hf_tsfm.run_benchmark("long-horizon", paper_pipe, text="", **options)[0]["summary"] != record["summary"]


def test_transfer_chooses_one_training_instruction_a_set(assets, paper_pipe, monkeypatch):
    samples = []
    monkeypatch.setattr(paper_pipe, "choose_instruction", lambda sample: samples.append(len(sample)) or "power load.")
    record = hf_tsfm.run_benchmark("long-horizon", paper_pipe, transfer=True, stride=400)[0]
    assert (list(record["scores"]), samples) == (["ETTh2", "Electricity", "Weather"], [1, 1, 3])


def test_zero_shot_is_relative_to_seasonal_naive_and_we_beat_it(assets, pipe):
    naive, ours = hf_tsfm.run_benchmark("zero-shot", ["seasonal-naive", pipe], stride=2)
    assert naive["summary"]["relative MASE"] == naive["summary"]["relative quantile loss"] == 1
    assert all(ours["scores"][name]["relative MASE"] < 1 for name in ("nab", "Weather", "ETTm1", "ETTm2", "vic_elec"))
    assert ours["summary"]["relative MASE"] == pytest.approx(
        np.prod([each["relative MASE"] for each in ours["scores"].values()]) ** (1 / 19)
    )


def test_the_embedded_recipe_touches_nothing_that_is_scored():
    sources = {domain["source"] for domain in read_recipe("unitime-mini")["domains"].values()}
    scored = {source for each in zero_shot.SETS.values() for source in each.sources} | {
        f"benchmark:{name}" for name in BENCHMARKS
    }
    assert not sources & scored


def test_the_zero_shot_suite_takes_an_instruction_and_a_horizon(assets, pipe):
    def score(**settings):
        return hf_tsfm.run_benchmark("zero-shot", pipe, sets=["bike_daily"], **settings)[0]["summary"]["relative MASE"]

    assert score() == score(text="readings every day.", prediction_length=14)
    assert len({score(), score(text=""), score(prediction_length=28)}) == 3
    with pytest.raises(ValueError, match="too short"):
        score(prediction_length=3000)
