"""Windows as the tensors of `UniTimeModel.forward`, one domain a batch."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers
from transformers import PreTrainedTokenizerFast

from hf_tsfm.data.windows import Batch
from hf_tsfm.models.instructions_unitime import encode_frequencies, encode_instructions, frequency_instruction
from hf_tsfm.training.batches import DomainBatches
from hf_tsfm.training.domains import Feed

_UNKNOWN = "[UNK]"
_FREQUENCY_ALIASES = ("YS", "QS", "MS", "W", "D", "h", "min", "s")


def word_tokenizer(sentences: Iterable[str]) -> PreTrainedTokenizerFast:
    """A tokenizer of whole lower-case words, for a model too small to carry GPT-2's vocabulary."""
    splitter = pre_tokenizers.Sequence([pre_tokenizers.Whitespace(), pre_tokenizers.Digits(individual_digits=True)])
    steps = [frequency_instruction(count + alias) for alias in _FREQUENCY_ALIASES for count in ("", "5")]
    text = " ".join([*sentences, *steps, "0123456789"]).lower()
    words = [_UNKNOWN, *sorted({word for word, _ in splitter.pre_tokenize_str(text)})]
    tokenizer = Tokenizer(models.WordLevel({word: index for index, word in enumerate(words)}, _UNKNOWN))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.Lowercase(), splitter
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, unk_token=_UNKNOWN)


class SeriesBatches(DomainBatches):
    """An epoch visits every batch of every feed `repeat` times.

    Args:
        reword: Vary the instructions, so that the model copes with any text and with none.
    """

    def __init__(
        self, feeds: Mapping[str, Feed], config: Any, tokenizer: Any, seed: int | None = None, reword: bool = False
    ) -> None:
        self.feeds, self.config, self.tokenizer, self.reword = list(feeds.values()), config, tokenizer, reword
        super().__init__({name: len(windows) * domain.repeat for name, (domain, windows) in feeds.items()}, seed)

    def inputs(self, domain: int, index: int, rng: np.random.Generator) -> dict[str, Any]:
        settings, windows = self.feeds[domain]
        batch = windows.batch(index % len(windows), self.epoch)
        freqs, texts = self._reworded(batch, rng) if self.reword else (batch.freqs, batch.texts)
        if self.config.frequency_instruction:
            texts = [text or frequency_instruction(freq) for text, freq in zip(texts, freqs, strict=True)]
        return {
            "past_values": torch.from_numpy(batch.past),
            "future_values": torch.from_numpy(batch.future),
            "patch_stride": settings.patch_stride,
            "seasonal_periods": encode_frequencies(freqs),
            **encode_instructions(self.tokenizer, texts),
        }

    def _reworded(self, batch: Batch, rng: np.random.Generator) -> tuple[list[str | None], list[str]]:
        """Some windows lose their frequency. Most batches lose their text, and a few get words that say nothing."""
        hidden = rng.random(len(batch.freqs)) < 0.2
        freqs = [None if hide else freq for hide, freq in zip(hidden, batch.freqs, strict=True)]
        kind = rng.random()
        if kind < 0.15:
            return freqs, batch.texts
        if kind < 0.27:
            room = self.config.backbone_config.n_positions - self.config.series_slots
            words = sorted(word for word in self.tokenizer.get_vocab() if word.isalnum() or word == ".")
            words += ["xyzzy"] * len(words)  # Users' words are mostly outside the vocabulary.
            lengths = np.ceil(room ** rng.random(4)).astype(int)
            noise = [" ".join(rng.choice(words, length)) for length in lengths]
            return freqs, [noise[pick] for pick in rng.integers(len(noise), size=len(freqs))]
        return freqs, [""] * len(freqs)
