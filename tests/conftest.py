import json
import os
import socket
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import HealthCheck, settings
from local_hub import LocalHub
from tiny_llama import save_llama, tiny_tokenizer

import hf_tsfm
from hf_tsfm.cli.app import main
from hf_tsfm.hub.loading import pipeline_of
from hf_tsfm.training.unitime_batches import word_tokenizer

ROOT = Path(__file__).parents[1]
TINY_BACKBONE = {"n_embd": 16, "n_head": 2, "n_layer": 2, "n_positions": 32, "bos_token_id": None, "eos_token_id": None}

settings.register_profile(
    "quick", max_examples=25, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


def seasonal(length, period=24, seed=0, noise=0.1):
    return 3 * np.sin(2 * np.pi * np.arange(length) / period) + np.random.default_rng(seed).normal(0, noise, length)


def tiny_model(**settings):
    torch.manual_seed(0)
    return hf_tsfm.UniTimeModel(
        hf_tsfm.UniTimeConfig(backbone_config={**TINY_BACKBONE, "vocab_size": 64}, **settings)
    ).eval()


def city(days=16, shape=(4, 6), slots=24, channels=2, seed=0):
    """Counts from a Monday on, with a daily cycle and quiet weekends; and the rates that they are drawn from."""
    rng, steps = np.random.default_rng(seed), np.arange(days * slots)
    rhythm = (1.1 - np.cos(2 * np.pi * steps / slots)) * np.where(steps // slots % 7 > 4, 0.4, 1)
    rates = rhythm[:, None, None, None] * rng.uniform(5, 60, (channels, *shape))
    return rng.poisson(rates).astype(float), rates


def tiny_unist(**settings):
    """Random in every weight, so that each input reaches the output."""
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "encoder_layers": 1, "decoder_layers": 2, "encoder_heads": 2, "decoder_heads": 2}
    model = hf_tsfm.UniSTModel(hf_tsfm.UniSTConfig(**sizes, spatial_memory=8, temporal_memory=8, **settings))
    for weight in model.parameters():
        weight.data += 0.1 * torch.randn_like(weight)
    return model.eval()


def run(*words, cwd=ROOT, env=None, check=True):
    """Python in a fresh process."""
    done = subprocess.run(
        [sys.executable, *map(str, words)], cwd=cwd, env={**os.environ, **(env or {})}, capture_output=True, text=True
    )
    assert not check or done.returncode == 0, done.stderr[-9000:]
    return done


def two_processes():
    """The arguments of Python that launch a script on two CPU processes."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    return ["-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes", 2, "--main_process_port", port]


def without_package(code):
    """`code` for a process in which importing hf_tsfm fails."""
    return "import sys; sys.modules['hf_tsfm'] = None\n" + code


@pytest.fixture(scope="session")
def pipe():
    return hf_tsfm.load("unitime-mini", device="cpu")


@pytest.fixture(scope="session")
def paper_pipe():
    """The paper's form with random weights: a point forecaster with two training domains."""
    domains = {
        "load": {"instruction": "power load."},
        "flu": {"instruction": "flu cases.", "context_length": 36, "patch_stride": 4},
    }
    return pipeline_of(
        tiny_model(prediction_length=48, domains=domains), word_tokenizer(["power load. flu cases."]), "cpu"
    )


@pytest.fixture(scope="session")
def grid_pipe():
    return hf_tsfm.load("unist-mini", device="cpu")


@pytest.fixture(scope="session")
def paper_grid_pipe():
    return pipeline_of(tiny_unist(prompts=["spatial", "closeness", "period"]), None, "cpu")


@pytest.fixture
def city_npz(tmp_path):
    np.savez(tmp_path / "city.npz", values=city()[0], start="2024-01-01", freq="h", channels=["in", "out"])
    return tmp_path / "city.npz"


@pytest.fixture(scope="session")
def assets():
    if not os.environ.get("HF_TSFM_ASSETS"):
        pytest.skip("HF_TSFM_ASSETS does not name a folder with the benchmarks and golden checkpoints")
    return Path(os.environ["HF_TSFM_ASSETS"]).resolve()


@pytest.fixture
def wide():
    times = pd.date_range("2024-01-13", periods=200, freq="h")
    return pd.DataFrame(
        {"date": times, "load": (1200 + 100 * seasonal(200)).round(2), "temp": seasonal(200, seed=1).round(2)}
    )


@pytest.fixture
def wide_csv(wide, tmp_path):
    wide.to_csv(tmp_path / "wide.csv", index=False)
    return tmp_path / "wide.csv"


@dataclass
class Outcome:
    code: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """The command, in this process."""

    def call(*words):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(word) for word in words])
        return Outcome(stop.value.code or 0, *capsys.readouterr())

    return call


