"""Forecasting and filling grids from raw counts."""

import numpy as np
import pandas as pd
import pytest
import torch
from conftest import city, run, tiny_unist
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import hf_tsfm
from hf_tsfm.hub.loading import pipeline_of
from hf_tsfm.models.calendar_unist import Calendar, other_days

HOURLY = {"start": "2024-01-01", "freq": "h"}


@pytest.fixture(params=["grid_pipe", "paper_grid_pipe"])
def any_pipe(request):
    return request.getfixturevalue(request.param)


def error(found, rates):
    return np.sqrt(np.mean((found - rates) ** 2)) / rates.mean()


@pytest.mark.parametrize(("freq", "slots"), [("10min", 144), ("30min", 48), ("h", 24), ("3h", 8), ("D", 1)])
def test_a_forecast_knows_that_tomorrow_is_saturday(grid_pipe, freq, slots):
    counts, rates = city(35, slots=slots)
    rates = rates if slots > 1 else 30 * rates
    counts, origin = np.random.default_rng(0).poisson(rates), 33 * slots
    forecast = grid_pipe.predict_grid(counts[:origin], start="2024-01-01", freq=freq, prediction_length=slots)
    assert error(forecast, rates[origin : origin + slots]) < 0.55  # Yesterday's values are off by 1.5.


def test_many_passes_do_not_drift(grid_pipe):
    counts, rates = city(33, slots=144, channels=1)
    forecast = grid_pipe(counts[:-288], start="2024-01-01", freq="10min", prediction_length=288)
    assert error(forecast, rates[-288:]) < 0.12


def test_a_forecast_follows_a_drop_that_began_hours_ago(grid_pipe):
    counts, rates = city(24)
    origin = 23 * 24 + 12
    counts[origin - 6 :] = np.random.default_rng(0).poisson(0.3 * rates[origin - 6 :])
    assert 0.2 < grid_pipe.predict_grid(counts[:origin], **HOURLY)[:3].sum() / rates[origin : origin + 3].sum() < 0.5


