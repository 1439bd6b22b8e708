"""A Llama tokenizer that also reads and writes numbers as words."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from tokenizers import AddedToken, Tokenizer
from transformers import LlamaTokenizer, TokenizersBackend

from .binning_chattime import NAN_BIN, WORDS, ValueScale

_WORD = re.compile(r"###(?:-?0\.\d{3}[13579]|Nan)###")
_BIN_OF = {word: index for index, word in enumerate(WORDS)}


class ChatTimeTokenizer(LlamaTokenizer):
    """Any Llama-2 or byte-level vocabulary, followed by 10,000 words such as `###0.2835###`, and `###Nan###`.

    `ChatTimeTokenizer.from_pretrained` on a plain Llama's tokenizer adds them.

    Args:
        spaced_values: A space token stands between values, as in the authors' checkpoints. Otherwise a word takes in
            the space before it.
    """

    @classmethod
    def convert_to_native_format(cls, trust_remote_code: bool = False, **kwargs: Any) -> Any:
        return TokenizersBackend.convert_to_native_format(**kwargs)

    def __init__(self, spaced_values: bool = False, **kwargs: Any) -> None:
        # Llama's own constructor would rebuild the pipeline in sentencepiece style, which garbles a byte-level one.
        TokenizersBackend.__init__(self, spaced_values=spaced_values, **kwargs)
        self.spaced_values = spaced_values
        backend = self.backend_tokenizer
        if backend.token_to_id(WORDS[0]) is None:
            backend.add_tokens([AddedToken(word, lstrip=not spaced_values, normalized=False) for word in WORDS])
        self.first_value_id: int = backend.token_to_id(WORDS[0])
        if list(map(backend.token_to_id, WORDS)) != list(range(self.first_value_id, self.nan_id + 1)):
            raise ValueError("This tokenizer does not have ChatTime's 10,001 value words in their order.")

    @property
    def nan_id(self) -> int:
        return self.first_value_id + NAN_BIN

    @property
    def separator_ids(self) -> list[int]:
        """What stands between two values: a space token, or nothing."""
        return self.text_ids(" ", start=False) if self.spaced_values else []

    def values_to_words(self, values: Any, history: Any = None) -> str:
        """`values` on the scale of `history`, which defaults to the values themselves."""
        bins = ValueScale.of(values if history is None else history).to_bins(values)
        return " ".join(WORDS[index] for index in bins)

    def words_to_values(self, text: str, history: Any) -> np.ndarray:
        """The value words in `text`, in the units of `history`."""
        return ValueScale.of(history).to_values(words_to_bins(text))

    def values_to_ids(self, values: Any, history: Any = None) -> list[int]:
        return self.bins_to_ids(ValueScale.of(values if history is None else history).to_bins(values))

    def ids_to_values(self, ids: Any, history: Any) -> np.ndarray:
        """The value tokens among `ids`, in the units of `history`."""
        bins = np.asarray(ids, np.int64) - self.first_value_id
        return ValueScale.of(history).to_values(bins[(bins >= 0) & (bins <= NAN_BIN)])

    def bins_to_ids(self, bins: np.ndarray) -> list[int]:
        separator = self.separator_ids
        return [each for index in bins.tolist() for each in (*separator, self.first_value_id + index)][len(separator) :]

    def text_ids(self, text: str, *, start: bool = True, literal: Sequence[tuple[int, int]] = ()) -> list[int]:
        """`text` as text alone: nothing in it becomes a value word or a special token.

        Args:
            start: The text begins the input, where some vocabularies add a space.
            literal: Spans of characters in which `##` is spelled out, so that it cannot pass for a prompt's heading.
        """
        backend = self.backend_tokenizer
        plain = Tokenizer(backend.model)
        plain.normalizer, plain.pre_tokenizer = backend.normalizer, backend.pre_tokenizer
        anchor = "" if start else "\x00"  # No vocabulary merges it with what follows.
        encoding, ids = plain.encode(anchor + text), list[int]()
        tokens = list(zip(encoding.ids, encoding.tokens, encoding.offsets, strict=True))
        for index, token, (left, right) in tokens[len(plain.encode(anchor).ids) :]:
            spelled = "##" in token and any(
                left < end + len(anchor) and right > at + len(anchor) for at, end in literal
            )
            ids += self.convert_tokens_to_ids(list(token)) if spelled else [index]
        return ids


def words_to_bins(text: str) -> np.ndarray:
    return np.array([_BIN_OF[word] for word in _WORD.findall(text)], np.int64)


ChatTimeTokenizer.register_for_auto_class()
