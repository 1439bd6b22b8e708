import pytest
import torch
from conftest import tiny_model
from plain_unitime import PlainUniTime
from torch.testing import assert_close
from transformers import GPT2Model

import hf_tsfm
from hf_tsfm.training.unitime_trainer import freeze_unused

IDS = torch.tensor([[5, 9, 2, 7]])
LONG = {"history_tiers": [[1, 4], [4, 2]], "prediction_length": 48, "quantile_levels": [0.1, 0.5, 0.9]}


def walk(steps, seed=0):
    return torch.randn(3, steps, 2, generator=torch.Generator().manual_seed(seed)).cumsum(1)


@pytest.mark.parametrize("gradients", [False, True])
def test_outputs_equal_the_plain_form(gradients):
    model = tiny_model()
    with torch.set_grad_enabled(gradients):
        output = model(walk(96), input_ids=IDS)
    expected = PlainUniTime(model).eval()(walk(96), IDS)
    assert_close(torch.cat([output.backcast, output.mean_predictions], 1), expected, atol=1e-4, rtol=1e-4)


def test_loss_and_gradients_equal_the_plain_form_with_only_the_used_token_rows():
    model = tiny_model()
    plain = PlainUniTime(model).eval()
    freeze_unused(model, IDS[0].tolist())
    losses = model(walk(96), input_ids=IDS, future_values=walk(24, 1)).loss, plain.loss(walk(96), walk(24, 1), IDS)
    sum(losses).backward()
    assert_close(*losses)
    assert_close(
        model.backbone.h[0].attn.c_attn.weight.grad, plain.backbone.h[0].attn.c_attn.weight.grad, atol=1e-3, rtol=1e-3
    )
    assert_close(model.backbone.wte.rows.grad, plain.backbone.wte.weight.grad[[2, 5, 7, 9]], atol=1e-3, rtol=1e-3)
    assert model.backbone.wte.weight.grad is None


@pytest.mark.parametrize(
    ("settings", "weights"),
    [({}, (0.8, 0.2)), ({"loss_weighting": "balanced"}, (1, 1)), ({"use_reconstruction": False}, (0, 1))],
)
def test_loss_weightings(settings, weights):
    past, future = walk(96), walk(24, 1)
    output = tiny_model(**settings)(past, input_ids=IDS, future_values=future)
    errors = (output.backcast - past).square().mean(), (output.mean_predictions - future).square().mean()
    assert_close(output.loss, weights[0] * errors[0] + weights[1] * errors[1])


@pytest.mark.parametrize("settings", [{}, LONG])
def test_each_row_of_padded_instructions_is_as_it_would_be_alone(settings):
    model, past = tiny_model(**settings), walk(96)
    ids, mask = torch.tensor([[5, 9, 2], [0, 0, 4], [3, 1, 0]]), torch.tensor([[1, 1, 1], [0, 0, 1], [1, 1, 0]])
    together = model(past, input_ids=ids, attention_mask=mask).mean_predictions
    alone = [model(past[[row]], input_ids=ids[row][mask[row] == 1][None]).mean_predictions for row in range(3)]
    assert_close(together, torch.cat(alone), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("settings", [{}, LONG])
def test_unobserved_values_change_nothing(settings):
    model, mask = tiny_model(**settings), torch.rand(3, 96, 2) > 0.3
    masked = model(walk(96).masked_fill(~mask, 1e6), mask).mean_predictions
    assert_close(masked, model(walk(96).masked_fill(~mask, torch.nan)).mean_predictions)


@pytest.mark.parametrize("settings", [{"quantile_levels": [0.1, 0.5, 0.9]}, LONG])
def test_a_shorter_horizon_is_the_start_of_a_longer_one_and_quantiles_ascend(settings):
    model = tiny_model(**settings)
    short, long = (model(walk(96), prediction_length=steps).quantile_predictions for steps in (5, 48))
    assert short.shape == (3, 5, 2, 3)
    assert_close(short, long[:, :5], atol=1e-4, rtol=1e-4)
    assert (long.diff() >= 0).all()


def test_ablations_of_instruction_and_masking():
    deaf = tiny_model(use_instruction=False)
    assert_close(deaf(walk(96), input_ids=IDS).mean_predictions, deaf(walk(96)).mean_predictions)
    for rate in (0.0, 0.5):
        model = tiny_model(mask_rate=rate)
        expected = model(walk(96)).mean_predictions
        model.training, model.config.patch_dropout, model.config.head_dropout = True, 0, 0
        assert torch.equal(model(walk(96)).mean_predictions, expected) == (rate == 0)


@pytest.mark.parametrize(("tuning", "trained"), [("frozen", set()), ("norms", {"ln_1", "ln_2", "ln_f", "wpe"})])
def test_tuning_freezes_the_backbone(tuning, trained):
    model = tiny_model(tuning=tuning)
    freeze_unused(model, [1])
    assert {
        name.split(".")[-2] for name, weight in model.backbone.named_parameters() if weight.requires_grad
    } == trained
    assert model.head.weight.requires_grad


def test_an_instruction_over_the_budget_says_by_how_much():
    with pytest.raises(ValueError, match="14 tokens, 3 more than the 11"):
        tiny_model()(walk(96), input_ids=torch.ones(1, 14, dtype=torch.long))


@pytest.mark.parametrize("settings", [{}, LONG])
def test_saving_and_loading_keeps_outputs_and_bfloat16_stays_close(settings, tmp_path):
    model = tiny_model(**settings)
    model.save_pretrained(tmp_path)
    expected = model(walk(96), input_ids=IDS).mean_predictions
    for dtype, tolerance in {"float32": 1e-5, "bfloat16": 0.2}.items():
        loaded = hf_tsfm.UniTimeModel.from_pretrained(tmp_path, dtype=dtype)
        assert_close(loaded(walk(96), input_ids=IDS).mean_predictions, expected, atol=tolerance, rtol=0)


def test_the_backbone_starts_from_gpt2():
    model = hf_tsfm.UniTimeModel.from_backbone("openai-community/gpt2")
    gpt2 = GPT2Model.from_pretrained("openai-community/gpt2")
    assert len(model.backbone.h) == 6
    assert torch.equal(model.backbone.h[5].mlp.c_fc.weight, gpt2.h[5].mlp.c_fc.weight)
    assert torch.equal(model.backbone.wte.weight, gpt2.wte.weight)
