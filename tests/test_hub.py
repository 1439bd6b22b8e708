"""Exported folders and Hub repositories. Uploads run in fresh processes, against a loopback server."""

import json
import re
import shlex

import numpy as np
import pytest
import torch
from conftest import run, seasonal, without_package
from huggingface_hub import ModelCard
from numpy.testing import assert_allclose

import hf_tsfm
from hf_tsfm.hub.facts import facts_of

REMOTE_USE = """
import json, pandas as pd, torch
from transformers import AutoModel, AutoModelForTimeSeriesPrediction, pipeline
source, frame = sys.argv[1], pd.read_csv(sys.argv[2])
past = torch.tensor(frame[["load", "temp"]].to_numpy()[None, -96:], dtype=torch.float32)
classes = AutoModel, AutoModelForTimeSeriesPrediction
models = [auto.from_pretrained(source, trust_remote_code=True) for auto in classes]
pipe = pipeline("time-series-forecasting", model=source, trust_remote_code=True, device="cpu")
assert all(type(each).__module__.startswith("transformers_modules") for each in [*models, pipe])
points = [model(past, prediction_length=4).mean_predictions.tolist() for model in models]
result = pipe(frame, prediction_length=4)[["0.1", "0.5", "0.9"]]
print(json.dumps({"points": points, "frame": result.to_numpy().tolist()}))
"""


def snippet(card):
    return without_package(re.search(r"```python\n(.*?)```", card, re.DOTALL)[1])


@pytest.mark.parametrize("name", ["pipe", "paper_pipe"])
def test_an_export_gives_the_same_outputs_without_the_package(request, name, wide, wide_csv, tmp_path):
    pipe = request.getfixturevalue(name)
    folder = hf_tsfm.export(pipe, tmp_path / "out")
    env = {"HF_HOME": str(tmp_path / "home"), "HF_HUB_OFFLINE": "1"}
    remote = json.loads(run("-c", without_package(REMOTE_USE), folder, wide_csv, cwd=tmp_path, env=env).stdout)
    past = torch.tensor(wide[["load", "temp"]].to_numpy()[None, -96:], dtype=torch.float32)
    assert_allclose(
        remote["points"], [pipe.model(past, prediction_length=4).mean_predictions.tolist()] * 2, rtol=1e-4, atol=1e-4
    )
    assert_allclose(remote["frame"], pipe(wide, prediction_length=4)[["0.1", "0.5", "0.9"]], rtol=1e-4, atol=1e-4)


def test_load_runs_no_code_from_the_folder(pipe, tmp_path):
    folder = hf_tsfm.export(pipe, tmp_path / "out")
    for path in folder.glob("*.py"):
        path.write_text("raise SystemExit('ran')")
    assert_allclose(hf_tsfm.load(folder, device="cpu")(seasonal(50))[0], pipe(seasonal(50))[0])
    (folder / "config.json").write_text((folder / "config.json").read_text().replace('"unitime"', '"other"'))
    with pytest.raises(ValueError, match="trust_remote_code"):
        hf_tsfm.load(folder)


def test_export_replaces_nothing_unasked(cli, tmp_path):
    (tmp_path / "README.md").write_text("mine")
    assert "--overwrite" in cli("export", "unitime-mini", tmp_path).err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    assert cli("export", "unitime-mini", tmp_path, "--overwrite").code == 0
    assert (tmp_path / "model.safetensors").stat().st_size < 8_000_000


def test_the_card_has_metadata_results_and_credit(tmp_path):
    card = ModelCard.load(hf_tsfm.export("unitime-mini", tmp_path) / "README.md")
    assert (card.data.pipeline_tag, card.data.license) == ("time-series-forecasting", "apache-2.0")
    score, _ = [result.metric_value for result in card.data.eval_results if result.dataset_name == "short-history"]
    assert f"| short-history | MAE | {score} |" in card.text
    assert "US EIA" in card.text and "YOUR-ACCOUNT/unitime-mini" in card.text


def test_changed_weights_lose_their_scores():
    model = hf_tsfm.load("unitime-mini", device="cpu").model
    assert facts_of(model).results
    model.pad_token.data += 1
    assert not facts_of(model).results and facts_of(model).data


def test_users_text_stays_text_on_a_card(paper_pipe, tmp_path, monkeypatch):
    monkeypatch.setattr(paper_pipe.model.config, "domains", {"a|b": {"instruction": "<b>{{ 7*7 }}\n# x"}})
    assert (
        r"| Instruction for a\|b | \<b\>{{ 7\*7 }} \# x |"
        in (hf_tsfm.export(paper_pipe, tmp_path) / "README.md").read_text()
    )


