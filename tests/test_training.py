import json

import numpy as np
import pandas as pd
import pytest
import torch
import yaml
from conftest import ROOT, TINY_BACKBONE, run, tiny_model, two_processes
from hypothesis import given
from hypothesis import strategies as st
from peft import LoraConfig
from safetensors.torch import load_file
from transformers import AutoTokenizer, GPT2Model

import hf_tsfm
from hf_tsfm.data.mixture import MixedWindows, Source
from hf_tsfm.data.series import series_dataset
from hf_tsfm.data.windows import SlidingWindows
from hf_tsfm.training.recipe import RECIPES, build_stages, read_recipe
from hf_tsfm.training.unitime_batches import word_tokenizer

QUICK = {"bf16": False, "disable_tqdm": True}


def weights(folder):
    return load_file(folder / "model.safetensors")


@pytest.fixture
def habit(tmp_path):
    """Noise in which each value predicts the opposite of the next five on: learnable, and new to the model."""
    values = np.random.default_rng(0).normal(size=3000)
    for step in range(5, len(values)):
        values[step] -= 0.9 * values[step - 5]
    pd.DataFrame({"date": pd.date_range("2020", periods=3000, freq="h"), "x": values}).to_csv(
        tmp_path / "habit.csv", index=False
    )
    return tmp_path / "habit.csv"


@pytest.fixture
def recipe(tmp_path, habit, wide_csv):
    domains = {
        "habit": {"source": str(habit), "instruction": "a habit.", "batch_size": 512},
        "wide": {
            "source": str(wide_csv),
            "instruction": "load and heat.",
            "batch_size": 32,
            "context_length": 36,
            "patch_stride": 4,
            "repeat": 2,
        },
    }
    settings = {
        "model_config": {"backbone_config": TINY_BACKBONE, "prediction_length": 16},
        "windows": "channels",
        "domains": domains,
    }
    settings |= {"num_train_epochs": 2, "learning_rate": 3e-3, "eval_strategy": "epoch", "save_steps": 8, **QUICK}
    (tmp_path / "recipe.yaml").write_text(yaml.safe_dump(settings))
    return tmp_path / "recipe.yaml"


@given(st.integers(30, 90), st.integers(2, 12), st.integers(1, 6), st.integers(1, 9))
def test_sliding_windows_give_every_window_of_their_part_once(length, history, horizon, size):
    series, middle = np.arange(length)[:, None] + [0, 1000], length * 2 // 3
    for start, end in [(0, middle), (middle, length)]:
        windows = SlidingWindows(
            [series], [(start, end)], [None], "", history=history, horizon=horizon, batch_size=size, seed=0
        )
        batches = [windows.batch(index, 0) for index in range(len(windows))]
        found = sorted(np.concatenate([np.concatenate([batch.past, batch.future], 1) for batch in batches]).tolist())
        assert found == [
            series[at - history : at + horizon].tolist() for at in range(max(start, history), end - horizon + 1)
        ]


def test_training_windows_never_see_the_validation_part():
    def batches(tail):
        series = np.concatenate([np.sin(np.arange(40.0)), tail])[:, None]
        windows = SlidingWindows([series], [(0, 40)], [None], "", history=64, horizon=30, batch_size=99, partial=True)
        return np.concatenate([windows.batch(0, 0).past, windows.batch(0, 0).future], 1)

    np.testing.assert_array_equal(batches(np.zeros(10)), batches(np.full(10, 1e6)))


def test_mixed_windows_follow_shares_and_repeat_exactly():
    noise = list(np.random.default_rng(0).normal(size=(3, 3000)))
    sources = [Source(noise, ["h"] * 3, "real"), Source(noise, [None] * 3, "made", share=0.25)]
    windows = MixedWindows(sources, history=256, horizon=64, patch=32, batch_size=200, batches=10, seed=0)
    batches = [windows.batch(index, 0) for index in range(10)]
    assert np.mean([text == "made" for batch in batches for text in batch.texts]) == pytest.approx(0.25, abs=0.03)
    assert {"h", "15min", "2h"} <= {freq for batch in batches for freq in batch.freqs}
    np.testing.assert_array_equal(windows.batch(3, 0).past, batches[3].past)


def test_batches_hold_one_domain_and_small_domains_are_oversampled(tmp_path):
    def domain(channels, **settings):
        values = list(np.random.default_rng(0).normal(size=(channels, 200)))
        return hf_tsfm.Domain(series_dataset(range(channels), [None] * channels, [None] * channels, values), **settings)

    args = hf_tsfm.UniTimeTrainingConfig(
        str(tmp_path), windows="channels", prediction_length=5, per_device_train_batch_size=20
    )
    trainer = hf_tsfm.UniTimeTrainer(tiny_model(), args, {"a": domain(2), "b": domain(3, repeat=4)}, word_tokenizer([]))
    channels = [batch["past_values"].shape[2] for batch in trainer.get_train_dataloader()]
    assert sorted(channels) == [2] * 3 + [3] * 12 != channels
    metrics = trainer.evaluate()
    assert metrics["eval_loss"] == pytest.approx((metrics["eval_a_loss"] + metrics["eval_b_loss"]) / 2)