@pytest.fixture
def hub(tmp_path):
    with LocalHub(tmp_path / "hf-home") as server:
        yield server


PROMPT_FILE = '''
raise SystemExit("this file must not be run")
GEN_SYS_PROMPT = "Be useful."
PRE_SYS_PROMPT = "Look {ahead}."
ANA_SYS_PROMPT = "Look closely."
PRE_INST_PROMPT = "Go on."
PRE_INST_PROMPT_TEXT = "Go on, knowing: {}"
ANA_INST_PROMPT_TEXT = "Say: {}"
TEMPLATE = """{}

### Instruction:
{}

### Input:
{}

### Response:
{}"""
'''


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    """A tiny checkpoint laid out as the ChatTime authors' are, and a prompt file of the same form as theirs."""
    folder, tokenizer = tmp_path_factory.mktemp("released"), tiny_tokenizer("llama2")
    tokenizer.add_tokens([f"###{center:.4f}###" for center in np.linspace(-0.9999, 0.9999, 10_000)] + ["###Nan###"])
    (folder / "prompt.py").write_text(PROMPT_FILE)
    return save_llama(folder, tokenizer, tied=False)


@pytest.fixture(scope="session")
def converted(released, tmp_path_factory):
    folder = tmp_path_factory.mktemp("converted")
    with pytest.raises(SystemExit, match=r"^0$"):
        main(["convert", "chattime", str(released), str(folder), "--prompts", str(released / "prompt.py")])
    return folder


@pytest.fixture(scope="session")
def tiny_chat(converted):
    return hf_tsfm.load(converted, device="cpu", prediction_length=16)


@pytest.fixture(scope="session")
def chat():
    return hf_tsfm.load("chattime-small", device="cpu")


@pytest.fixture(scope="session")
def recipes(tmp_path_factory):
    """A small recipe for each model, of eight steps a stage."""
    folder, slices = tmp_path_factory.mktemp("recipes"), {"slices": "synthetic:cycles:3", "windows": [[24, 8, 4]]}
    for name, shape in {"north": (4, 6), "south": (3, 3)}.items():
        hf_tsfm.write_grid(hf_tsfm.Grid(city(6, shape)[0], "2024-01-01", "h"), folder / f"{name}.npz")
        pd.DataFrame({"step": range(150), name: seasonal(150, shape[1])}).to_csv(folder / f"{name}.csv", index=False)
    questions = {"questions": {"questions": 7, "lengths": [32, 40]}}
    own = {
        "unitime": {
            "model_config": {"backbone_config": TINY_BACKBONE, "prediction_length": 16, "context_length": 32},
            "domains": {name: {"source": str(folder / f"{name}.csv")} for name in ("north", "south")},
        },
        "unist": {
            "model_config": {"hidden_size": 16, "encoder_layers": 1, "decoder_layers": 1, "temporal_memory": 8},
            "domains": {name: {"source": str(folder / f"{name}.npz")} for name in ("north", "south")},
            "stages": {"first": {}, "second": {"model_config": {"prompts": ["period"]}, "masks": ["temporal"]}},
        },
        "chattime": {
            "backbone": str(save_llama(folder / "llama", tiny_tokenizer("bytes"), tied=True)),
            **{"value_basis": 8, "label_spread": 20, "load_in_4bit": False, "validation": questions},
            "model_config": {"prediction_length": 72, "context_length": 16, "num_samples": 1},
            "stages": {
                "first": {"objective": "pretrain", "examples": {"cycles": {**slices, "count": 80}}},
                "second": {"examples": {"cycles": {**slices, "count": 73}, **questions}},
            },
        },
    }
    shared = {"max_steps": 8, "per_device_train_batch_size": 4, "per_device_eval_batch_size": 3, "learning_rate": 0.01}
    shared |= {"eval_strategy": "steps", "eval_steps": 4, "save_steps": 2, "save_total_limit": 2}
    for name, each in own.items():  # JSON is YAML too.
        content = {"architecture": name, "bf16": False, "disable_tqdm": True, **shared, **each}
        (folder / f"{name}.yaml").write_text(json.dumps(content))
    return {name: folder / f"{name}.yaml" for name in own}
