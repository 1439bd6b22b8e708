"""Several real processes give the result of one."""

import io
import json
import os
import subprocess
import sys

import pandas as pd
import pytest
import torch
import yaml
from accelerate.commands.config.config_args import load_config_from_file
from conftest import ROOT, TINY_BACKBONE, run, two_processes
from numpy.testing import assert_allclose
from safetensors.torch import load_file

CONFIGS = ROOT / "scripts/accelerate"
ONE_THREAD = {"OMP_NUM_THREADS": "1"}
NO_DROPOUT = {
    "unitime": {
        "backbone_config": {**TINY_BACKBONE, "resid_pdrop": 0, "embd_pdrop": 0, "attn_pdrop": 0},
        **dict.fromkeys(["patch_dropout", "decoder_dropout", "head_dropout", "mask_rate"], 0),
    },
    "unist": {"dropout": 0},
    "chattime": {},
}


def training(recipes, name, folder):
    """Plain gradient descent, unclipped, under which a wrongly scaled gradient shows."""
    words = ["--model-config", json.dumps(NO_DROPOUT[name]), "--optim", "sgd", "--max-grad-norm", 0]
    return [str(word) for word in ["train", recipes[name], *words, "--output-dir", folder]]


def result(folder):
    """The weights, and the validation losses of each stage."""
    states = [json.loads(path.read_text()) for path in sorted(folder.rglob("checkpoint-8/trainer_state.json"))]
    losses = [
        value for state in states for entry in state["log_history"] for key, value in entry.items() if "_loss" in key
    ]
    return load_file(folder / "model.safetensors"), losses


def launch(commands, tmp_path, config="cpu.yaml"):
    (tmp_path / "commands.json").write_text(json.dumps([[str(word) for word in words] for words in commands]))
    words = ["--config_file", CONFIGS / config, "--num_processes", 2, "--main_process_port", two_processes()[-1]]
    script = [ROOT / "tests/launched_commands.py", tmp_path / "commands.json"]
    return run("-m", "accelerate.commands.launch", *words, *script, env=ONE_THREAD)


@pytest.fixture(scope="module")
def trained_by_two(recipes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("two")
    launch([training(recipes, name, folder / name) for name in recipes], folder)
    return folder


@pytest.mark.parametrize("name", NO_DROPOUT)
def test_two_processes_train_as_one_that_accumulates(cli, recipes, trained_by_two, name, tmp_path):
    assert cli(*training(recipes, name, tmp_path / "one"), "--gradient-accumulation-steps", 2).code == 0
    assert cli(*training(recipes, name, tmp_path / "half")).code == 0
    (two, losses), (one, expected), (half, _) = map(
        result, [trained_by_two / name, tmp_path / "one", tmp_path / "half"]
    )
    torch.testing.assert_close(two, one, atol=2e-6, rtol=1e-5)
    assert max((two[key] - half[key]).abs().max() for key in two) > 1e-4
    assert len(losses) >= 2 and "on 2 x CPU" in (trained_by_two / name / "README.md").read_text()
    assert_allclose(losses, expected, rtol=1e-4)


def test_sharded_training_resumes_and_gives_the_same_weights(recipes, trained_by_two, tmp_path):
    mixed = ["train", recipes["chattime"], "--bf16", "--stage", "first", "--output-dir"]
    again = [*mixed, tmp_path / "again", "--resume-from-checkpoint", tmp_path / "mixed/first/checkpoint-6"]
    launch(
        [training(recipes, "chattime", tmp_path / "out"), [*mixed, tmp_path / "mixed"], again], tmp_path, "fsdp.yaml"
    )
    torch.testing.assert_close(result(tmp_path / "again")[0], result(tmp_path / "mixed")[0], atol=0, rtol=0)
    (sharded, losses), (expected, expected_losses) = result(tmp_path / "out"), result(trained_by_two / "chattime")
    torch.testing.assert_close(sharded, expected, atol=2e-6, rtol=1e-5)
    assert_allclose(losses, expected_losses, rtol=1e-4)
    assert all((tmp_path / each / "first/checkpoint-8/optimizer.bin").exists() for each in ("out", "mixed"))


def test_two_nodes_train_as_two_processes(recipes, trained_by_two, tmp_path):
    words = ["--config_file", CONFIGS / "nodes.yaml", "--main_process_port", two_processes()[-1]]
    words = [sys.executable, "-m", "accelerate.commands.launch", *map(str, words)]
    command = [str(ROOT / "scripts/train.py"), *training(recipes, "unitime", tmp_path)[1:]]
    nodes = [subprocess.Popen([*words, "--machine_rank", rank, *command], env=os.environ | ONE_THREAD) for rank in "01"]
    assert [node.wait(600) for node in nodes] == [0, 0]
    torch.testing.assert_close(result(tmp_path)[0], result(trained_by_two / "unitime")[0])


def test_commands_share_out_their_series_and_only_one_process_writes(cli, converted, wide_csv, city_npz, tmp_path):
    commands = [
        ["forecast", wide_csv, "-n", 3],
        ["forecast", wide_csv, "-n", 3, "--model", converted, "-o", tmp_path / "chat-{rank}.csv"],
        ["forecast", city_npz, "-o", tmp_path / "grid-{rank}.csv"],
        ["backtest", wide_csv, "-n", 3, "-o", tmp_path / "scores-{rank}.csv"],
    ]
    if os.environ.get("HF_TSFM_ASSETS"):
        commands.append(["benchmark", "short-history", "--set", "Exchange", "-o", tmp_path / "suite-{rank}.json"])
    printed = launch([*commands, ["export", "unitime-mini", tmp_path / "export-{rank}"]], tmp_path).stdout
    first, second = (json.loads((tmp_path / f"shares-{rank}.json").read_text())[: len(commands)] for rank in "01")
    assert first == second and min(first) > 0
    assert [path.name for path in tmp_path.glob("*-1*")] == ["shares-1.json"] and (tmp_path / "export-0").is_dir()

    alone = [cli(*(str(word).replace("{rank}", "alone") for word in words)).out for words in commands]
    assert printed.count("predictions") == 1
    pd.testing.assert_frame_equal(
        *(pd.read_csv(io.StringIO(each[each.index("date,") :]), nrows=6) for each in (printed, alone[0])), rtol=1e-4
    )
    for path in tmp_path.glob("*-0.csv"):
        pd.testing.assert_frame_equal(pd.read_csv(path), pd.read_csv(str(path).replace("-0.", "-alone.")), rtol=1e-3)
    for path in tmp_path.glob("suite-0.json"):
        shared, single = (json.loads(each.read_text())[0]["summary"] for each in (path, tmp_path / "suite-alone.json"))
        assert shared == pytest.approx(single, rel=1e-4)


@pytest.mark.parametrize("path", sorted(CONFIGS.glob("*.yaml")), ids=lambda path: path.stem)
def test_accelerate_reads_every_config(path):
    assert load_config_from_file(str(path)).num_processes == yaml.safe_load(path.read_text())["num_processes"] > 1
