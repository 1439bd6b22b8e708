"""ChatTime's dataset builders and readers."""

import json
from collections import Counter

import datasets
import numpy as np
import pandas as pd
import pytest
import yaml
from conftest import ROOT, run, seasonal
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import hf_tsfm
from hf_tsfm.data.context import context_examples
from hf_tsfm.data.context_sets import CONTEXT_SETS, context_set
from hf_tsfm.data.examples import SPLITS
from hf_tsfm.data.instruction_mix import load_part
from hf_tsfm.data.questions import CLASSES, labelled_series, question_examples
from hf_tsfm.data.series import series_dataset
from hf_tsfm.data.slices import representatives, share_out, slice_examples


def read(source, split="train", **settings):
    return load_part("part", {"source": source, **settings}, split, 0)


@given(
    total=st.integers(0, 200), pairs=st.lists(st.tuples(st.floats(0, 9), st.integers(0, 50)), min_size=1, max_size=8)
)
def test_shares_add_up_and_keep_under_their_caps(total, pairs):
    weights, caps = map(np.array, zip(*pairs, strict=True))
    shares = share_out(total, weights, caps)
    assert shares.sum() == min(total, caps.sum()) and (shares <= caps).all() and (shares >= 0).all()


def test_clustering_keeps_rare_shapes_that_a_random_draw_would_lose():
    rng = np.random.default_rng(0)
    points = np.concatenate([rng.normal(0, 0.001, (3000, 8)), rng.normal(0, 1, (30, 8))])
    chosen = representatives(points, 100, rng)
    assert len(set(chosen)) == 100 and (chosen >= 3000).sum() >= 28
    assert len(set(representatives(np.zeros((50, 3)), 10, rng))) == 10


@pytest.mark.parametrize("cluster", [True, False])
def test_slices_are_windows_of_the_five_sizes(cluster):
    values = [seasonal(1500), np.ones(900), seasonal(40, seed=1)]
    dataset = series_dataset(["0", "1", "2"], [None] * 3, [None] * 3, values)
    rows = slice_examples({"s": dataset}, 50, cluster=cluster).to_list()
    sizes = Counter((len(row["history"]), len(row["future"])) for row in rows)
    assert sizes == dict.fromkeys([(512, 64), (256, 32), (128, 16), (64, 8), (32, 4)], 10)
    for row in rows:
        _, series, start = row["id"].split("/")
        window = row["history"] + row["future"]
        assert series != "1" and window == values[int(series)][int(start) :][: len(window)].tolist()


def test_a_users_series_validate_only_on_what_training_never_sees():
    table = pd.DataFrame({"step": range(400), "target": np.arange(400.0)})
    assert max(row["future"][-1] for row in read(table, cluster=False)) == 319
    assert min(row["future"][0] for row in read(table, "validation", cluster=False)) == 320


def test_questions_are_balanced_shuffled_and_split_by_series():
    test, unseen = (question_examples(600, split="test", lengths=[64], unseen_wording=each) for each in (False, True))
    labels, places = Counter(test["label"]), Counter(row["choices"].index(row["answer"]) for row in test)
    assert len(labels) == 12 and stats.chisquare(list(labels.values())).pvalue > 0.01
    assert len(places) == 3 and stats.chisquare(list(places.values())).pvalue > 0.01
    assert unseen["history"][:] == test["history"][:] and unseen["label"][:] == test["label"][:]
    train = question_examples(600, lengths=[64])
    assert not set(map(tuple, train["history"])) & set(map(tuple, test["history"]))
    assert not set(unseen["text"]) & set(train["text"]) and not set(unseen["answer"]) & set(train["answer"])
    assert {len(row["history"]) for row in question_examples(40)} == {64, 128, 256, 512}


def test_no_choice_names_two_classes_of_a_feature():
    wording = yaml.safe_load((ROOT / "src/hf_tsfm/data/questions.yaml").read_text())
    for feature in CLASSES:
        names = [set(each) for each in zip(*wording[feature]["seen"]["choices"], strict=True)]
        assert sum(map(len, names)) == len(set.union(*names)) and all(isinstance(n, str) for n in set.union(*names))


def strongest_period(values):
    return len(values) / (1 + np.abs(np.fft.rfft(values))[1:].argmax())


