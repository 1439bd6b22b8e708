"""The pipeline on arrays."""

import numpy as np
import pandas as pd
import pytest
import torch
from conftest import seasonal
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import hf_tsfm
from hf_tsfm.evaluation.baselines import SeasonalNaive
from hf_tsfm.hub.loading import CHECKPOINTS


def forecast(pipe, series, **options):
    return pipe.predict_quantiles(series, **{"prediction_length": 24, **options})[0]


@pytest.fixture(params=["pipe", "paper_pipe"])
def any_pipe(request):
    return request.getfixturevalue(request.param)


def test_the_embedded_checkpoint_is_within_its_limits(pipe):
    assert pipe.model.num_parameters() <= 4_000_000
    assert sum(path.stat().st_size for path in (CHECKPOINTS / "unitime-mini").iterdir()) <= 8_000_000
    assert (pipe.model.dtype, pipe.model_context_length, len(pipe.model_levels)) == (torch.float32, 4096, 9)


def test_a_clean_cycle_is_continued(pipe):
    quantiles, point = pipe(seasonal(240), prediction_length=48)
    assert (quantiles.shape, point.shape, point.dtype) == ((1, 48, 3), (1, 48), np.float64)
    assert np.abs(point[0] - seasonal(288, noise=0)[240:]).mean() < 0.1


