"""Pre-training, prompt tuning and few-shot tuning."""

import json

import numpy as np
import pytest
import torch
import yaml
from conftest import city, run, tiny_unist, two_processes
from numpy.testing import assert_allclose
from safetensors.torch import load_file

import hf_tsfm
from hf_tsfm.training.recipe import read_recipe

TINY = {"hidden_size": 16, "encoder_layers": 1, "decoder_layers": 1, "encoder_heads": 2, "spatial_memory": 8}


@pytest.fixture
def recipe(tmp_path):
    """The paper's two stages, on two small grids of different shapes and steps."""
    domains = {}
    for name, (shape, slots, freq) in {"a": ((4, 6), 24, "h"), "b": ((3, 3), 48, "30min")}.items():
        hf_tsfm.write_grid(hf_tsfm.Grid(city(6, shape, slots)[0], "2024-01-01", freq), tmp_path / f"{name}.npz")
        domains[name] = {"source": str(tmp_path / f"{name}.npz")}
    stages = read_recipe("unist-paper")["stages"]
    stages = {name: {**each, "num_train_epochs": 3, "learning_rate": 5e-3} for name, each in stages.items()}
    settings = {"extends": "unist-paper", "domains": domains, "model_config": TINY, "stages": stages}
    (tmp_path / "tiny.yaml").write_text(
        yaml.safe_dump(settings | {"bf16": False, "disable_tqdm": True}, sort_keys=False)
    )
    return tmp_path / "tiny.yaml"


def trainer_of(grid, tmp_path, model=None, **settings):
    return hf_tsfm.UniSTTrainer(model or tiny_unist(), hf_tsfm.UniSTTrainingConfig(tmp_path, **settings), grid)


def test_prompt_tuning_follows_pre_training_and_leaves_the_blocks_alone(cli, recipe, tmp_path):
    assert cli("train", recipe, "--output-dir", tmp_path / "out").code == 0
    before, after = (load_file(tmp_path / folder / "model.safetensors") for folder in ("out/pretrain", "out"))
    same = {name for name in before if torch.equal(before[name], after[name])}
    assert same == {name for name in before if name.startswith(("encoder.", "decoder.")) and "norm" not in name}
    assert set(after) > set(before) and all(name.startswith("prompt_network.") for name in set(after) - set(before))
    state = json.loads(max((tmp_path / "out/pretrain").glob("checkpoint-3*/trainer_state.json")).read_text())
    losses = [entry["eval_a_loss"] for entry in state["log_history"] if "eval_a_loss" in entry]
    assert losses[-1] < 0.9 * losses[0]
    card = (tmp_path / "out/README.md").read_text()
    assert "trained from scratch" in card and "steps on 1 x CPU; then" in card and str(tmp_path) not in card
    assert hf_tsfm.load(tmp_path / "out")(city()[0], start="2024-01-01", freq="h").shape == (6, 2, 4, 6)
    assert "already holds" in cli("train", recipe, "--output-dir", tmp_path / "out").err


def test_accelerate_runs_both_stages_on_two_processes(recipe, tmp_path):
    words = ["-m", "hf_tsfm", "train", recipe, "--output-dir", tmp_path / "two", "--num-train-epochs", 1]
    run(*two_processes(), *words, env={"OMP_NUM_THREADS": "1"})
    assert json.loads((tmp_path / "two/card.json").read_text())["training"]["Training"].count("on 2 x CPU") == 2


def test_the_64_step_task_trains(recipe, tmp_path):
    grid, settings = (
        hf_tsfm.Grid(city(20, (2, 2))[0], "2024-01-01", "h"),
        {"context_length": 64, "prediction_length": 64},
    )
    folder = hf_tsfm.train(recipe, data=grid, model_config=settings, num_train_epochs=1, output_dir=tmp_path / "long")
    assert hf_tsfm.load(folder)(grid.values, **grid.timing).shape == (64, 2, 2, 2)


