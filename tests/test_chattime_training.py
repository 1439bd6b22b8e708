"""Both stages of ChatTime's training, on tiny Llamas."""

import json
import shutil
import sys

import numpy as np
import pytest
import torch
import yaml
from conftest import ROOT, run, seasonal, two_processes
from safetensors.torch import load_file
from tiny_llama import save_llama, tiny_tokenizer
from torch.nn import functional

import hf_tsfm
from hf_tsfm.data.examples import example_dataset, join_examples
from hf_tsfm.data.questions import question_examples
from hf_tsfm.models.binning_chattime import BINS
from hf_tsfm.training import chattime_run, packed_attention
from hf_tsfm.training.chattime_tokens import encode_examples
from hf_tsfm.training.recipe import build_stages, read_recipe

SLICES = {"slices": "synthetic:cycles:3", "count": 16, "windows": [[24, 8, 4]]}
MIX = {
    "slices": SLICES,
    "questions": {"questions": 8, "lengths": [32]},
    "chat": {"source": "synthetic:chat", "count": 4},
}
FORECAST = {"task": "forecast", "history": [1, np.nan, 2], "future": [1.5, np.nan, 2, 1]}


@pytest.fixture(scope="module")
def llamas(tmp_path_factory):
    """By whether the head is tied."""
    styles = {False: "llama2", True: "bytes"}
    return {tied: save_llama(tmp_path_factory.mktemp("llama"), tiny_tokenizer(styles[tied]), tied) for tied in styles}


@pytest.fixture
def recipe(llamas, tmp_path):
    """The paper's recipe, on little data."""
    stages = {"pretrain": {"objective": "pretrain", "examples": {"slices": SLICES}}, "instruct": {"examples": MIX}}
    settings = {"extends": "chattime-paper", "backbone": str(llamas[False]), "stages": stages, "max_steps": 4}
    settings |= {"gradient_accumulation_steps": 1, "per_device_train_batch_size": 4, "learning_rate": 0.01}
    settings |= {"bf16": False, "save_steps": 2, "logging_steps": 1, "disable_tqdm": True, "warmup_steps": 0}
    (tmp_path / "recipe.yaml").write_text(yaml.safe_dump(settings, sort_keys=False))
    return tmp_path / "recipe.yaml"


def arguments(tmp_path, **settings):
    usual = {"objective": "pretrain", "max_steps": 3, "learning_rate": 0.01, "bf16": False, "save_strategy": "no"}
    return hf_tsfm.ChatTimeTrainingConfig(str(tmp_path), disable_tqdm=True, **usual | settings)


def adapter(folder):
    return load_file(folder / "adapter.safetensors")


def test_both_stages_train_in_four_bits_and_resume_exactly(cli, recipe, llamas, tmp_path):
    out = tmp_path / "out"
    assert cli("train", recipe, "--output-dir", out).code == 0
    first, second = adapter(out / "pretrain"), adapter(out / "instruct")
    assert json.loads((out / "instruct/adapter.json").read_text())["four_bit"]
    assert all(torch.equal(first[name], second[name]) == name.startswith("value_rows") for name in first)
    early = adapter(out / "pretrain/checkpoint-2")
    assert not any(torch.equal(first[name], early[name]) for name in first) and len(first) == 2 * 14 + 2

    pipe, base = hf_tsfm.load(out, device="cpu"), load_file(llamas[False] / "model.safetensors")
    assert torch.equal(pipe.model.lm_head.weight[: pipe.tokenizer.first_value_id], base["lm_head.weight"])
    assert pipe(seasonal(30), prediction_length=3)[1].shape == (1, 3)
    card = (out / "README.md").read_text()
    assert "license: llama2" in card and "4-bit base" in card and str(tmp_path) not in card

    assert "--overwrite" in cli("train", recipe, "--output-dir", out).err
    shutil.rmtree(out / "instruct/checkpoint-4")
    assert cli("train", recipe, "--output-dir", out, "--resume").code == 0
    assert all(torch.equal(second[name], weight) for name, weight in adapter(out / "instruct").items())


