"""ChatTime's part of the forecasting pipeline, which samples paths; and its answers to questions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from .binning_chattime import ValueScale, thinned
from .frames import notices
from .histories import Histories, split_series, usable_end, whole_number
from .pipeline_forecasting import ForecastingPipeline, Sampling
from .prompts_chattime import Prompts
from .quantiles import widen

MAX_STEPS = 4096
MAX_SAMPLES = 1024
_QUIET_THINNING = 4
_LEVELS = (0.01, 0.025, *(step / 20 for step in range(1, 20)), 0.975, 0.99)
_SPREAD = (torch.arange(50) + 0.5) / 50  # Each path's distribution of the next value counts as this many values.
_CACHE_BYTES = {"cpu": 1 << 29, "other": 1 << 32}  # For the keys and values of one group of prompts.


@dataclass(frozen=True)
class Answer:
    """`text` is the likeliest choice, or free text. `probabilities` has every choice, or is `None` without choices."""

    text: str
    probabilities: dict[str, float] | None = None


def _uniforms(sampling: Sampling, paths: int, steps: int) -> np.ndarray:
    """`(paths, steps)`. At each step one path falls into each equal slice of (0, 1), which steadies few paths."""
    draws = np.random.default_rng(sampling.seed).random((steps, 2, paths))
    return ((draws[:, 0].argsort() + draws[:, 1]) / paths).T.astype(np.float32).clip(1e-6, 1 - 1e-6)


def _trimmed(values: np.ndarray) -> np.ndarray:
    return values[np.argmin(np.isnan(values)) :]


class ChatTimePipeline(ForecastingPipeline):
    """`text` is context for the forecast, such as the day and the weather to come."""

    max_reach = MAX_STEPS

    @property
    def model_context_length(self) -> int:
        return self.model.config.context_length

    @property
    def model_prediction_length(self) -> int:
        """Each path rolls over on its own values, so the shared roll-over on the median is never needed."""
        return MAX_STEPS

    @property
    def model_levels(self) -> Sequence[float]:
        return _LEVELS

    @property
    def prompts(self) -> Prompts:
        if not hasattr(self.tokenizer, "first_value_id"):
            raise ValueError("This pipeline needs the checkpoint's own ChatTimeTokenizer as `tokenizer`.")
        return Prompts(self.model.config, self.tokenizer)

    def _forward(self, values: np.ndarray, *, histories: Histories, horizon: int, sampling: Sampling) -> np.ndarray:
        config = self.model.config
        paths = config.num_samples if sampling.num_samples is None else sampling.num_samples
        uniforms = _uniforms(sampling, whole_number(paths, "num_samples", MAX_SAMPLES), horizon)
        pasts, texts, parts = [_trimmed(row) for row in values], [text or "" for text in histories.texts], []
        lengths = [max(len(past), min(config.context_length, len(past) + horizon)) for past in pasts]
        if horizon > config.prediction_length:  # Refuse at once what a later pass could not hold.
            for length, text in zip(lengths, texts, strict=True):
                self._forecast_prompt(self.prompts, np.zeros(length, int), text, config.prediction_length)
        for done in range(0, horizon, config.prediction_length):
            levels = uniforms[:, done : done + config.prediction_length]
            levels = np.tile(levels, (len(values), 1)).reshape(len(pasts), -1, levels.shape[1])
            drawn, spread = self._sample(pasts, texts, levels)
            spread = spread.reshape(len(values), paths, levels.shape[2], -1)
            parts.append(np.moveaxis(np.quantile(spread, _LEVELS, (1, 3), method="hazen"), 0, -1))
            texts = [text for text in texts for _ in drawn[0]]
            pasts = [
                np.append(past, path)[-config.context_length :]
                for past, each in zip(pasts, drawn, strict=True)
                for path in each
            ]
        return widen(np.concatenate(parts, 1), _LEVELS, config.interval_growth)

    def _forecast_prompt(self, prompts: Prompts, bins: np.ndarray, text: str, steps: int) -> list[int]:
        room = steps * (1 + self.tokenizer.spaced_values)
        return prompts.with_series("context" if text.strip() else "forecast", text.strip(), bins, room)

    def _sample(self, pasts: list[np.ndarray], texts: list[str], uniforms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """One pass: the paths `(pasts, paths, steps)`, and values spread over the distribution of each step of each."""
        config, tokenizer, prompts = self.model.config, self.tokenizer, self.prompts
        scales, (_, paths, steps) = [ValueScale.of(past) for past in pasts], uniforms.shape
        ids = [
            self._forecast_prompt(prompts, scale.to_bins(past), text, steps)
            for scale, past, text in zip(scales, pasts, texts, strict=True)
        ]
        token = 2 * config.num_hidden_layers * config.num_key_value_heads * config.head_dim * self.model.dtype.itemsize
        room = _CACHE_BYTES.get(self.device.type, _CACHE_BYTES["other"]) // token
        path_tokens, longest = steps * (1 + tokenizer.spaced_values), max(map(len, ids))
        together = min(paths, max(1, room // path_tokens))
        group = max(1, room // (longest + together * path_tokens))
        drawn, spread = np.empty(uniforms.shape), np.empty((*uniforms.shape, len(_SPREAD)), np.float32)
        for first in range(0, len(ids), group):
            for part in (slice(start, start + together) for start in range(0, paths, together)):
                rows = slice(first, first + group)
                levels = torch.from_numpy(uniforms[rows, part])
                bins = self.model.sample_bins(
                    ids[rows], levels, _SPREAD, tokenizer.first_value_id, tokenizer.separator_ids
                )
                for row, scale in enumerate(scales[rows]):
                    drawn[first + row, part], spread[first + row, part] = (
                        scale.to_values(each[row].numpy()) for each in bins
                    )
        return drawn, spread

    def _embed(self, values: np.ndarray, histories: Histories) -> np.ndarray:
        prompts, pasts = self.prompts, map(_trimmed, values)
        ids = [
            self._forecast_prompt(prompts, ValueScale.of(past).to_bins(past), text or "", 0)
            for past, text in zip(pasts, histories.texts, strict=True)
        ]
        return self.model.read_prompts(ids).numpy()

    def ask(
        self,
        series: Any,
        question: str,
        *,
        choices: Iterable[str] | None = None,
        context_length: int | None = None,
        max_new_tokens: int = 64,
        name: str = "0",
    ) -> Answer:
        """Answer a question about one series.

        Args:
            choices: The possible answers. Without them the answer is free text.
            context_length: Read only this many steps from the end. By default the whole series is read, thinned to the
                config's `question_length` if it is longer.
            max_new_tokens: The longest free answer.
            name: Names the series in an error.
        """
        if not isinstance(question, str) or not question.strip():
            raise ValueError(f"The question is {question!r}; it must be some text.")
        bins, prompts, tokenizer = self._question_bins(series, context_length, name), self.prompts, self.tokenizer
        self.model.eval()
        if choices is None:
            most = whole_number(max_new_tokens, "max_new_tokens")
            prompt = prompts.with_series("question", question.strip(), bins, most)
            ids = self.model.write_text(prompt, most, tokenizer.first_value_id, tokenizer.eos_token_id)
            return Answer(tokenizer.decode(ids, skip_special_tokens=True).strip())

        given = list(choices) if isinstance(choices, Iterable) and not isinstance(choices, str) else [choices]
        if not all(isinstance(each, str) and each.strip() for each in given) or len(given) < 2:
            raise ValueError(f"The choices are {given!r}; give two or more, each as text.")
        if len({each.strip() for each in given}) < len(given):
            raise ValueError(f"The choices {given!r} repeat one another. Give each once.")
        listed = given if prompts.answers_by_letter else sorted(given)  # Their order then cannot sway the answer.
        text, answers = prompts.with_choices(question.strip(), [each.strip() for each in listed])
        responses = [prompts.response(answer)[: -1 if prompts.answers_by_letter else None] for answer in answers]
        prompt = prompts.with_series("question", text, bins, max(map(len, responses)))
        scores = self.model.score_responses(prompt, responses, tokenizer.first_value_id)
        shares = dict(zip(listed, scores.double().softmax(0).tolist(), strict=True))
        return Answer(max(shares, key=shares.__getitem__), {each: shares[each] for each in given})

    def _question_bins(self, series: Any, context_length: int | None, name: str) -> np.ndarray:
        series, *others = split_series(series)
        if others:
            raise ValueError(f"A question is about one series, not {len(others) + 1}. Ask about each in turn.")
        length = len(series) if context_length is None else whole_number(context_length, "context_length")
        values, _ = usable_end(series, length, lambda: name)
        steps, values = len(values), thinned(values, self.model.config.question_length)
        if steps > _QUIET_THINNING * len(values):
            notices.warning(
                f"Series {name} has {steps:,} steps and is thinned to {len(values)}, which can hide short cycles. "
                "Set `context_length` to ask about its end instead."
            )
        return ValueScale.of(values).to_bins(values)
