"""The configuration of ChatTime."""

from typing import Any

from transformers import LlamaConfig

from .histories import check_format, whole_number
from .publishing import link_code

FORMAT_VERSION = 1


def _prompt(system: str, instruction: str, given: str) -> str:
    return f"{system}\n\n### Instruction:\n{instruction}\n\n### Input:\n{given}\n\n### Response:\n"


PROMPTS = {
    "forecast": _prompt("You forecast time series.", "Write the values that come next.", "{series}"),
    "context": _prompt("You forecast time series.", "Write the values that come next, given this: {text}", "{series}"),
    "question": _prompt("You answer questions about time series.", "{text}", "{series}"),
    "text": _prompt("You follow instructions.", "{text}", "{input}"),
    "choice": "\n- {choice}",
    "answer": "{choice}",
}
_NEEDED_FIELDS = {
    "forecast": ["{series}"],
    "context": ["{series}", "{text}"],
    "question": ["{series}", "{text}"],
    "text": ["{text}", "{input}"],
    "choice": ["{choice}"],
}


class ChatTimeConfig(LlamaConfig):
    """A Llama's config, with a vocabulary that includes the value words, and how the model is prompted.

    Args:
        prompts: Templates by task: `forecast`, `context`, `question` and `text`. `choice` lists one choice after a
            question and `answer` names it; both may use `{choice}` and `{letter}`. Unset ones are the package's.
        context_length: The most values of history in a prompt.
        question_length: A longer series is thinned to this for a question.
        prediction_length: Values decoded before each path is scaled and prompted anew.
        num_samples: The default number of sampled paths.
        interval_growth: At step n, quantiles lie n to this power times as far from the median as the paths put them.
        format_version: Raised when what is saved changes.
    """

    model_type = "chattime"

    prompts: dict[str, str] | None = None
    context_length: int = 512
    question_length: int = 512
    prediction_length: int = 64
    num_samples: int = 16
    interval_growth: float | int = 0.0
    format_version: int = FORMAT_VERSION

    def __post_init__(self, **kwargs: Any) -> None:
        self.check()
        super().__post_init__(**kwargs)
        link_code(self, "ChatTime", "AutoModelForCausalLM")

    def check(self) -> None:
        """Refuse wrong settings, and fill in the prompts that are not set."""
        if not isinstance(self.prompts, dict | None):
            raise ValueError(f"`prompts` is {self.prompts!r}; it must map tasks to templates.")
        self.prompts = {**PROMPTS, **(self.prompts or {})}
        check_format(self.format_version, FORMAT_VERSION)
        for name, template in self.prompts.items():
            if name not in PROMPTS:
                raise ValueError(f"There is no prompt {name!r}. The prompts are {', '.join(PROMPTS)}.")
            if wrong := [field for field in _NEEDED_FIELDS.get(name, []) if str(template).count(field) != 1]:
                raise ValueError(f"The {name} prompt must hold {wrong[0]} once.")
        for name in ("context_length", "question_length", "prediction_length", "num_samples"):
            whole_number(getattr(self, name), name)
        if not 0 <= self.interval_growth <= 1:
            raise ValueError(f"`interval_growth` is {self.interval_growth}; it must be between 0 and 1.")


ChatTimeConfig.register_for_auto_class()