@pytest.mark.parametrize(("fraction", "count"), [(0.01, 8), (0.05, 40), (0.1, 79), (1.0, 789)])
def test_few_shots_are_that_share_of_the_windows_and_end_before_validation(fraction, count, tmp_path):
    ramp = hf_tsfm.Grid(np.arange(1000.0).reshape(-1, 1, 1).repeat(2, 1), "2024-01-01", "h")
    trainer = trainer_of(ramp, tmp_path, train_fraction=fraction, masks=["temporal"])

    def last_steps(batches):
        scaled = torch.cat([batches[index]["future_values"][:, -1, 0, 0] for index in range(len(batches))])
        return sorted(((scaled + 1) / 2 * 799).round().tolist())  # The scale is that of the first 800 steps.

    assert last_steps(trainer.train_dataset) == list(range(800 - count, 800))
    assert last_steps(trainer.eval_dataset["data"]) == list(range(805, 1000))


@pytest.mark.parametrize("augment", [False, True])
def test_training_reads_nothing_past_its_part(augment, tmp_path):
    counts, model = (
        city(30, (5, 3))[0],
        tiny_unist(anchored=True, earlier_days=[[1], [7]], like_days=7, single_days=[1, 7]),
    )
    counts[500:] = 1e9
    trainer = trainer_of(hf_tsfm.Grid(counts, "2024-01-01", "h", splits=(500, 600)), tmp_path, model, augment=augment)
    batches = [trainer.train_dataset[index] for index in range(len(trainer.train_dataset))]
    assert max(each.nan_to_num().max() for batch in batches for name, each in batch.items() if "values" in name) < 9
    assert {"hidden_mask" in batch for batch in batches} == {True, False}
    assert all(model(**batch).loss.isfinite() for batch in batches)


def test_the_earlier_days_of_a_masked_window_lie_before_it(tmp_path):
    ramp = hf_tsfm.Grid(np.arange(200.0).reshape(-1, 1, 1), "2024-01-01", "12h")
    batch = trainer_of(
        ramp, tmp_path, tiny_unist(anchored=True, single_days=[1, 5, 7]), masks=["random"]
    ).train_dataset[0]
    assert (batch["past_period_values"].nan_to_num(-9).amax((1, 2, 3, 4)) < batch["past_values"].amin((1, 2, 3))).all()


def test_fine_tuning_learns_a_habit_of_a_users_grid(cli, grid_pipe, tmp_path):
    """Each value is the opposite of that six steps before, which no city does."""
    values = np.random.default_rng(0).normal(size=(700, 4, 4))
    for step in range(6, len(values)):
        values[step] -= 0.9 * values[step - 6]
    np.save(tmp_path / "habit.npy", values[:600])
    words = ["--start", "2024-01-01", "--freq", "h", "--max-steps", 60, "--eval-steps", 30, "--learning-rate", 1e-3]
    outcome = cli("train", "unist-finetune", "--data", tmp_path / "habit.npy", *words, "--output-dir", tmp_path / "out")
    assert "before," in outcome.err
    origins, options = np.arange(600, 694, 6), {"start": "2024-01-01", "freq": "h"}
    actual = values[origins[:, None] + np.arange(6), None]
    before, after = (
        (each.predict_origins(values, origins, **options) - actual).std()
        for each in (grid_pipe, hf_tsfm.load(tmp_path / "out"))
    )
    assert after < 0.9 * before


def test_fine_tuning_that_does_not_help_keeps_the_starting_weights(cli, grid_pipe, city_npz, tmp_path):
    words = ["--data", city_npz, "--max-steps", 2, "--learning-rate", 1, "--output-dir", tmp_path / "out"]
    assert "starting weights are kept" in cli("train", "unist-finetune", *words).err
    options = {"start": "2024-01-01", "freq": "h"}
    assert_allclose(hf_tsfm.load(tmp_path / "out")(city()[0], **options), grid_pipe(city()[0], **options), atol=1e-4)


def test_the_embedded_recipe_leaves_out_washington():
    assert not [each for each in read_recipe("unist-mini")["domains"].values() if "_dc_" in each["source"]]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--masks", "ring"], "no mask 'ring'"),
        (["--train-fraction", 5], "between 0 and 1"),
        (["--model", "unitime-mini"], "Use finetune"),
        (["--model-config", '{"hidden_size": 64}'], "does not fit"),
        (["--stage", "other"], "this recipe has"),
    ],
)
def test_bad_arguments_are_named(cli, city_npz, words, message, tmp_path):
    outcome = cli("train", "unist-finetune", "--data", city_npz, "--output-dir", tmp_path / "out", *words)
    assert outcome.code == 2 and message in outcome.err