@pytest.mark.parametrize("muon", [False, True])
def test_a_resumed_run_ends_where_a_whole_one_does(recipe, tmp_path, muon):
    whole = hf_tsfm.train(recipe, output_dir=tmp_path / "whole", muon=muon)
    history = json.loads((whole / "checkpoint-24/trainer_state.json").read_text())["log_history"]
    assert {"eval_habit_loss", "eval_wide_loss"} <= {key for entry in history for key in entry}
    for step in (8, 16):
        resumed = hf_tsfm.train(
            recipe, output_dir=tmp_path / f"{step}", muon=muon, resume_from_checkpoint=whole / f"checkpoint-{step}"
        )
        torch.testing.assert_close(weights(resumed), weights(whole), atol=1e-6, rtol=0)
    assert hf_tsfm.load(whole).model.config.domains["wide"] == {
        "instruction": "load and heat.",
        "context_length": 36,
        "patch_stride": 4,
    }
    with pytest.raises(ValueError, match="earlier run"):
        hf_tsfm.train(recipe, output_dir=whole)


def test_accelerate_trains_one_model_on_two_processes(recipe, tmp_path):
    run(
        *two_processes(),
        ROOT / "scripts/train.py",
        recipe,
        "--output-dir",
        tmp_path / "two",
        "--use-cpu",
        env={"OMP_NUM_THREADS": "1"},
    )
    facts = json.loads((tmp_path / "two/card.json").read_text())
    assert facts["training"]["Training"] == "14 steps on 2 x CPU"  # 13 batches an epoch, shared out.
    assert {path.name for path in (tmp_path / "two/checkpoint-8").glob("rng*")} == {
        "rng_state_0.pth",
        "rng_state_1.pth",
    }
    assert np.isfinite(hf_tsfm.load(tmp_path / "two")(np.arange(50))[1]).all()


@pytest.mark.parametrize("name", ["finetune", "finetune-lora"])
def test_fine_tuning_learns_a_users_file(name, cli, pipe, habit, tmp_path):
    words = [
        "--max-steps",
        40,
        "--eval-steps",
        20,
        "--save-steps",
        20,
        "--context-length",
        64,
        "--prediction-length",
        5,
        "--bf16",
        "false",
    ]
    outcome = cli("train", name, "--data", habit, "--output-dir", tmp_path / "tuned", "--learning-rate", 1e-3, *words)
    assert outcome.code == 0 and "after training" in outcome.err
    scores = hf_tsfm.backtest(
        habit, [pipe, tmp_path / "tuned"], prediction_length=5, windows=100, context_length=64
    ).overall["MAE"]
    assert scores[1] < 0.95 * scores[0]
    assert str(tmp_path) not in "".join(path.read_text() for path in (tmp_path / "tuned").glob("*.[jm][sd]*"))


def test_fine_tuning_that_does_not_help_keeps_the_starting_weights(pipe, wide_csv, tmp_path):
    hf_tsfm.train("finetune", data=wide_csv, output_dir=tmp_path / "tuned", max_steps=3, learning_rate=0.5, **QUICK)
    torch.testing.assert_close(
        hf_tsfm.load(tmp_path / "tuned", device="cpu").model.state_dict(), pipe.model.state_dict()
    )


def test_the_embedded_recipe_runs_on_generated_series(tmp_path):
    domains = {"a": {"source": "synthetic:seasonal:8"}, "b": {"source": "synthetic:trend:4", "validation_only": True}}
    settings = {
        "max_steps": 3,
        "per_device_train_batch_size": 8,
        "per_device_eval_batch_size": 2,
        "eval_batches": 2,
        **QUICK,
    }
    folder = hf_tsfm.train(
        "unitime-mini",
        domains=domains,
        model_config={"backbone_config": {"n_layer": 1}},
        output_dir=tmp_path,
        **settings,
    )
    assert {tensor.dtype for tensor in weights(folder).values()} == {torch.float16}
    assert hf_tsfm.load(folder).model.dtype == torch.float32


