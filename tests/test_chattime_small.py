"""The embedded ChatTime adapter, on its real base."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from conftest import run, seasonal, without_package
from numpy.testing import assert_allclose

import hf_tsfm
from hf_tsfm.hub.facts import facts_of
from hf_tsfm.hub.loading import CHECKPOINTS

TRENDS = ["upward", "downward", "none"]


def test_it_is_small_and_its_scores_are_for_these_weights(chat):
    assert sum(path.stat().st_size for path in (CHECKPOINTS / "chattime-small").iterdir()) <= 8_000_000
    assert facts_of(chat.model).results


def test_it_continues_a_season_across_missing_values(chat):
    values = 50 + seasonal(120)
    history = np.where(np.arange(96) % 17 == 3, np.nan, values[:96])
    quantiles, point = chat.predict_quantiles(history, prediction_length=24, num_samples=8)
    assert np.abs(point[0] - values[96:]).mean() < 0.5 * np.abs(50 - values[96:]).mean()
    assert (np.diff(quantiles) > 0).all()


@pytest.mark.parametrize(("slope", "expected"), [(0.1, "upward"), (-0.1, "downward"), (0, "none")])
def test_it_sees_a_trend_whatever_the_order_of_the_choices(chat, slope, expected):
    values = slope * np.arange(100) + np.random.default_rng(0).normal(size=100)
    answer = chat.ask(values, "Is there a trend?", choices=TRENDS)
    assert answer.text == expected and sum(answer.probabilities.values()) == pytest.approx(1)
    assert chat.ask(values, "Is there a trend?", choices=TRENDS[::-1]).probabilities == answer.probabilities


def test_what_the_text_says_moves_the_forecast(chat):
    hours = np.arange(24)
    workday = (
        10 + 100 * np.exp(-(((hours - 8) / 1.5) ** 2)) + 110 * np.exp(-(((hours - 17) / 2) ** 2)) + 40 * (hours > 6)
    )
    history = np.tile(workday, 2) * np.random.default_rng(0).normal(1, 0.04, 48)
    texts = ["Tomorrow is Thursday.", "Tomorrow is Sunday.", "Tomorrow is Thursday. Closed."]
    thursday, sunday, closed = chat([history] * 3, prediction_length=24, text=texts, num_samples=8)[1]
    assert sunday[8] < 0.6 * thursday[8] and thursday[8] > 0.7 * workday[8] and closed.sum() < 0.5 * thursday.sum()


def test_the_ask_command_answers_in_free_text(cli, tmp_path):
    sales = np.arange(80) + np.random.default_rng(0).normal(0, 4, 80)
    pd.DataFrame({"date": pd.date_range("2024-01-01", periods=80), "sales": sales}).to_csv(tmp_path / "a.csv")
    assert (
        cli("ask", tmp_path / "a.csv", "What is the trend?").out == "target_name,answer\nsales,The trend is upward.\n"
    )


def test_the_text_suites_score_it(chat, assets):
    (record,) = hf_tsfm.run_benchmark("questions", chat, sets=["trend"], stride=100)
    assert record["summary"]["accuracy"] > 0.5
    (record,) = hf_tsfm.run_benchmark("context", "seasonal-naive", sets=["seoul_bike"])
    rides = pd.read_csv(assets / "data/context/seoul_bike.csv.gz")["Rented Bike Count"].to_numpy().reshape(365, 24)
    expected = np.abs(np.diff(rides, axis=0)[291:]).mean() / rides[2:219].std()
    assert record["summary"] == pytest.approx(
        {"MAE": expected, "relative MAE with text": 1, "relative MAE with shuffled text": 1}
    )


def test_its_export_is_whole_and_its_cards_snippet_runs_without_the_package(chat, tmp_path):
    folder = hf_tsfm.export(chat, tmp_path / "out")
    code = re.search(r"```python\n(.*?)```", (folder / "README.md").read_text(), re.DOTALL)[1]
    code = code.replace("YOUR-ACCOUNT/chattime-small", str(folder))
    code += "print(pipe([3, 1, 4, 1, 5], prediction_length=2)[1].tolist())"
    env = {"HF_HOME": str(tmp_path / "home"), "HF_HUB_OFFLINE": "1"}
    lines = run("-c", without_package(code), cwd=tmp_path, env=env).stdout.splitlines()
    assert lines[-2].startswith("Answer(text='none'")
    assert_allclose(json.loads(lines[-1]), chat([3, 1, 4, 1, 5], prediction_length=2)[1], atol=0.01)
