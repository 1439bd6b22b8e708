"""ChatTime's decoding, pipeline, converter and remote code, on a tiny Llama with random weights."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from conftest import run, seasonal, without_package
from numpy.testing import assert_allclose
from plain_chattime import plain_forecast
from safetensors.torch import load_file, save_file
from tiny_llama import save_llama, tiny_tokenizer
from transformers import LlamaForCausalLM, TokenizersBackend

import hf_tsfm
from hf_tsfm.models import pipeline_chattime
from hf_tsfm.models.binning_chattime import BINS, ValueScale, thinned

CHOICES = ["upward", "downward", "none"]
QUICK = {"prediction_length": 5, "num_samples": 4}


def prompt_of(pipe, values, task="forecast", text=""):
    return pipe.prompts.with_series(task, text, ValueScale.of(values).to_bins(values), 0)


@pytest.fixture
def told(tiny_chat, monkeypatch):
    """The texts that reach the model."""
    texts, forward = [], tiny_chat._forward

    def spy(values, *, histories, **options):
        texts.extend(histories.texts)
        return forward(values, histories=histories, **options)

    monkeypatch.setattr(tiny_chat, "_forward", spy)
    return texts


def test_a_converted_model_keeps_the_authors_prompt_spacing_and_logits(released, tiny_chat):
    words = "###-0.5001### ###Nan### ###0.4999###"
    text = f"Look {{ahead}}.\n\n### Instruction:\nGo on, knowing: rain\n\n### Input:\n{words}\n\n### Response:\n"
    ids = TokenizersBackend.from_pretrained(released)(text)["input_ids"]
    assert prompt_of(tiny_chat, [1, np.nan, 2], "context", "rain") == ids
    assert len(tiny_chat.tokenizer.values_to_ids([1, 2, 3, 4])) == 7
    assert tiny_chat.prompts.with_choices("Which?", ["x", "y"]) == ("Which?\n(a) x\n(b) y", ["(a)", "(b)"])
    inputs = torch.tensor([ids])
    assert torch.equal(tiny_chat.model(inputs).logits, LlamaForCausalLM.from_pretrained(released)(inputs).logits)


def test_the_converter_refuses_what_is_not_theirs(cli, released, tmp_path):
    prompts = ["--prompts", released / "prompt.py"]
    plain = save_llama(tmp_path / "plain", tiny_tokenizer("llama2"), tied=True)
    assert "not a ChatTime checkpoint" in cli("convert", "chattime", plain, tmp_path / "out", *prompts).err
    (tmp_path / "other.py").write_text("TEMPLATE = '{}'")
    outcome = cli("convert", "chattime", released, tmp_path / "out", "--prompts", tmp_path / "other.py")
    assert outcome.code == 2 and "GEN_SYS_PROMPT" in outcome.err
    weights = load_file(shutil.copytree(released, tmp_path / "cut") / "model.safetensors")
    save_file(
        {name: each for name, each in weights.items() if name != "model.norm.weight"},
        tmp_path / "cut/model.safetensors",
    )
    assert "lacks the tensor model.norm" in cli("convert", "chattime", tmp_path / "cut", tmp_path / "out", *prompts).err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("spaced", [False, True])
def test_sampled_paths_follow_llamas_own_forward(tiny_chat, spaced):
    model, first = tiny_chat.model, tiny_chat.tokenizer.first_value_id
    separator = tiny_chat.tokenizer.separator_ids * spaced
    prompts = [prompt_of(tiny_chat, seasonal(length)) for length in (20, 7)]
    uniforms = torch.rand(2, 3, 6, generator=torch.Generator().manual_seed(0))
    paths, medians = model.sample_bins(prompts, uniforms, torch.tensor([0.5]), first, separator)
    for row, path in np.ndindex(2, 3):
        ids = list(prompts[row])
        for step, drawn in enumerate(paths[row, path].tolist()):
            shares = model(torch.tensor([ids])).logits[0, -1, first : first + BINS].softmax(-1).cumsum(-1)
            assert abs(drawn - (shares < uniforms[row, path, step]).sum()) <= 1
            assert abs(medians[row, path, step, 0] - (shares < 0.5).sum()) <= 1
            ids += [first + drawn, *separator]


def test_choices_and_free_text_follow_llamas_own_forward(tiny_chat):
    model, tokenizer, values = tiny_chat.model, tiny_chat.tokenizer, seasonal(30)
    prompt = prompt_of(tiny_chat, values, "question", "Trend?\n(a) upward\n(b) downward\n(c) none")
    scores = []
    for letter in "abc":
        answer = tokenizer.text_ids(f"({letter})", start=False)
        logits = model(torch.tensor([prompt + answer])).logits[0, len(prompt) - 1 : -1, : tokenizer.first_value_id]
        scores.append(logits.log_softmax(-1)[range(len(answer)), answer].sum().item())
    answer = tiny_chat.ask(values, "Trend?", choices=CHOICES)
    assert_allclose([answer.probabilities[each] for each in CHOICES], torch.tensor(scores).softmax(0), atol=1e-5)
    assert answer.text == CHOICES[np.argmax(scores)]

    prompt = torch.tensor([prompt_of(tiny_chat, values, "question", "Why?")])
    banned = list(range(tokenizer.first_value_id, len(tokenizer)))
    ids = model.generate(prompt, max_new_tokens=6, do_sample=False, suppress_tokens=banned)[0, prompt.shape[1] :]
    free = tiny_chat.ask(values, "Why?", max_new_tokens=6)
    assert (free.text, free.probabilities) == (tokenizer.decode(ids, skip_special_tokens=True).strip(), None)


def test_interval_growth_widens_later_steps_around_the_same_median(tiny_chat, converted):
    grown = hf_tsfm.load(converted, device="cpu", prediction_length=16, interval_growth=0.5)
    (plain, point), (wide, same) = (each(100 + seasonal(30), **QUICK) for each in (tiny_chat, grown))
    assert (point == same).all()
    assert_allclose((wide - point[..., None])[0], (plain - point[..., None])[0] * np.sqrt([[1], [2], [3], [4], [5]]))
    with pytest.raises(ValueError, match="interval_growth"):
        hf_tsfm.ChatTimeConfig(interval_growth=-1)


def test_the_first_steps_quantiles_are_those_of_the_models_distribution(tiny_chat):
    values, first = seasonal(30), tiny_chat.tokenizer.first_value_id
    logits = tiny_chat.model(torch.tensor([prompt_of(tiny_chat, values)])).logits[0, -1, first : first + BINS]
    bins = np.searchsorted(logits.softmax(-1).cumsum(-1).detach().numpy(), [0.1, 0.5, 0.9])
    quantiles, _ = tiny_chat.predict_quantiles(values, prediction_length=1)
    assert_allclose(quantiles[0, 0], ValueScale.of(values).to_values(bins), atol=0.01 * np.ptp(values))


def test_each_series_is_forecast_as_it_would_be_alone(tiny_chat, monkeypatch):
    series = [seasonal(40), [5.0], np.r_[seasonal(9), np.nan, np.nan], np.r_[np.nan, 1, np.nan, 3], seasonal(700)]
    together, _ = tiny_chat.predict_quantiles(series, text=["rain", None, "", "sun", None], **QUICK)
    alone = [
        tiny_chat.predict_quantiles([each], text=text, **QUICK)[0][0]
        for each, text in zip(series, ["rain", None, None, "sun", None], strict=True)
    ]
    assert_allclose(together, alone, atol=0.01)
    assert (together[1] == 5).all() and (np.diff(together) >= 0).all()
    monkeypatch.setitem(pipeline_chattime._CACHE_BYTES, "cpu", 1)
    assert_allclose(tiny_chat.predict_quantiles(series[0], text="rain", **QUICK)[0][0], together[0], atol=0.01)


def test_forecasts_follow_scale_seed_and_text(tiny_chat):
    values, options = seasonal(30), {"prediction_length": 20, "num_samples": 4, "allow_negative": True}
    usual = tiny_chat(values, **options)[0]
    assert usual.shape == (1, 20, 3) and usual.dtype == np.float64
    assert_allclose((tiny_chat(100 * values + 1e6, **options)[0] - 1e6) / 100, usual, atol=1e-3)
    assert_allclose(tiny_chat(values, **options | {"prediction_length": 7})[0], usual[:, :7])
    assert not np.allclose(tiny_chat(values, seed=1, **options)[0], usual)
    assert not np.allclose(tiny_chat(values, text="rain", **options)[0], usual)
    assert tiny_chat.embed([values, values[:9]]).shape == (2, 64)
    assert np.isfinite(plain_forecast(tiny_chat, values, 3, 2)).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda pipe: pipe([1, 2], text="word " * 3000), r"tokens over the 2,048.*Shorten the text"),
        (lambda pipe: pipe([1, 2], text="x" * 10**7), "10,000,0.. characters"),
        (lambda pipe: pipe([1, 2], prediction_length=5000), "limit is 4,096"),
        (lambda pipe: pipe([[1], [2] + [np.nan] * 5000]), "Series 1 ends with 5,000"),
        (lambda pipe: pipe([1, 2], text="caf\udce9"), "not UTF-8"),
        (lambda pipe: hf_tsfm.load(pipe.model.name_or_path, question_length=0), "`question_length` is 0"),
        (lambda pipe: pipe([1, 2], num_samples=0), "`num_samples` is 0"),
        (lambda pipe: pipe([1, 2], seed=-1), "`seed` is -1"),
        (lambda pipe: pipe.ask([1, 2], "word " * 3000), "tokens over"),
        (lambda pipe: pipe.ask([1, 2], " "), "must be some text"),
        (lambda pipe: pipe.ask([1, 2], "Which?", choices="up"), "two or more"),
        (lambda pipe: pipe.ask([1, 2], "Which?", choices=["up", "up "]), "repeat"),
        (lambda pipe: pipe.ask([1, 2], "Which?", choices=map(str, range(27))), "limit is 26"),
        (lambda pipe: pipe.ask([[1, 2], [3, 4]], "Which?"), "one series"),
        (lambda pipe: pipe.ask([np.nan], "Which?"), "no observed value"),
    ],
)
def test_bad_input_gets_a_clear_error(tiny_chat, call, message):
    with pytest.raises(ValueError, match=message):
        call(tiny_chat)


def test_thinning_a_long_series_keeps_its_spike_and_its_spread():
    values = np.random.default_rng(0).normal(size=20_000)
    values[12_345] = 30
    kept = thinned(values, 512)
    assert len(kept) == 512 and kept.max() == 30 and 0.9 < kept[kept < 30].std() < 1.1


@pytest.fixture
def noted():
    days = pd.date_range("2024-01-01", periods=12)
    parts = [
        pd.DataFrame(
            {"shop": shop, "day": days, "sales": seasonal(12, seed=seed), "note": [f"{shop}{n}" for n in range(12)]}
        )
        for seed, shop in enumerate("ab")
    ]
    return pd.concat(parts, ignore_index=True)


def test_a_text_column_gives_each_series_its_latest_entry(tiny_chat, told, noted):
    noted.loc[[10, 11], "note"] = [None, " "]
    noted.loc[[22, 23], "sales"] = np.nan
    result = tiny_chat.predict_df(noted.iloc[::-1], text_column="Note", text="Shops.", **QUICK)
    assert sorted(told) == ["Shops. a9", "Shops. b10 b11"]
    assert result.groupby("shop")["day"].min().dt.day.to_dict() == {"a": 13, "b": 11}


def test_a_backtest_reads_no_text_from_after_an_origin(tiny_chat, told, noted):
    hf_tsfm.backtest(noted, tiny_chat, prediction_length=2, windows=2, text_column="note", num_samples=2)
    assert sorted(told) == ["a7", "a9", "b7", "b9"]


def test_the_commands_forecast_and_answer(cli, converted, tiny_chat, noted, tmp_path):
    noted.to_csv(file := tmp_path / "noted.csv", index=False)
    words = [file, "--model", converted, "-n", 5, "--num-samples", 4, "--text-column", "note"]
    rows = cli("forecast", *words, "--seed", 3).out.splitlines()[1:]
    expected = tiny_chat(noted, text_column="note", seed=3, **QUICK)["predictions"]
    assert_allclose([float(row.split(",")[3]) for row in rows], expected, atol=0.01)
    assert converted.name in cli("backtest", *words, "--windows", 1).out
    header, first, _ = cli(
        "ask", file, "Trend?", "--model", converted, "--choice", "up", "--choice", "down"
    ).out.split()
    answer = tiny_chat.ask(noted["sales"][:12], "Trend?", choices=["up", "down"])
    assert header == "shop,target_name,answer,P(up),P(down)"
    assert first.startswith(f"a,sales,{answer.text},{answer.probabilities['up']:.4f}")
    assert "does not answer" in cli("ask", file, "Trend?", "--model", "unitime-mini").err
    assert "no column 'absent' for --text-column" in cli("forecast", file, "--text-column", "absent").err


REMOTE_USE = """
import json, torch
from transformers import AutoModel, AutoModelForCausalLM, AutoTokenizer, BitsAndBytesConfig, pipeline
source, values, trust = sys.argv[1], [3, 1, 4, 1, 5, 9, 2, 6], {"trust_remote_code": True}
tokenizer = AutoTokenizer.from_pretrained(source, **trust)
inputs = tokenizer(tokenizer.values_to_words(values), return_tensors="pt")
models = [auto.from_pretrained(source, **trust) for auto in (AutoModel, AutoModelForCausalLM)]
four_bit = BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type="nf4")
small = AutoModelForCausalLM.from_pretrained(source, **trust, quantization_config=four_bit, device_map="cpu")
pipes = [pipeline("time-series-forecasting", model=source, device="cpu", **trust)]
pipes.append(type(pipes[0])(model=small, tokenizer=tokenizer))
assert all(type(each).__module__.startswith("transformers_modules") for each in [*models, small, tokenizer, *pipes])
assert type(small.model.layers[0].mlp.up_proj).__name__ == "Linear4bit"
print(json.dumps({
    "ids": [model.generate(**inputs, max_new_tokens=3, do_sample=False)[0].tolist() for model in models],
    "forecasts": [pipe(values, prediction_length=3)[1].tolist() for pipe in pipes],
    "answer": pipes[0].ask(values, "Trend?", choices=["up", "down"]).probabilities["up"],
}))
"""


def test_an_export_works_without_the_package_and_in_four_bits(converted, tiny_chat, tmp_path):
    env, values = {"HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": "1"}, [3, 1, 4, 1, 5, 9, 2, 6]
    remote = json.loads(run("-c", without_package(REMOTE_USE), converted, cwd=tmp_path, env=env).stdout)
    inputs = tiny_chat.tokenizer(tiny_chat.tokenizer.values_to_words(values), return_tensors="pt")
    assert remote["ids"] == tiny_chat.model.generate(**inputs, max_new_tokens=3, do_sample=False).tolist() * 2
    expected = tiny_chat(values, prediction_length=3)[1]
    assert_allclose(remote["forecasts"][0], expected, atol=0.01)
    assert_allclose(remote["forecasts"][1], expected, atol=0.5)
    own = tiny_chat.ask(values, "Trend?", choices=["up", "down"]).probabilities["up"]
    assert remote["answer"] == pytest.approx(own, abs=1e-4)