@pytest.mark.parametrize(
    ("feature", "label", "holds"),
    [
        ("trend", "up", lambda x: stats.linregress(range(256), x).rvalue > 0.4),
        ("trend", "down", lambda x: stats.linregress(range(256), x).rvalue < -0.4),
        ("trend", "flat", lambda x: abs(stats.linregress(range(256), x).rvalue) < 0.4),
        ("volatility", "rising", lambda x: x[-64:].std() > 1.6 * x[:64].std()),
        ("volatility", "falling", lambda x: x[:64].std() > 1.6 * x[-64:].std()),
        ("season", "fixed", lambda x: max(np.corrcoef(x[k:], x[:-k])[0, 1] for k in range(60, 125)) > 0.7),
        ("season", "none", lambda x: max(np.corrcoef(x[k:], x[:-k])[0, 1] for k in range(60, 125)) < 0.7),
        ("season", "shifting", lambda x: abs(np.log(strongest_period(x[:85]) / strongest_period(x[-85:]))) > 0.3),
        ("outlier", "spike", lambda x: np.abs(stats.zscore(x)).max() > 4),
        ("outlier", "shift", lambda x: abs(x[:50].mean() - x[-50:].mean()) > 2.5 * x[:50].std()),
    ],
)
def test_plain_statistics_find_the_labelled_feature(feature, label, holds):
    labels = {name: classes[0] for name, classes in CLASSES.items()} | {feature: label}
    assert np.mean([holds(labelled_series(np.random.default_rng(seed), 256, labels)) for seed in range(30)]) >= 0.8


@pytest.fixture
def guided():
    times = pd.date_range("2024-03-01", periods=24 * 30, freq="h")
    table = pd.DataFrame({"time": times, "rides": 700_000 + (100 * seasonal(len(times))).round()})
    weather = np.where(times.day % 2, "rain", "sun")
    return table.assign(
        sky=weather, temp=times.day + times.hour / 46, is_holiday=np.where(times.day == 29, "yes", "no")
    )


def test_context_describes_the_day_ahead_and_splits_in_time(guided):
    options = {"columns": ["sky", "temp", "is_holiday"], "background": "Rides.", "periods": [2]}
    parts = [context_examples(guided, split=split, **options).to_list() for split in SPLITS]
    days = [[pd.Timestamp(row["id"].split("/")[1]).day for row in rows] for rows in parts]
    assert days == [list(range(3, 19)), list(range(19, 25)), list(range(25, 31))]
    row = parts[2][4]
    assert row["text"] == "Rides. Friday 29 March. Sky: rain. Temp: 29 to 29.5. Is holiday."
    assert row["history"] + row["future"] == guided["rides"][24 * 26 : 24 * 29].tolist()
    changed = guided.assign(rides=-guided["rides"], sky=guided["sky"].mask(guided["time"] >= "2024-03-30", "hail"))
    assert context_examples(changed, split="test", **options)["text"][:5] == [each["text"] for each in parts[2][:5]]


def test_columns_that_give_the_target_away_are_refused(guided):
    guided["members"] = np.random.default_rng(0).integers(0, 500, len(guided))
    guided["guests"] = guided["rides"] - guided["members"]
    with pytest.raises(ValueError, match="give away 'rides'"):
        context_examples(guided.assign(fair=np.nan), target="rides", columns=["fair", "members", "guests"])
    with pytest.raises(ValueError, match=r"'temp'.*1o\.2"):
        context_examples(
            guided.assign(temp=guided["temp"].astype("str").mask(guided.index == 7, "1o.2")), columns="temp"
        )
    with pytest.raises(ValueError, match="cannot also go into the text"):
        context_examples(guided, target="rides", columns=["rides"])


def test_context_takes_periods_and_a_column_that_only_tells_ids_apart():
    months = pd.period_range("2015-01", periods=100, freq="M")
    shops = [
        pd.DataFrame({"id": str(n), "month": months, "sales": 1000 * n + seasonal(100), "area": n}) for n in (2, 3)
    ]
    rows = context_examples(pd.concat(shops), id_column="id", columns="area", periods=[2])
    assert rows[0]["text"] == "Sunday 1 January to 1 December. Area: 2."