def test_the_pipeline_feeds_the_model_the_papers_inputs(paper_grid_pipe):
    counts = city(5, slots=48, channels=1)[0][:200, 0]
    scaled = torch.tensor(2 * (counts - counts.min()) / np.ptp(counts) - 1)[None]
    times = pd.date_range("2024-03-08 13:30", periods=206, freq="30min")[-12:]
    calendar = torch.tensor(np.stack([times.day_of_week, 2 * times.hour + times.minute // 30], 1))[None].long()
    days = torch.stack([scaled[:, 200 - 48 * day :][:, :6] for day in (1, 2, 3)], 1)
    expected = paper_grid_pipe.model(scaled[:, -6:], calendar, days).mean_predictions[0].detach().numpy()
    found = paper_grid_pipe.predict_grid(counts, start="2024-03-08 13:30", freq="30min", allow_negative=True)
    assert_allclose(found, (expected + 1) / 2 * np.ptp(counts) + counts.min(), atol=1e-3)


def test_earlier_days_step_back_until_they_lie_before_the_origin():
    config = hf_tsfm.UniSTConfig(earlier_days=[[1], [2], [7, 14]], like_days=7, single_days=[1, 7])
    values, steps = np.arange(100.0).reshape(-1, 1, 1, 1), np.array([[60, 63, 64, 80, 89]])  # Day 15 is a Tuesday.
    found = other_days(values, steps, np.array([0]), np.array([60]), Calendar(4, 0), config)[0, :, :, 0, 0]
    assert found[:3].tolist() == [[56, 59, 56, 56, 57], [52, 55, 52, 52, 53], [18, 21, 22, 38, 19]]
    assert_array_equal(found[4:], [[56, 59, np.nan, np.nan, np.nan], [32, 35, 36, 52, np.nan]])
    assert found[3, [0, 3]].tolist() == [np.mean([56, 44, 40, 36, 32]), np.mean([52, 48])]


def test_nothing_from_an_origin_on_is_read(any_pipe):
    counts, origins = city()[0], [1, 30, 200, 384]
    together = any_pipe.predict_origins(counts, origins, prediction_length=30, **HOURLY)
    for origin, found in zip(origins, together, strict=True):
        alone = any_pipe.predict_grid(counts[:origin], prediction_length=30, batch_size=1, **HOURLY)
        assert_allclose(found, alone, atol=0.02)


@given(st.integers(1, 40), st.integers(1, 3), st.integers(1, 23), st.integers(1, 5), st.integers(1, 15))
def test_any_shape_and_history_give_finite_counts(grid_pipe, paper_grid_pipe, steps, channels, height, width, horizon):
    counts = city(2, (height, width), channels=channels)[0][:steps]
    for pipe in (grid_pipe, paper_grid_pipe):
        forecast = pipe.predict_grid(counts, prediction_length=horizon, **HOURLY)
        assert forecast.shape == (horizon, channels, height, width) and forecast.dtype == np.float64
        assert (forecast >= 0).all() and np.isfinite(forecast).all()
        assert_allclose(pipe(counts[:, 0], prediction_length=horizon, **HOURLY), forecast[:, 0], atol=0.02)


@pytest.mark.parametrize(("scale", "shift"), [(100, 1e6), (1, 1e9), (1e-8, 0), (3, -500)])
def test_results_follow_the_scale_and_shift_of_the_input(any_pipe, scale, shift):
    counts, options = city()[0], {**HOURLY, "allow_negative": True}
    counts[100:104, 0, :2, :2] = np.nan
    for method in (any_pipe.predict_grid, any_pipe.impute_grid):
        assert_allclose(
            (method(scale * counts + shift, **options) - shift) / scale, method(counts, **options), atol=0.01
        )


def test_constant_grids_and_empty_cells_stay_as_they_are(any_pipe):
    counts = city()[0]
    counts[:, 0], counts[:, 1, 2, 3] = 7.5, 0
    forecast = any_pipe.predict_grid(counts, prediction_length=20, **HOURLY)
    assert (forecast[:, 0] == 7.5).all() and (forecast[:, 1, 2, 3] == 0).all()


def test_input_types_agree_and_are_left_unchanged(any_pipe):
    counts = city(3)[0]
    expected = any_pipe(counts, **HOURLY)
    for form in (counts.astype("int16"), counts.tolist(), torch.tensor(counts)):
        assert_array_equal(any_pipe(form, start=pd.Timestamp("2024-01-01", tz="Asia/Tokyo"), freq="60min"), expected)
    masked = np.ma.masked_greater(counts, 110)
    assert_array_equal(any_pipe.impute_grid(masked, **HOURLY), any_pipe.impute_grid(masked.filled(np.nan), **HOURLY))
    assert_array_equal(counts, city(3)[0])


@pytest.mark.parametrize("gap", [np.s_[-3:], np.s_[-30:], np.s_[::2, :, 1], np.s_[-60:, :, :2, :3]])
def test_missing_values_are_not_zeros(grid_pipe, paper_grid_pipe, gap):
    counts, rates = city(24)
    history = counts[: 23 * 24 + 10]
    history[gap] = np.nan
    assert error(grid_pipe(history, **HOURLY), rates[len(history) :][:6]) < 0.2
    assert np.isfinite(paper_grid_pipe(history, **HOURLY)).all()


GAPS = {
    "scattered": np.random.default_rng(1).random((384, 2, 4, 6)) < 0.2,
    "sensor": np.s_[200:300, :, 1, 1],
    "district": np.s_[250:262, :, :2, :4],
    "whole days": np.s_[216:264],
    "first day": np.s_[:24],
    "last hours": np.s_[-14:],
}


@pytest.mark.parametrize("name", GAPS)
def test_gaps_are_filled_near_the_truth_and_the_rest_is_unchanged(grid_pipe, paper_grid_pipe, name):
    counts, rates = city()
    counts[GAPS[name]] = np.nan
    missing = np.isnan(counts)
    for pipe in (paper_grid_pipe, grid_pipe):
        filled = pipe.impute_grid(counts, **HOURLY)
        assert_array_equal(filled[~missing], counts[~missing])
        assert (filled >= 0).all()
    assert error(filled[missing], rates[missing]) < 0.25


def test_a_cell_or_tile_that_was_never_observed_takes_after_the_others(grid_pipe):
    counts = city(8, (4, 44), channels=1)[0]
    usual = counts[:, 0].mean((1, 2))
    counts[..., 28:], counts[..., 1, 1] = np.nan, np.nan
    filled = grid_pipe.impute_grid(counts, **HOURLY)
    assert error(filled[:, 0, 2, 40], usual) < 0.25 and error(filled[:, 0, 1, 1], usual) < 0.6
    assert np.isfinite(grid_pipe(counts, **HOURLY)).all()


def test_a_long_gap_in_one_tile_is_filled_from_that_tile(grid_pipe):
    counts = city(60, (2, 22), 4, 1)[0] * np.repeat([1, 100], 11)
    gappy = np.where((np.arange(240) < 160)[:, None, None, None] & (np.arange(22) < 11), np.nan, counts)
    filled = grid_pipe.impute_grid(gappy, start="2024-01-01", freq="6h")
    assert filled[:28, ..., :11].mean() == pytest.approx(counts[:28, ..., :11].mean(), rel=0.3)


def test_an_old_absurd_value_and_a_new_sensor_do_no_harm(grid_pipe):
    counts = city(45)[0][:-17]
    expected, counts[5, 0, 0, 0] = grid_pipe(counts, **HOURLY), 2**31 - 1
    assert_array_equal(grid_pipe(counts, **HOURLY), expected)
    counts[:-1, :, 2, 2] = np.nan
    assert np.ptp(grid_pipe(counts, **HOURLY)[:, 0, 2, 2]) > 0


def test_the_64_step_task_runs_in_one_pass():
    model = tiny_unist(context_length=64, prediction_length=64, prompts=["spatial", "closeness", "period"])
    calls = []
    model.register_forward_hook(lambda *parts: calls.append(parts[-1].mean_predictions.shape))
    assert pipeline_of(model, None, "cpu")(city()[0], **HOURLY).shape == (64, 2, 4, 6) and calls == [(2, 64, 4, 6)]


LARGE = """
import resource, numpy as np, hf_tsfm
from hf_tsfm.hub.loading import pipeline_of
sizes = {"encoder_layers": 1, "encoder_heads": 4, "decoder_layers": 1}
paper = hf_tsfm.UniSTModel(hf_tsfm.UniSTConfig(prompts=["spatial", "closeness", "period"], **sizes))
counts = np.random.default_rng(0).poisson(5, (400, 1, 128, 128))
for pipe in hf_tsfm.load("unist-mini", device="cpu"), pipeline_of(paper, None, "cpu"):
    assert np.isfinite(pipe(counts, start="2024-01-01", freq="h")).all()
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024)
"""


def test_a_large_grid_fits_in_four_gigabytes():
    assert int(run("-c", LARGE).stdout) < 4e9


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"freq": "7min"}, "must divide a day"),
        ({"freq": "W"}, "must divide a day"),
        ({"start": "01/02/2024"}, "such as 2024-12-31"),
        ({"start": None}, "`start` is None"),
        ({"prediction_length": 0}, "at least 1"),
        ({"prediction_length": 10**9}, "the limit is 10,000"),
        ({"values": np.ones((30, 4))}, r"shape \(30, 4\)"),
        ({"values": np.full((30, 2, 2), "a")}, "must hold numbers"),
        ({"values": np.full((30, 2, 2), np.inf)}, "infinite at step 0"),
        ({"values": np.full((30, 2, 2), np.nan)}, "Channel 0 has no observed value"),
        ({"values": np.broadcast_to(0, (3, 5000, 5000))}, "over the limit"),
    ],
)
def test_bad_input_is_named(any_pipe, change, words):
    with pytest.raises(ValueError, match=words):
        any_pipe.predict_grid(**{"values": city(2)[0], **HOURLY, **change})