@pytest.mark.parametrize(("tied", "four_bit", "basis"), [(False, True, 0), (True, True, 16), (True, False, 16)])
def test_merging_and_export_reproduce_the_trained_logits(llamas, tmp_path, tied, four_bit, basis):
    examples = example_dataset([FORECAST] * 8)
    settings = {"load_in_4bit": four_bit, "value_basis": basis, "eval_strategy": "steps", "eval_steps": 1}
    trainer = hf_tsfm.ChatTimeTrainer(arguments(tmp_path, backbone=str(llamas[tied]), **settings), examples, examples)
    before = trainer.evaluate()["eval_loss"]
    trainer.train()
    assert trainer.evaluate()["eval_loss"] < before - 0.5
    ids = torch.tensor([trainer.train_dataset[0]["input_ids"]])
    trainer.save_model()
    trainer.save_adapter(tmp_path / "adapter", trainer.card_facts(trainer.final_model()))
    for folder in (tmp_path, tmp_path / "adapter"):
        model = hf_tsfm.load(folder, device="cpu").model
        torch.testing.assert_close(model(ids).logits, trainer.model(ids).logits, atol=1e-4, rtol=1e-4)
        assert (model.lm_head.weight is model.model.embed_tokens.weight) == tied and model.config.use_cache


def test_labels_cover_the_response_or_every_value(tiny_chat, tmp_path):
    config, tokenizer = tiny_chat.model.config, tiny_chat.tokenizer
    question = {"task": "question", "history": [1, 2], "text": "Trend?", "choices": ["up", "down"], "answer": "down"}
    examples = example_dataset([FORECAST, question, {"task": "text", "text": "Hi", "answer": "Hello"}])

    def learned(objective):
        rows = encode_examples(examples, config, tokenizer, arguments(tmp_path, objective=objective), True)
        assert all(label in (-100, token) for row in rows for token, label in zip(*row.values(), strict=True))
        return {"".join(tokenizer.convert_ids_to_tokens([each for each in row if each >= 0])) for row in rows["labels"]}

    future = "###-0.0001######0.4999######-0.5001###"
    assert learned("instruct") == {future, "(b)</s>", "Hello</s>"}
    assert learned("pretrain") == {"###0.4999###" + future, "###0.4999###(b)</s>", "Hello</s>"}
    with pytest.raises(ValueError, match="`max_length`"):
        encode_examples(examples, config, tokenizer, arguments(tmp_path, max_length=20), True)


def test_the_loss_is_cross_entropy_and_packed_examples_stay_apart(llamas, tmp_path):
    prompts = read_recipe("chattime-small")["model_config"]["prompts"]
    settings = {"load_in_4bit": False, "packing": True, "value_basis": 16, "model_config": {"prompts": prompts}}
    examples = join_examples([example_dataset([FORECAST]), question_examples(4, lengths=[32])])
    args = arguments(tmp_path, backbone=str(llamas[True]), **settings)
    trainer = hf_tsfm.ChatTimeTrainer(args, examples)
    (row,), first = trainer.train_dataset, trainer.processing_class.first_value_id
    assert len(row["seq_lengths"]) == len(set(examples["id"]))

    on_values, on_text, on_kind = [], [], []
    for ids, labels in zip(
        *(torch.tensor(row[name]).split(row["seq_lengths"]) for name in ("input_ids", "labels")), strict=True
    ):
        logits, labels = trainer.model(ids[None]).logits[0, :-1, : first + BINS], labels[1:]
        values, text = labels >= first, (labels >= 0) & (labels < first)
        on_values.append(functional.cross_entropy(logits[values, first:], labels[values] - first, reduction="none"))
        on_text.append(functional.cross_entropy(logits[text], labels[text], reduction="none"))
        on_kind.append(-logits[values].softmax(-1)[:, first:].sum(-1).log())
    each = torch.cat(on_values + on_text)
    expected = (each.sum() + torch.cat(on_kind)[::16].sum()) / len(each)
    for attention in ("sdpa", packed_attention.NAME):
        trainer.network.config._attn_implementation = attention
        torch.testing.assert_close(trainer.compute_loss(trainer.model, trainer.data_collator([row])), expected)


def test_the_ablations_are_switches(recipe, tmp_path):
    def examples(stage, **switches):
        stages = build_stages(recipe, {"output_dir": tmp_path, **switches})
        parts = chattime_run._parts(stages[stage], stages["instruct"], None)
        return join_examples(list(chattime_run._load(parts, "train", stages[stage]).values()))

    assert set(examples("pretrain")["task"]) == {"forecast"}
    assert set(examples("pretrain", autoregressive=False)["task"]) == {"forecast", "question", "text"}
    assert set(examples("instruct", text_task=False)["task"]) == {"forecast", "question"}
    assert set(examples("pretrain", cluster=False)["id"]) != set(examples("pretrain")["id"])


def test_two_processes_train_through_accelerate(recipe, tmp_path):
    words = [ROOT / "scripts/train.py", recipe, "--output-dir", tmp_path / "out", "--max-steps", 2, "--use-cpu", "true"]
    run(*two_processes(), *words, env={"OMP_NUM_THREADS": "1"})
    assert (tmp_path / "out/README.md").read_text().count("2 steps on 2 x CPU") == 2