def test_the_paper_recipe_runs_on_the_benchmarks(assets, tmp_path):
    gpt2 = hf_tsfm.UniTimeConfig(backbone_config=TINY_BACKBONE).backbone_config
    GPT2Model(gpt2).save_pretrained(tmp_path / "gpt2")
    AutoTokenizer.from_pretrained("openai-community/gpt2").save_pretrained(tmp_path / "gpt2")
    settings = {
        "backbone": tmp_path / "gpt2",
        "model_config": {"backbone_config": {"n_layer": 2}},
        "max_steps": 4,
        "eval_batches": 1,
    }
    folder = hf_tsfm.train("unitime-paper", output_dir=tmp_path / "out", **settings, **QUICK)
    assert len(hf_tsfm.load(folder).model.config.domains) == 8
    assert hf_tsfm.run_benchmark("long-horizon", folder, sets=["Illness"], stride=20)[0]["summary"]["MSE"] > 0
    with pytest.raises(ValueError, match="trained on ETTh2"):
        hf_tsfm.run_benchmark("long-horizon", folder, transfer=True, stride=500)


@pytest.mark.parametrize("name", [path.stem for path in RECIPES.glob("*.yaml")])
def test_every_recipe_parses(name, tmp_path):
    first, *_ = build_stages(name, {"output_dir": tmp_path}).values()
    stored = read_recipe(name)
    assert first.learning_rate == (stored | stored.get("stages", {}).get("pretrain", {}))["learning_rate"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["nothing"], "no recipe"),
        (["finetune"], "--data"),
        (["finetune", "--data", "absent.csv"], "no file or folder absent.csv"),
        (["finetune", "--max-step", "3"], "--max-step"),
        (["finetune", "--max-steps", "few"], "invalid int"),
        (["finetune", "--data", "wide.csv", "--prediction-length", "5000"], "at most 768"),
    ],
)
def test_bad_training_input_is_one_line(cli, wide_csv, monkeypatch, words, message):
    monkeypatch.chdir(wide_csv.parent)
    outcome = cli("train", *words, "--output-dir", "out")
    assert (outcome.code, outcome.err.count("\n")) == (2, 1)
    assert message in outcome.err


def test_a_trainer_in_python_exports_its_adapters_merged(wide, tmp_path):
    pipe, series = hf_tsfm.load("unitime-mini", device="cpu"), hf_tsfm.load_series(wide)
    settings = {"max_steps": 2, "learning_rate": 0.01, "activation_checkpointing": True, "hub_token": "secret", **QUICK}
    adapters = LoraConfig(task_type="FEATURE_EXTRACTION", target_modules=["c_fc"], modules_to_save=["facts"])
    args = hf_tsfm.UniTimeTrainingConfig(str(tmp_path / "run"), **settings)
    before = pipe(wide)["predictions"]
    trainer = hf_tsfm.UniTimeTrainer(pipe.model, args, series, pipe.tokenizer, adapters, eval_dataset=series)
    trainer.train()
    assert trainer.evaluate(series) == trainer.evaluate()
    trainer.save_model()
    for folder in (tmp_path / "run", hf_tsfm.export(pipe, tmp_path / "out")):
        np.testing.assert_allclose(
            hf_tsfm.load(folder)(wide)["predictions"], pipe(wide)["predictions"], rtol=1e-4, atol=1e-4
        )
    assert not np.allclose(pipe(wide)["predictions"], before, atol=0.01)
    assert "fine-tuned from unitime-mini" in (tmp_path / "run/README.md").read_text()
    assert b"secret" not in (tmp_path / "run/checkpoint-2/training_args.bin").read_bytes()


def test_activation_checkpointing_changes_no_weight(recipe, tmp_path):
    runs = [
        hf_tsfm.train(recipe, output_dir=tmp_path / f"{on}", max_steps=2, activation_checkpointing=on)
        for on in (False, True)
    ]
    torch.testing.assert_close(*map(weights, runs))


def test_resuming_leaves_a_finished_run_alone_and_refuses_other_data(wide, tmp_path):
    settings = {"output_dir": tmp_path, "max_steps": 2, "eval_steps": 1, "resume": True, **QUICK}
    wide.loc[150:, ["load", "temp"]] = np.nan
    for _ in range(2):
        hf_tsfm.train("finetune", data=wide, **settings)
    state = json.loads((tmp_path / "checkpoint-2/trainer_state.json").read_text())
    assert state["best_metric"] > 0 and not (tmp_path / "checkpoint-3").exists()
    with pytest.raises(ValueError, match="other data"):
        hf_tsfm.train("finetune", data=wide[5:], **settings)


def test_overrides_reach_a_recipes_domains_and_schedule(recipe, tmp_path):
    with pytest.raises(ValueError, match=r"habit\.csv: There is no column 'absent'"):
        hf_tsfm.train(recipe, output_dir=tmp_path / "out", target="absent")
    (args,) = build_stages(
        "finetune", {"output_dir": tmp_path, "num_train_epochs": 1, "eval_strategy": "epoch"}
    ).values()
    assert (args.max_steps, args.save_strategy) == (-1, "epoch")
