"""Instructions and frequencies as the tensors that `UniTimeModel.forward` takes."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .frequency import parse_frequency


def encode_instructions(tokenizer: Any, texts: Sequence[str]) -> dict[str, Tensor]:
    """`input_ids` and `attention_mask`, with one row if all texts are the same. Text never becomes a special token."""
    distinct = {text: index for index, text in enumerate(dict.fromkeys(texts))}
    encoded = tokenizer(list(distinct), add_special_tokens=False, split_special_tokens=True, verbose=False)["input_ids"]
    longest = max(map(len, encoded))
    ids = torch.tensor([row + [-1] * (longest - len(row)) for row in encoded], dtype=torch.long)
    if len(distinct) > 1:
        ids = ids[[distinct[text] for text in texts]]
    return {"input_ids": ids.clamp_min(0), "attention_mask": ids >= 0}


def encode_frequencies(freqs: Sequence[Any]) -> Tensor:
    """`seasonal_periods` for series of these frequencies, each an alias or `None`."""
    return torch.tensor([(0.0, 0.0) if freq is None else parse_frequency(freq).periods for freq in freqs])


def frequency_instruction(freq: Any) -> str:
    return "" if freq is None else parse_frequency(freq).instruction
