"""Turns ChatTime's examples into token ids and labels."""

from functools import lru_cache
from itertools import groupby
from typing import Any
from uuid import uuid4

import numpy as np
import pyarrow as pa
from datasets import Dataset

from hf_tsfm.data.synthetic import log_uniform
from hf_tsfm.models.binning_chattime import NAN_BIN, ValueScale, thinned
from hf_tsfm.models.prompts_chattime import Prompts
from hf_tsfm.training.feature_probe import feature_code

IGNORED = -100
_BATCH = 2000


class _Sequence:
    def __init__(self, tokenizer: Any, separator: list[int]) -> None:
        self.first, self.separator = tokenizer.first_value_id, separator
        self.ids: list[int] = []
        self.labels: list[int] = []

    def add(self, ids: list[int], learn: bool = False) -> None:
        self.ids += ids
        self.labels += ids if learn else [IGNORED] * len(ids)

    def add_values(self, bins: np.ndarray, learn: Any, shown: Any = True) -> None:
        """Separators are fed and `###Nan###` is never drawn, so neither has a loss."""
        gap = len(self.separator)
        ids, labels = np.tile([*self.separator, 0], (len(bins), 1)), np.full((len(bins), gap + 1), IGNORED)
        ids[:, -1] = self.first + np.where(shown, bins, NAN_BIN)
        labels[:, -1] = np.where(learn & (bins != NAN_BIN), self.first + bins, IGNORED)
        self.ids += ids.ravel()[gap:].tolist()
        self.labels += labels.ravel()[gap:].tolist()


class _Encoder:
    def __init__(self, config: Any, tokenizer: Any, args: Any, training: bool) -> None:
        self.prompts, self.tokenizer, self.separator = Prompts(config, tokenizer), tokenizer, tokenizer.separator_ids
        self.around = lru_cache(4096)(self.prompts.around_series)
        self.whole = training and args.objective == "pretrain"
        self.jitter, self.hide_rate = args.scale_jitter * self.whole, args.hide_rate * training
        self.drop_text_rate = args.drop_text_rate * training
        self.question_length = config.question_length
        self.limit = min(args.max_length or np.inf, config.max_position_embeddings)
        self.rng = np.random.default_rng(args.window_seed)
        # Where the question comes after the series, one reading of the series serves all questions about it.
        self.follows_up = training and "{text}" in config.prompts["question"].partition("{series}")[2]
        self.probes = training and args.feature_weight > 0
        if self.probes and not self.follows_up:
            raise ValueError("`feature_weight` needs a question prompt with the series before the text.")

    def _history(self, sequence: _Sequence, before: list[int], bins: np.ndarray) -> None:
        sequence.add(before)
        sequence.add_values(bins, self.whole & (np.arange(len(bins)) > 0))

    def _forecast(self, sequence: _Sequence, row: dict[str, Any]) -> None:
        rng, steps, scale = self.rng, len(row["future"]), ValueScale.of(row["history"])
        stretch, shift = rng.uniform(-self.jitter, self.jitter, 2)
        scale = ValueScale(scale.low + scale.span * (shift - stretch) / 2, scale.span * (1 + stretch))
        text = "" if self.drop_text_rate and rng.random() < self.drop_text_rate else row["text"]
        before, after = self.around("context" if text else "forecast", text)
        self._history(sequence, before, scale.to_bins(row["history"]))
        sequence.add(after)
        stride = round(log_uniform(rng, 2, max(2, steps))) if rng.random() < self.hide_rate else 1
        sequence.add_values(scale.to_bins(row["future"]), True, np.arange(steps) % stride == 0)

    def _question(self, sequence: _Sequence, row: dict[str, Any], code: int | None) -> None:
        text, answer = row["text"], row["answer"]
        if row["choices"]:
            text, answers = self.prompts.with_choices(text, row["choices"])
            answer = answers[row["choices"].index(answer)]
        before, after = self.around("question", text)
        if sequence.ids:
            sequence.add(after)
        else:
            values = thinned(np.array(row["history"], float), self.question_length)
            self._history(sequence, before, ValueScale.of(values).to_bins(values))
            sequence.add(after)
            if code is not None:  # From where most of the series has been read.
                start = len(sequence.ids) - len(after) - len(values) // 5
                sequence.labels[start:] = [code] * (len(sequence.ids) - start)
        sequence.add(self.prompts.response(answer), learn=True)

    def _text(self, sequence: _Sequence, row: dict[str, Any]) -> None:
        sequence.add(self.prompts.instruction(row["text"], row["input"]))
        sequence.add(self.prompts.response(row["answer"]), learn=True)

    def _group(self, pair: tuple[int, dict[str, Any]]) -> Any:
        index, row = pair
        return (row["id"], row["history"]) if self.follows_up and row["task"] == "question" else index

    def __call__(self, batch: pa.Table) -> pa.Table:
        sequences = []
        for _, pairs in groupby(enumerate(batch.to_pylist()), self._group):
            sequence = _Sequence(self.tokenizer, self.separator)
            rows = [row for _, row in pairs]
            code = feature_code(row["label"] for row in rows) if self.probes else None
            for row in rows:
                if row["task"] == "question":
                    self._question(sequence, row, code)
                else:
                    (self._text if row["task"] == "text" else self._forecast)(sequence, row)
            if len(sequence.ids) > self.limit:
                raise ValueError(
                    f"The example {row['id']!r} takes {len(sequence.ids):,} tokens, and {self.limit:,} fit. Shorten "
                    "it, or raise `max_length` if the model reads more."
                )
            sequences.append(sequence)
        kind = pa.list_(pa.int32())
        return pa.table(
            {
                "input_ids": pa.array([each.ids for each in sequences], kind),
                "labels": pa.array([each.labels for each in sequences], kind),
            }
        )


def encode_examples(examples: Dataset, config: Any, tokenizer: Any, args: Any, training: bool) -> Dataset:
    """`input_ids` and `labels`. Outside training, only responses have labels and nothing is altered."""
    encode = _Encoder(config, tokenizer, args, training)
    table = pa.concat_tables(map(encode, examples.with_format("arrow").iter(_BATCH)))
    dataset = Dataset(table, fingerprint=uuid4().hex)
    return dataset.shuffle(args.window_seed) if training else dataset