def test_a_converted_model_is_fine_tuned_on_a_users_file(cli, converted, wide_csv, tmp_path):
    words = ["--model", converted, "--data", wide_csv, "--max-steps", 6, "--learning-rate", 0.01, "--bf16", "false"]
    outcome = cli("train", "chattime-finetune", *words, "--cluster", "false", "--output-dir", tmp_path / "out")
    assert outcome.code == 0 and "before" in outcome.err and "are kept" not in outcome.err
    assert hf_tsfm.load(tmp_path / "out", device="cpu").tokenizer.spaced_values
    assert not json.loads((tmp_path / "out/adapter/adapter.json").read_text())["four_bit"]


def test_the_wrong_kind_of_model_gets_one_line(cli, converted, wide_csv, tmp_path):
    words = ["--data", wide_csv, "--output-dir", tmp_path / "out", "--model"]
    assert "Use chattime-finetune" in cli("train", "finetune", *words, converted).err
    assert "trains ChatTime" in cli("train", "chattime-finetune", "--cluster", "false", *words, "unitime-mini").err


def test_the_probe_is_told_each_series_features_and_is_left_out_of_the_model(llamas, tmp_path):
    prompts = read_recipe("chattime-small")["model_config"]["prompts"]
    settings = {"load_in_4bit": False, "feature_weight": 5, "model_config": {"prompts": prompts, "question_length": 16}}
    shared = {"task": "question", "id": "a", "history": np.arange(32.0), "text": "Well?", "answer": "Yes."}
    examples = example_dataset([{**shared, "label": "trend: down"}, {**shared, "label": "outlier: spike"}])
    trainer = hf_tsfm.ChatTimeTrainer(arguments(tmp_path, backbone=str(llamas[True]), **settings), examples)
    trainer.train()
    (row,), probe = trainer.train_dataset, trainer.network.probe
    assert sum(token >= trainer.processing_class.first_value_id for token in row["input_ids"]) == 16
    state = trainer.model(torch.tensor([row["input_ids"]]), output_hidden_states=True).hidden_states[1][0]
    logits = (state[probe.positions(torch.tensor(row["labels"]))] @ probe.weight.T).mean(0).view(3, 4)
    assert logits.argmax(0).tolist() == [2, 0, 0, 1] and not hasattr(trainer.final_model(), "probe")


def test_stages_run_one_by_one_and_a_new_start_leaves_nothing_of_the_old(cli, recipe, tmp_path, monkeypatch):
    out = tmp_path / "out"

    def train(*words):
        return cli("train", recipe, "--output-dir", out, "--load-in-4bit", "false", "--max-steps", 2, *words)

    assert "has not finished" in train("--stage", "instruct").err
    assert train("--stage", "pretrain").code == train("--stage", "instruct").code == 0
    old = adapter(out / "instruct")
    assert "another rank" in train("--stage", "pretrain", "--resume", "--overwrite", "--lora-rank", 2).err
    assert "Choose another --output-dir" in train("--model", out, "--overwrite").err
    with monkeypatch.context() as patch:
        patch.setattr(hf_tsfm.ChatTimeTrainer, "training_step", lambda *_: sys.exit(9))
        assert train("--overwrite", "--learning-rate", 0.001).code == 9
    assert "already holds" in train("--learning-rate", 0.001).err
    assert train("--resume", "--learning-rate", 0.001).code == 0
    new = adapter(out / "instruct")
    assert not any(torch.equal(old[name], new[name]) for name in old)
    assert train("--resume-from-checkpoint", out / "instruct/checkpoint-2").code == 0
    assert all(torch.equal(new[name], weight) for name, weight in adapter(out / "instruct").items())


def test_a_trained_model_uploads_whole_and_private_and_loads_back(hub, recipe, tmp_path):
    code = f"""import hf_tsfm
from transformers import pipeline
hf_tsfm.train({str(recipe)!r}, output_dir="out", max_steps=1, push_to_hub=True, hub_model_id="me/chat")
remote = pipeline("time-series-forecasting", model="me/chat", trust_remote_code=True)
print([pipe([3, 1, 4], prediction_length=2)[1].tolist() for pipe in (remote, hf_tsfm.load("me/chat"))])"""
    loaded = json.loads(run("-c", code, cwd=tmp_path, env=hub.env).stdout.splitlines()[-1])
    expected = hf_tsfm.load(tmp_path / "out", device="cpu")([3, 1, 4], prediction_length=2)[1]
    np.testing.assert_allclose(loaded, [expected] * 2, atol=0.01)
    assert hub.private == {"me/chat": True}
    assert not [name for name in hub.files["me/chat"] if "adapter" in name or name.endswith((".bin", ".pt"))]