def test_examples_in_a_csv_keep_their_choices(tmp_path):
    row = {"task": "question", "id": 7, "history": "[1, 2]", "text": "Up?", "choices": '["yes", "no"]', "answer": "yes"}
    pd.DataFrame([row]).to_csv(tmp_path / "a.csv", index=False)
    assert read(str(tmp_path / "a.csv"))[0]["choices"] == ["yes", "no"]


@pytest.mark.parametrize("name", CONTEXT_SETS)
def test_the_named_context_sets_build(assets, name):
    rows = context_set(name, split="test", periods=[2]).to_list()
    assert len(rows) > 60 and any("Public holiday." in row["text"] for row in rows)
    assert all("00:00:00" in row["id"] and "Temperature: " in row["text"] for row in rows)


def test_the_authors_layouts_are_read(assets):
    (row,) = read(str(assets / "data/context/chattime_PTF_sample.csv.gz"))
    assert (len(row["history"]), row["future"][:2], row["task"]) == (120, [98, 68], "context") and "Paris" in row[
        "text"
    ]
    (row,) = read(str(assets / "data/context/chattime_TSQA_sample.csv.gz"))
    assert (len(row["history"]), len(row["choices"]), row["label"]) == (512, 3, "outliers: level shift")
    assert "level shift" in row["answer"] and "(a)" not in row["text"]


def test_whole_prompts_are_taken_apart():
    form, words = (
        "Hi.\n\n### Instruction:\n{}\n\n### Input:\n{}\n\n### Response:\n{}",
        "###-0.5001### ###Nan### ###0.4999###",
    )
    prompts = [("Go on.", words, "###0.1001###</s>")] * 2 + [("Go on. It rains.", words, "###0.1001###")]
    prompts += [("Which?\n(a) up\n(b) down", words, "(b)"), ("Add.", "1 and 2", "3")]
    rows = read(pd.DataFrame({"text": [form.format(*each) for each in prompts]})).to_list()
    assert [row["task"] for row in rows] == ["forecast", "forecast", "context", "question", "text"]
    assert_allclose(rows[0]["history"] + rows[0]["future"], [-0.5001, np.nan, 0.4999, 0.1001])
    assert (rows[3]["text"], rows[3]["answer"], rows[4]["input"]) == ("Which?", "down", "1 and 2")
    with pytest.raises(ValueError, match="Example 2 of data cannot be read"):
        read(pd.DataFrame({"Hist": ["[1, nan]", "[1, exit()]"], "Pred": "[2]", "Text": "x"}))


def test_the_commands_build_a_mix_that_loads_and_uploads(cli, guided, hub, tmp_path):
    guided.to_csv(file := tmp_path / "rides.csv", index=False, sep=";", decimal=",")
    (tmp_path / "alpaca.json").write_text(
        json.dumps([{"instruction": "Add.", "input": "1, 2", "output": "3"}], indent=1)
    )
    commands = {
        "slices": ["slices", "synthetic:cycles:4", "--count", 20],
        "questions": ["questions", "--count", 12],
        "context": ["context", file, "--target", "rides", "--column", "sky", "--column", "temp", "--credit", "Us"],
        "mix": ["mix", *(tmp_path / name for name in ("slices", "questions", "context", "alpaca.json")), "--count", 5],
    }
    for name, words in commands.items():
        assert cli("dataset", *words, "--output", tmp_path / name).code == 0
    context = datasets.load_dataset(str(tmp_path / "context"), cache_dir=str(tmp_path / "cache"))
    assert list(context) == list(SPLITS) and context["test"][0]["text"].endswith("Sky: rain. Temp: 25 to 25.5.")
    mix = datasets.load_dataset(str(tmp_path / "mix"), split="train", cache_dir=str(tmp_path / "cache"))
    assert Counter(mix["task"]) == dict.fromkeys(["forecast", "question", "context", "text"], 5)
    assert "| rides.csv | Us |" in (tmp_path / "mix/README.md").read_text()
    code = """import hf_tsfm
from hf_tsfm.data.instruction_mix import load_part
hf_tsfm.publish_dataset("context", "me/rides")
print(len(load_part("", {"source": "me/rides"}, "validation", 0)))"""
    assert int(run("-c", code, cwd=tmp_path, env=hub.env).stdout) == len(context["validation"])
    assert hf_tsfm.build_examples({"q": {"questions": 3}}, tmp_path / "mix", overwrite=True).name == "mix"
