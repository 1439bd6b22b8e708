"""Killed runs, damaged files and missing networks."""

import json
import os
import re
import shutil
import socket

import pytest
import torch
from conftest import ROOT, run
from safetensors.torch import load_file, save_file

import hf_tsfm

MODELS = ["unitime", "chattime", "unist"]


@pytest.mark.parametrize("name", MODELS)
def test_a_run_that_is_killed_at_random_ends_with_the_weights_of_a_whole_one(recipes, name, tmp_path):
    env = {"OMP_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"}
    log = run(ROOT / "tests/killed_runs.py", recipes[name], tmp_path, env=env).stdout
    kills = [line for line in log.splitlines() if line.startswith("killed at")]
    assert len(kills) >= 2 and any("checkpoint-" in line for line in kills)
    whole, killed = (hf_tsfm.load(tmp_path / each, device="cpu").model.state_dict() for each in ("whole", "killed"))
    torch.testing.assert_close(killed, whole, rtol=0, atol=0)


@pytest.fixture(scope="module")
def finished(recipes, tmp_path_factory):
    return hf_tsfm.train(recipes["unitime"], output_dir=tmp_path_factory.mktemp("finished"))


@pytest.fixture
def interrupted(finished, tmp_path):
    """A run that has saved its last checkpoint, and not its model."""
    shutil.copytree(finished, tmp_path / "run")
    (tmp_path / "run/config.json").unlink()
    return tmp_path / "run"


@pytest.mark.parametrize("half_written", [False, True])
def test_a_half_written_checkpoint_is_passed_over(cli, recipes, finished, interrupted, half_written):
    if half_written:
        (interrupted / "checkpoint-8/unfinished").touch()
        (interrupted / "checkpoint-8/model.safetensors").write_bytes(b"")
    assert cli("train", recipes["unitime"], "--output-dir", interrupted, "--resume").code == 0
    assert (interrupted / "model.safetensors").read_bytes() == (finished / "model.safetensors").read_bytes()


class Trap:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.mark.parametrize("file", ["model.safetensors", "optimizer.pt", "rng_state.pth", "trainer_state.json"])
@pytest.mark.parametrize("damage", ["cut", "pickle"])
def test_a_damaged_checkpoint_gets_one_line(cli, recipes, interrupted, file, damage):
    path = interrupted / "checkpoint-8" / file
    path.write_bytes(path.read_bytes()[:200]) if damage == "cut" else torch.save(Trap(interrupted / "ran"), path)
    outcome = cli("train", recipes["unitime"], "--output-dir", interrupted, "--resume")
    assert (outcome.code, outcome.err.count("\n")) == (2, 1) and f"{file} is missing or damaged" in outcome.err
    assert not (interrupted / "ran").exists()


@pytest.mark.parametrize("name", MODELS)
def test_a_loss_that_is_not_finite_stops_the_run_and_names_the_data(cli, recipes, name, tmp_path):
    outcome = cli("train", recipes[name], "--output-dir", tmp_path, "--learning-rate", 1e30)
    assert outcome.code == 2 and "The loss is not finite at step" in outcome.err
    assert any(each in outcome.err for each in ("north", "south", "synthetic cycles"))
    assert not (tmp_path / "config.json").exists()


@pytest.mark.parametrize("name", MODELS)
def test_a_folder_with_a_model_is_never_overwritten_unasked(cli, recipes, name, tmp_path):
    (tmp_path / "model.safetensors").write_text("mine")
    for words in ([], ["--resume"]):
        assert "--overwrite" in cli("train", recipes[name], "--output-dir", tmp_path, *words).err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.fixture(scope="module")
def exported(converted, tmp_path_factory):
    sources = {"unitime": "unitime-mini", "chattime": converted, "unist": "unist-mini"}
    return {name: hf_tsfm.export(source, tmp_path_factory.mktemp(name)) for name, source in sources.items()}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("damage", ["cut weights", "cut config", "no weights", "lost tensor", "wrong size", "pickle"])
def test_a_damaged_model_gets_one_line(cli, exported, wide_csv, city_npz, name, damage, tmp_path):
    folder = shutil.copytree(exported[name], tmp_path / "model")
    weights, tensors = folder / "model.safetensors", load_file(exported[name] / "model.safetensors")
    if damage.startswith("cut"):
        path = weights if damage == "cut weights" else folder / "config.json"
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    elif damage in ("lost tensor", "wrong size"):
        last = tensors.pop(max(tensors))
        save_file(tensors | ({max(load_file(weights)): last[:1]} if damage == "wrong size" else {}), weights)
    else:
        weights.unlink()
        if damage == "pickle":
            torch.save(Trap(tmp_path / "ran"), folder / "pytorch_model.bin")
    outcome = cli("forecast", city_npz if name == "unist" else wide_csv, "--model", folder)
    assert (outcome.code, outcome.err.count("\n")) == (2, 1) and str(folder) in outcome.err, outcome.err
    assert "above" not in outcome.err and not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["unitime", "unist"])
def test_converters_unpickle_nothing(cli, name, tmp_path):
    torch.save({"weight": Trap(tmp_path / "ran")}, tmp_path / "model.pkl")
    assert "plain tensors" in cli("convert", name, tmp_path / "model.pkl", tmp_path / "out").err
    assert not (tmp_path / "ran").exists()


def test_text_in_a_data_file_is_never_evaluated(cli, tmp_path):
    code = f"__import__('os').mkdir({str(tmp_path / 'ran')!r})"
    (tmp_path / "a.jsonl").write_text(json.dumps({"Hist": f"[{code}]", "Pred": "[1, 2]", "Text": code}))
    assert cli("dataset", "mix", tmp_path / "a.jsonl", "-o", tmp_path / "out").code == 2
    assert not (tmp_path / "ran").exists()


OFFLINE = """
import sys
from hf_tsfm.cli.app import main
file, folder = sys.argv[1:]
for words in [
    ["forecast", file, "--model", "chattime-small"],
    ["forecast", file, "--model", "owner/model"],
    ["train", "unitime-transfer", "--data", file, "--output-dir", folder],
    ["train", "chattime-finetune", "--data", file, "--output-dir", folder],
    ["train", "unist-finetune", "--data", "owner/grids", "--output-dir", folder],
]:
    try:
        main(words)
    except SystemExit as stop:
        print(stop.code)
"""


def test_a_download_without_a_network_gets_one_line(wide_csv, tmp_path):
    with socket.socket() as closed:  # A port of our own, on which nothing listens.
        closed.bind(("127.0.0.1", 0))
        env = {"HF_HOME": str(tmp_path / "home"), "HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}"}
        done = run("-c", "import time; time.sleep = lambda _: None" + OFFLINE, wide_csv, tmp_path / "out", env=env)
    lines = done.stderr.splitlines()
    assert done.stdout.split() == ["2"] * 5 and len(lines) == 5, done.stderr
    assert all(line.startswith("Error: ") and re.search("connect|reach", line) for line in lines), done.stderr