def test_every_way_to_push_uploads_the_same_private_repository_that_loads_back(hub, pipe, wide_csv, tmp_path):
    code = f"""
import hf_tsfm
from hf_tsfm.cli.app import main
pipe = hf_tsfm.load("unitime-mini")
pipe.push_to_hub("me/pipe")
pipe.model.push_to_hub("model")
pipe.model.save_pretrained("saved", push_to_hub=True, repo_id="me/saved")
hf_tsfm.train("finetune", data={str(wide_csv)!r}, output_dir="tuned", max_steps=2, push_to_hub=True, bf16=False)
other = hf_tsfm.load("unitime-mini")
args = hf_tsfm.UniTimeTrainingConfig("lora", max_steps=1, lora_rank=2, push_to_hub=True)
trainer = hf_tsfm.UniTimeTrainer(other.model, args, hf_tsfm.load_series("synthetic:trend:2"), other.tokenizer)
trainer.train()
trainer.model.push_to_hub("me/adapted")
hf_tsfm.load("me/adapted")
print(hf_tsfm.load("me/pipe")([1, 3, 2, 4])[1].tolist())
main(["publish", "unitime-mini", "me/command", "--public"])
"""
    printed = run("-c", code, cwd=tmp_path, env=hub.env).stdout.splitlines()
    assert_allclose(json.loads(printed[-2]), pipe([1, 3, 2, 4])[1], rtol=1e-4)
    private = ["me/pipe", "me/model", "me/saved", "me/tuned", "me/lora", "me/adapted"]
    assert hub.private == {**dict.fromkeys(private, True), "me/command": False}
    assert b"# tuned" in hub.files["me/tuned"]["README.md"] and b'"me/tuned"' in hub.files["me/tuned"]["README.md"]
    expected = {path.name for path in hf_tsfm.export(pipe, tmp_path / "export").iterdir()}
    assert all(set(files) == expected for files in hub.files.values())
    assert {name.rsplit(".")[-1] for name in expected} == {"py", "json", "md", "png", "safetensors"}
    assert (
        hub.files["me/pipe"]["model.safetensors"]
        == hub.files["me/model"]["model.safetensors"]
        == hub.files["me/command"]["model.safetensors"]
    )
    assert (
        "2025-01-15 23:00:00"
        in run("-c", snippet(hub.files["me/model"]["README.md"].decode()), cwd=tmp_path, env=hub.env).stdout
    )


def test_failed_uploads_are_one_line_and_keep_the_local_result(hub, wide_csv, tmp_path):
    hub.refused.add("me/tuned")
    hub.files["me/open"], hub.private["me/open"] = {}, False
    code = f"""
import contextlib, os
from hf_tsfm.cli.app import main
def attempt(token, *words):
    os.environ["HF_TOKEN"] = token
    try:
        main(words)
    except SystemExit as stop:
        assert stop.code == 2
attempt("", "publish", "unitime-mini", "me/a")
attempt("wrong", "publish", "unitime-mini", "me/a")
attempt("hf_local", "publish", "unitime-mini", "me/open")
attempt("hf_local", "train", "finetune", "--data", {str(wide_csv)!r}, "--output-dir", "tuned",
        "--max-steps", "2", "--push-to-hub")
"""
    errors = re.findall(r"^Error: .*", run("-c", code, cwd=tmp_path, env=hub.env).stderr, re.MULTILINE)
    for error, cause in zip(
        errors, ["no Hugging Face token", "Invalid credentials", "pass --public", "quota exceeded"], strict=True
    ):
        assert cause in error
    assert not any(hub.files.values())
    assert np.isfinite(hf_tsfm.load(tmp_path / "tuned")([1, 2, 3])[1]).all()


def test_a_dataset_builds_publishes_and_loads_with_plain_datasets(hub, cli, wide, wide_csv, tmp_path):
    assert (
        cli(
            "dataset", "build", wide_csv, "--output", tmp_path / "built", "--license", "cc0-1.0", "--credit", "The grid"
        ).code
        == 0
    )
    with (tmp_path / "built" / "README.md").open("a") as page:
        page.write("Ask us first.")
    (tmp_path / "built" / "secret.txt").write_text("not for upload")
    code = """
import datasets, hf_tsfm
from hf_tsfm.cli.app import main
print(datasets.load_dataset("built", split="train")[0]["target"])
try:
    main(["dataset", "publish", "built", "me/data"])
except SystemExit as stop:
    assert not stop.code
print(hf_tsfm.load_series("me/data")[0]["target"])
"""
    printed = run("-c", code, cwd=tmp_path, env=hub.env).stdout.splitlines()
    assert json.loads(printed[0]) == json.loads(printed[-1]) == wide["load"].tolist()
    assert hub.private["me/data"] and set(hub.files["me/data"]) == {
        "README.md",
        "card.json",
        "series.png",
        "data/train.parquet",
    }
    card = hub.files["me/data"]["README.md"].decode()
    assert card.endswith("Ask us first.") and "license: cc0-1.0" in card and "| wide.csv | The grid |" in card
    assert run("-c", snippet(card), cwd=tmp_path, env=hub.env).stdout.strip() == f"load {wide['load'][:5].tolist()}"


def test_a_card_has_each_set_and_the_command_of_a_run_in_bfloat16(assets, cli, tmp_path):
    words = ["zero-shot", "--stride", "24", "--text", "<b>", "--dtype", "bfloat16", "--set", "Illness"]
    assert cli("benchmark", *words, "-o", tmp_path / "a.json").code == 0
    card = (hf_tsfm.export("unitime-mini", tmp_path / "out", results=[tmp_path / "a.json"]) / "README.md").read_text()
    score = json.loads((tmp_path / "a.json").read_text())[0]["summary"]["relative MASE"]
    assert f"\n    hf-tsfm benchmark {shlex.join(words)} --model YOUR-ACCOUNT/unitime-mini\n" in card
    assert f"| Illness | {score:.4g} |\n" in card and "&lt;b&gt;&#x27;, Illness), in bfloat16" in card
