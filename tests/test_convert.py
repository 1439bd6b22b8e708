import json

import pytest
import torch
from safetensors.torch import load_file

import hf_tsfm
from hf_tsfm.hub.convert_unitime import convert_unitime


@pytest.fixture
def golden(assets):
    return assets / "golden" / "unitime"


def test_a_converted_checkpoint_matches_the_authors_outputs(golden, cli, tmp_path):
    (tmp_path / "sentences.json").write_text(json.dumps({"Illness": "weekly clinic visits.", "Sales": "daily sales."}))
    words = ["--num-heads", 2, "--instructions", tmp_path / "sentences.json"]
    assert cli("convert", "unitime", golden / "model.pth", tmp_path / "model", *words).code == 0
    pipe, tensors = hf_tsfm.load(tmp_path / "model", device="cpu"), load_file(golden / "cases.safetensors")
    cases = json.loads((golden / "cases.json").read_text())["cases"]
    assert len(cases) == 5
    for name, case in cases.items():
        assert pipe.tokenizer(case["instruction"] or "")["input_ids"] == case["input_ids"]
        values, ids = tensors[f"{name}.values"], torch.tensor([case["input_ids"]], dtype=torch.long)
        with torch.no_grad():
            output = pipe.model(values, tensors[f"{name}.observed"], ids, patch_stride=case["stride"])
        expected = tensors[f"{name}.output"][:, 96 - values.shape[1] :]
        torch.testing.assert_close(
            torch.cat([output.backcast, output.mean_predictions], 1), expected, atol=1e-4, rtol=0
        )

    _, point = pipe.predict_quantiles(
        tensors["weekly.values"][0].T, prediction_length=60, quantile_levels=[0.5], text="Illness", allow_negative=True
    )
    assert point == pytest.approx(tensors["weekly.output"][0, 96:156].T.numpy(), abs=1e-3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda weights: weights.pop("gate_w1.bias"), "lacks the tensor gate_w1.bias"),
        (lambda weights: weights.update(extra=torch.ones(1)), "unknown tensor extra"),
        (lambda weights: weights.update({"gate_w2.bias": torch.ones(3)}), "gate_w2.bias has shape"),
    ],
)
def test_a_wrong_tensor_is_refused_by_name(golden, tmp_path, change, message):
    weights = torch.load(golden / "model.pth", weights_only=True)
    change(weights)
    torch.save(weights, tmp_path / "model.pth")
    with pytest.raises(ValueError, match=message):
        convert_unitime(tmp_path / "model.pth", num_heads=2)


def test_a_pickle_of_objects_is_refused(tmp_path):
    torch.save(torch.nn.Linear(1, 1), tmp_path / "model.pth")
    with pytest.raises(ValueError, match="plain tensors"):
        convert_unitime(tmp_path / "model.pth")