@pytest.mark.parametrize(("freq", "day"), [("5min", 288), ("10min", 144), ("15min", 96), ("30min", 48)])
def test_daily_and_weekly_cycles_beat_seasonal_naive(pipe, freq, day):
    steps = np.arange(28 * day)
    signal = np.exp(np.sin(2 * np.pi * steps / day)) * np.where(steps // day % 7 < 5, 1, 0.5)
    values = signal + np.random.default_rng(0).normal(0, 0.2, len(steps))
    histories = [values[: days * day] for days in range(21, 28)]
    errors = [
        np.abs(
            model.predict_quantiles(histories, prediction_length=day, freq=freq)[1].ravel() - values[21 * day :]
        ).mean()
        for model in (pipe, SeasonalNaive(day), SeasonalNaive(7 * day))
    ]
    assert errors[0] < min(errors[1:])


@pytest.mark.parametrize("level", [0.0, -3.5, 0.1, 1e12])
def test_a_constant_stays_that_constant(any_pipe, level):
    assert_array_equal(forecast(any_pipe, [[level] * 30, [level], [level, np.nan, level]]), level)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize(("scale", "level"), [(100, 1e6), (1, 1e9), (1e-8, 0), (1e200, 0), (1e-200, 0)])
def test_forecasts_follow_scale_and_level(dtype, scale, level):
    pipe, values = hf_tsfm.load("unitime-mini", dtype=dtype, device="cpu"), np.round(seasonal(300) * 1024) / 1024
    assert_allclose((forecast(pipe, scale * values + level) - level) / scale, forecast(pipe, values), atol=1e-4)


def test_counts_get_no_negative_quantile_unless_allowed(pipe):
    counts = np.arange(40.0, 0, -1)
    assert forecast(pipe, counts).min() == 0
    assert forecast(pipe, counts, allow_negative=True).min() < -1


def test_missing_values_are_unobserved_not_zero(pipe):
    values = 100 + seasonal(240)
    values[:10] = values[100:130] = values[-5:] = np.nan
    quantiles = forecast(pipe, values)
    assert np.abs(quantiles[0, :, 1] - 100 - seasonal(24, noise=0)).mean() < 0.15
    assert_allclose(quantiles, forecast(pipe, values[10:-5], prediction_length=29)[:, 5:])


@pytest.mark.parametrize("length", [1, 2, 14, 1_000_000])
def test_any_length_gives_a_finite_forecast(pipe, length):
    values = seasonal(length)
    assert np.isfinite(forecast(pipe, values)).all()
    assert_array_equal(forecast(pipe, values), forecast(pipe, values[-4096:]))


@given(st.lists(st.integers(1, 5000), min_size=2, max_size=5), st.integers(1, 4), st.integers(0, 99))
def test_each_series_is_as_it_would_be_alone(pipe, lengths, batch_size, seed):
    rng = np.random.default_rng(seed)
    series = [
        seasonal(length, rng.integers(3, 200), seed, 1) + rng.normal(size=length).cumsum() / 5 for length in lengths
    ]
    for values in series:
        values[1:][rng.random(len(values) - 1) < 0.1] = np.nan
    freqs, texts = rng.choice(["h", "D", None], len(series)), rng.choice(["solar power.", None], len(series))
    alone = [
        forecast(pipe, values, freq=freq, text=text) for values, freq, text in zip(series, freqs, texts, strict=True)
    ]
    assert_allclose(
        forecast(pipe, series, freq=freqs, text=texts, batch_size=batch_size), np.concatenate(alone), atol=2e-3
    )


@pytest.mark.parametrize("values", [seasonal(900), np.random.default_rng(0).normal(size=900).cumsum()])
def test_intervals_do_not_narrow_past_the_models_horizon(pipe, values):
    reach = pipe.model_prediction_length
    quantiles = forecast(pipe, values, prediction_length=3 * reach)[0]
    width = quantiles[:, 2] - quantiles[:, 0]
    assert_allclose(quantiles[:reach], forecast(pipe, values, prediction_length=reach)[0], atol=1e-6)
    assert all(width[edge : edge + 24].mean() >= 0.97 * width[edge - 24 : edge].mean() for edge in (reach, 2 * reach))


@given(st.lists(st.floats(1e-6, 1 - 1e-6), min_size=1, max_size=8, unique=True))
def test_quantiles_never_cross_in_any_order_of_levels(pipe, levels):
    assert (np.diff(forecast(pipe, seasonal(100), quantile_levels=levels)[..., np.argsort(levels)]) >= 0).all()


def test_levels_beyond_the_trained_ones_are_extrapolated(pipe):
    assert (np.diff(forecast(pipe, seasonal(100), quantile_levels=[0.001, 0.01, 0.1, 0.9, 0.99, 0.999])) > 0).all()


def test_a_point_forecaster_calibrates_on_the_history(paper_pipe):
    noise = np.random.default_rng(0).normal(size=(8, 624))
    quantiles = forecast(paper_pipe, noise[:, :600])
    assert 0.7 < ((quantiles[..., 0] < noise[:, 600:]) & (noise[:, 600:] < quantiles[..., 2])).mean() < 0.9
    assert_allclose(quantiles[..., 1:2], forecast(paper_pipe, noise[:, :600], quantile_levels=[0.5]), atol=1e-4)
    with pytest.raises(ValueError, match="no quantile head"):
        forecast(paper_pipe, noise[0, :5])


def test_the_chosen_instruction_is_the_one_that_best_predicts_the_end_of_the_lookback(paper_pipe):
    texts, chosen = ["power load.", "flu cases."], set()
    for seed in range(12):
        values = seasonal(96, 5 + seed, seed, 1)
        options = {"prediction_length": 32, "quantile_levels": [0.5]}
        errors = [
            np.square(forecast(paper_pipe, values[:64], text=text, **options).ravel() - values[64:]).mean()
            for text in texts
        ]
        best = texts[np.argmin(errors)]
        chosen.add(best)
        assert paper_pipe.choose_instruction([values]) == best
        assert_allclose(forecast(paper_pipe, values, **options), forecast(paper_pipe, values, text=best, **options))
    assert len(chosen) == 2


def test_the_default_instruction_states_the_frequency(pipe):
    values = seasonal(100)
    assert_array_equal(
        forecast(pipe, values, freq="15min"), forecast(pipe, values, freq="15T", text="Readings every 15 minutes.")
    )
    assert not np.allclose(
        forecast(pipe, values, freq="15min"), forecast(pipe, values, freq="15min", text="solar power.")
    )


def test_containers_give_the_same_result_and_stay_unchanged(pipe):
    numbers = [3, 1, 4, None, 5, 9, 2, 6]
    array = np.array(numbers, float)
    forms = [
        numbers,
        tuple(numbers),
        torch.tensor(array, requires_grad=True),
        pd.Series(numbers, dtype="Int64", index=range(9, 1, -1)),
    ]
    forms += [
        np.ma.masked_equal(np.nan_to_num(array).astype(int), 0),
        [pd.NA if each is None else each for each in numbers],
    ]
    for form in forms:
        assert_array_equal(forecast(pipe, form), forecast(pipe, array))
        assert_array_equal(forecast(pipe, [form]), forecast(pipe, array))
    assert_array_equal(array, np.array(numbers, float))


def test_embeddings_ignore_scale_and_tell_shapes_apart(any_pipe):
    vectors = any_pipe.embed([seasonal(96), 5 * seasonal(96) + 7, np.arange(50)])
    assert vectors.shape == (3, any_pipe.model.config.hidden_size)
    assert_allclose(vectors[0], vectors[1], atol=1e-3)
    assert not np.allclose(vectors[0], vectors[2], atol=0.05)


@pytest.mark.parametrize(
    ("series", "options", "message"),
    [
        ([[1, 2], [np.nan]], {}, "Series 1 has no observed value"),
        ([[1, 2], []], {}, "Series 1 has no observed value"),
        ([1, np.inf], {}, "Series 0 holds an infinite"),
        ([], {}, "no series"),
        (["1", "x"], {}, "not all numbers"),
        (np.ones((2, 3, 4)), {}, "one row of numbers"),
        ([1, 2], {"prediction_length": 0}, "at least 1"),
        ([1, 2], {"prediction_length": 10**9}, "limit is 100,000"),
        ([1, 2], {"quantile_levels": [0.5, 1]}, "between 0 and 1"),
        ([1, 2], {"freq": "sometimes"}, "not a frequency"),
        ([1, 2], {"text": ["a", "b"]}, "2 entries for 1 series"),
        ([1, 2], {"text": "word " * 70}, "6 more than the 64"),
    ],
)
def test_bad_input_is_named(pipe, series, options, message):
    with pytest.raises(ValueError, match=message):
        forecast(pipe, series, **options)
