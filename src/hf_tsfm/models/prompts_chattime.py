"""Fills a checkpoint's prompts with text and values, as token ids."""

import re
from collections.abc import Sequence
from string import ascii_lowercase
from typing import Any

import numpy as np

MAX_CHOICES = len(ascii_lowercase)
_LONGEST_TOKEN = 100  # Characters; it only serves to refuse a huge text without tokenising it.


def _fill(template: str, fields: dict[str, str]) -> tuple[str, list[tuple[int, int]]]:
    """The text, and where the fields lie in it. Braces in a field stay as they are."""
    text, spans = "", []
    for index, part in enumerate(re.split(r"\{(" + "|".join(fields) + r")\}", template)):
        if index % 2:
            spans.append((len(text), len(text) + len(fields[part])))
        text += fields[part] if index % 2 else part
    return text, spans


class Prompts:
    def __init__(self, config: Any, tokenizer: Any) -> None:
        self.templates: dict[str, str] = config.prompts
        self.limit: int = config.max_position_embeddings
        self.tokenizer = tokenizer
        self.opening: list[int] = tokenizer("")["input_ids"]

    def _ids(self, template: str, start: bool, **fields: str) -> list[int]:
        text, spans = _fill(template, fields)
        if len(text) > _LONGEST_TOKEN * self.limit:
            raise ValueError(f"The text has {len(text):,} characters; this model reads {self.limit:,} tokens at most.")
        if re.search("[\ud800-\udfff]", text):
            raise ValueError("The text holds bytes that are not UTF-8. Check the encoding of your terminal or file.")
        return self.opening * start + self.tokenizer.text_ids(text, start=start, literal=spans)

    def around_series(self, task: str, text: str) -> tuple[list[int], list[int]]:
        """What comes before the values, and what comes between them and the response."""
        before, after = self.templates[task].split("{series}")
        before = before if self.tokenizer.spaced_values else before.rstrip()  # As the first word would take it in.
        ending = self._ids(after, False, text=text) if after else self.tokenizer.separator_ids
        return self._ids(before, True, text=text), ending

    def with_series(self, task: str, text: str, bins: np.ndarray, room: int) -> list[int]:
        """A whole prompt, which must leave `room` tokens for the response."""
        before, after = self.around_series(task, text)
        ids = before + self.tokenizer.bins_to_ids(bins) + after
        if (excess := len(ids) + room - self.limit) > 0:
            remedy = "Shorten the text, or lower" if text else "Lower"
            raise ValueError(
                f"The prompt and its response are {excess:,} tokens over the {self.limit:,} that this model reads. "
                f"{remedy} `context_length`."
            )
        return ids

    def instruction(self, text: str, given: str) -> list[int]:
        return self._ids(self.templates["text"], True, text=text, input=given)

    def response(self, text: str) -> list[int]:
        return [*self._ids("{text}", False, text=text), self.tokenizer.eos_token_id]

    @property
    def answers_by_letter(self) -> bool:
        return "{choice}" not in self.templates["answer"]

    def with_choices(self, question: str, choices: Sequence[str]) -> tuple[str, list[str]]:
        """The question with its choices listed, and the response that picks each."""
        if len(choices) > MAX_CHOICES:
            raise ValueError(f"There are {len(choices)} choices; the limit is {MAX_CHOICES}.")
        fields = [{"letter": letter, "choice": each} for letter, each in zip(ascii_lowercase, choices, strict=False)]
        lines, answers = ([_fill(self.templates[name], each)[0] for each in fields] for name in ("choice", "answer"))
        return question + "".join(lines), answers
