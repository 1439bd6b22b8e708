"""UniST's network, masks and converter."""

import json
import re

import numpy as np
import pytest
import torch
from conftest import city, run, tiny_unist, without_package
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from plain_unist import PlainUniST
from safetensors.torch import load_file
from test_hub import snippet

import hf_tsfm
from hf_tsfm.models.layers_unist import _mix
from hf_tsfm.models.masking_unist import MASKS, draw_mask

ALL = ["spatial", "closeness", "period"]
FORMS = {
    "base": {},
    "prompted": {"prompts": ALL},
    "anchored": {"prompts": ALL, "anchored": True, "earlier_days": [[1]], "single_days": [2, 7]},
}


def window(height=4, width=6, length=6, horizon=6, batch=3):
    torch.manual_seed(1)
    steps = torch.arange(length + horizon) + 44
    return {
        "past_values": torch.rand(batch, length, height, width) * 2 - 1,
        "calendar": torch.stack([steps // 48 % 7, steps % 48], -1).expand(batch, -1, -1),
        "period_values": torch.rand(batch, 3, horizon, height, width) * 2 - 1,
    }


@pytest.mark.parametrize("name", ["base", "prompted"])
def test_the_authors_checkpoints_give_the_authors_outputs(assets, cli, name, tmp_path):
    golden = assets / "golden/unist"
    assert (
        cli("convert", "unist", golden / f"{name}.pkl", tmp_path, "--num-heads", 4, "--decoder-num-heads", 2).code == 0
    )
    model, cases = hf_tsfm.load(tmp_path, device="cpu").model, load_file(golden / "cases.safetensors")
    for slots in (48, 24):
        values, calendar, days, forecast, loss = (
            cases[f"{name}_{slots}.{part}"] for part in ("values", "calendar", "period", "forecast", "loss")
        )
        output = model(values[:, :6], calendar, days, slots, values[:, 6:])
        assert_allclose(output.mean_predictions.detach(), forecast, atol=1e-5)
        assert_allclose(output.loss.item(), loss, atol=1e-5)


@pytest.mark.parametrize("name", ["blocks.1.attn.k.bias", "spatial_patch.conv.bias", "stray"])
def test_the_converter_names_a_missing_or_unknown_tensor(assets, cli, name, tmp_path):
    weights = torch.load(assets / "golden/unist/prompted.pkl", weights_only=True)
    if weights.pop(name, None) is None:
        weights[name] = torch.zeros(1)
    torch.save(weights, tmp_path / "model.pkl")
    outcome = cli("convert", "unist", tmp_path / "model.pkl", tmp_path / "out")
    assert outcome.code == 2 and name in outcome.err and not (tmp_path / "out").exists()


@pytest.mark.parametrize("prompts", [[], ALL])
def test_outputs_and_gradients_equal_those_of_the_plain_form(prompts):
    model, inputs = tiny_unist(prompts=prompts), window()
    plain = PlainUniST(model).eval()
    ours, theirs = model(**inputs).mean_predictions, plain(*inputs.values())
    assert_allclose(ours.detach(), theirs.detach(), atol=1e-5)
    (ours.square().mean() + theirs.square().mean()).backward()
    for (name, weight), other in zip(model.named_parameters(), plain.model.parameters(), strict=True):
        assert_allclose(weight.grad, other.grad, atol=1e-5, err_msg=name)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", MASKS)
@pytest.mark.parametrize("shape", [(3, 3, 3, 2), (3, 6, 5, 3)], ids=["tokens", "values"])
@pytest.mark.parametrize("horizon", [0, 6])
def test_no_hidden_value_reaches_the_output(form, kind, shape, horizon):
    model, inputs = tiny_unist(**FORMS[form]), window(5, 3, horizon=horizon)
    mask = torch.from_numpy(draw_mask(kind, shape, 0.2, np.random.default_rng(0)))
    hidden = mask if shape[1] == 6 else torch.kron(mask, torch.ones(1, 2, 2, 2, dtype=bool))[..., :5, :3]
    observed, past = torch.rand(3, 6, 5, 3) > 0.03, inputs.pop("past_values")

    def predict(past, future):
        output = model(past, **inputs, hidden_mask=mask, past_observed_mask=observed, future_values=future)
        return torch.cat(
            [output.reconstruction, *[output.mean_predictions] * bool(horizon)], 1
        ).nan_to_num(), output.loss

    future = torch.rand(3, horizon, 5, 3)
    first, loss = predict(past, future)
    second, other_loss = predict(torch.where(hidden | ~observed, 50 * torch.randn_like(past), past), future + 9)
    assert torch.equal(first, second) and loss != other_loss
    assert not torch.allclose(predict(past.flip(-1), future)[0][:, :6][hidden], first[:, :6][hidden])


@pytest.mark.parametrize("form", FORMS)
def test_windows_with_different_gaps_are_each_as_they_would_be_alone(form):
    model, inputs = tiny_unist(**FORMS[form]), window(6, 6, horizon=0)
    inputs["past_values"][torch.rand(3, 6, 6, 6) < torch.tensor([0.01, 0.1, 0.2])[:, None, None, None]] = torch.nan
    alone = [model(**{name: each[[row]] for name, each in inputs.items()}).reconstruction for row in range(3)]
    together = model(**inputs).reconstruction
    assert together.isfinite().all()
    assert_allclose(together.detach(), torch.cat(alone).detach(), atol=1e-5)


@pytest.mark.parametrize("prompt", ALL)
def test_each_prompt_can_be_switched_off(prompt, tmp_path):
    model, inputs = tiny_unist(prompts=ALL), window()
    hf_tsfm.export(model, tmp_path)
    fewer = hf_tsfm.load(tmp_path, device="cpu", prompts=[each for each in ALL if each != prompt]).model
    assert not torch.allclose(fewer(**inputs).mean_predictions, model(**inputs).mean_predictions, atol=1e-4)


def test_prompts_are_never_left_random(tmp_path):
    with pytest.raises(ValueError, match=r"lacks the tensor prompt_network\."):
        hf_tsfm.load(hf_tsfm.export(tiny_unist(), tmp_path), prompts=ALL)


@pytest.mark.parametrize("form", FORMS)
def test_bfloat16_is_close_to_float32(form, tmp_path):
    model, inputs = tiny_unist(**FORMS[form]), window(7, 7)
    inputs["past_values"][0, :2, :4] = torch.nan
    half = hf_tsfm.load(hf_tsfm.export(model, tmp_path), device="cpu", dtype="bfloat16").model
    with torch.inference_mode():
        exact, rough = model(**inputs).mean_predictions, half(**inputs).mean_predictions
    assert half.dtype == torch.bfloat16 and 0 < (exact - rough).abs().mean() < 0.03 * exact.std()


def test_the_paper_preset_has_the_authors_size():
    model = hf_tsfm.UniSTModel(hf_tsfm.UniSTConfig(prompts=ALL, embedding_slots=[48, 24]))
    unused_positions = 2 * (1024 + 50) * 128
    assert round((model.num_parameters() + unused_positions) / 1e6, 2) == 2.32


@given(st.integers(2, 9), st.integers(2, 9), st.floats(0.2, 0.7), st.integers(0, 99))
def test_masks_have_their_shape(rows, columns, ratio, seed):
    random, tube, block, temporal = (
        draw_mask(kind, (2, 6, rows, columns), ratio, np.random.default_rng(seed)) for kind in MASKS
    )
    assert (random.sum((1, 2, 3)) == round(ratio * 6 * rows * columns)).all()
    assert (tube == tube[:, :1]).all() and (tube[:, 0].sum((1, 2)) == round(ratio * rows * columns)).all()
    assert (block == block.any((1, 3), keepdims=True) & block.any((1, 2), keepdims=True)).all()
    assert all(np.diff(np.flatnonzero(block[0, 0].any(axis))).max(initial=1) == 1 for axis in (0, 1))
    assert temporal[:, -round(6 * ratio) :].all() and not temporal[:, : -round(6 * ratio)].any()


def test_a_block_is_narrower_than_the_grid_on_both_sides():
    block = draw_mask("block", (1, 1, 16, 16), 0.5, np.random.default_rng(0))[0, 0]
    assert block.any(0).sum() < 16 and block.any(1).sum() < 16 and abs(block.mean() - 0.5) < 0.05


REMOTE_USE = """
import json, numpy as np
from transformers import AutoModel, pipeline
model = AutoModel.from_pretrained(sys.argv[1], trust_remote_code=True)
pipe = pipeline("time-series-forecasting", model=sys.argv[1], trust_remote_code=True, device="cpu")
assert all(type(each).__module__.startswith("transformers_modules") for each in (model, pipe))
print(json.dumps(pipe(np.load(sys.argv[2])["values"], start="2024-01-01", freq="h").tolist()))
"""


def test_an_export_and_its_card_work_without_the_package(grid_pipe, city_npz, tmp_path):
    folder = hf_tsfm.export("unist-mini", tmp_path / "out")
    card = re.sub(r"YOUR-ACCOUNT/[\w-]+", str(folder), (folder / "README.md").read_text())
    env = {"HF_HOME": str(tmp_path / "home"), "HF_HUB_OFFLINE": "1"}
    code = snippet(card) + without_package(REMOTE_USE)
    shape, _, forecast = run("-c", code, folder, city_npz, cwd=tmp_path, env=env).stdout.splitlines()
    assert shape == "(6, 8, 8)" and (folder / "model.safetensors").stat().st_size < 8_000_000
    assert_allclose(json.loads(forecast), grid_pipe(city()[0], start="2024-01-01", freq="h"), atol=1e-3)


@pytest.mark.parametrize("shift", [0, 120, -120])
def test_attention_in_bfloat16_is_a_softmax_however_large_its_scores(shift):
    scores, values = (torch.randn(2, 9, 9) + shift).bfloat16(), torch.randn(2, 9, 4).bfloat16()
    assert_allclose(_mix(scores, values).float(), scores.float().softmax(-1) @ values.float(), atol=0.03)
