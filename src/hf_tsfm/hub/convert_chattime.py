"""Adopts a checkpoint released by the ChatTime authors, with their prompt and their spacing."""

import ast
from pathlib import Path
from typing import Any

from safetensors import SafetensorError

from hf_tsfm.files import download
from hf_tsfm.hub.adapters import chattime_config
from hf_tsfm.hub.loading import locate, pipeline_of, quiet
from hf_tsfm.models.modeling_chattime import ChatTimeModel
from hf_tsfm.models.tokenization_chattime import ChatTimeTokenizer

PROMPT_URL = (
    "https://raw.githubusercontent.com/ForestsKing/ChatTime/8c2d4c209302d2b2bd6cc3c154586842341e3247/utils/prompt.py"
)
# The constants of that file, with the number of `{}` in each.
_SLOTS = {
    "GEN_SYS_PROMPT": 0,
    "PRE_SYS_PROMPT": 0,
    "ANA_SYS_PROMPT": 0,
    "PRE_INST_PROMPT": 0,
    "PRE_INST_PROMPT_TEXT": 1,
    "ANA_INST_PROMPT_TEXT": 1,
    "TEMPLATE": 4,
}


def read_prompts(source: str | Path | None = None) -> dict[str, str]:
    """Our templates with the wording of the authors' `utils/prompt.py`, which is parsed and never run."""
    code = download(PROMPT_URL, "Name a copy of it with `prompts`.") if source is None else Path(source).read_bytes()
    try:
        statements = ast.parse(code).body
    except SyntaxError as error:
        raise ValueError(f"{source or PROMPT_URL} is not the authors' prompt file: {error}") from error
    words = {
        target.id: statement.value.value
        for statement in statements
        if isinstance(statement, ast.Assign) and isinstance(statement.value, ast.Constant)
        for target in statement.targets
        if isinstance(target, ast.Name) and isinstance(statement.value.value, str)
    }
    for name, slots in _SLOTS.items():
        if name not in words or words[name].count("{}") != slots:
            raise ValueError(f"{source or PROMPT_URL} does not set {name} to a text with {slots} places to fill.")

    def prompt(system: str, instruction: str, given: str) -> str:
        parts = zip(words["TEMPLATE"].split("{}"), [words[system], instruction, given, ""], strict=False)
        return "".join(fixed + filled for fixed, filled in parts)

    return {
        "forecast": prompt("PRE_SYS_PROMPT", words["PRE_INST_PROMPT"], "{series}"),
        "context": prompt("PRE_SYS_PROMPT", words["PRE_INST_PROMPT_TEXT"].replace("{}", "{text}"), "{series}"),
        "question": prompt("ANA_SYS_PROMPT", words["ANA_INST_PROMPT_TEXT"].replace("{}", "{text}"), "{series}"),
        "text": prompt("GEN_SYS_PROMPT", "{text}", "{input}"),
        "choice": "\n({letter}) {choice}",
        "answer": "({letter})",
    }


def convert_chattime(source: str | Path, *, prompts: str | Path | None = None) -> Any:
    """The pipeline of a folder or Hub id such as `ChengsenWang/ChatTime-1-7B-Chat`.

    Args:
        prompts: A copy of the authors' `utils/prompt.py`. By default it comes from GitHub.
    """
    source = locate(source)
    try:
        config = chattime_config(source, prompts=read_prompts(prompts))
        tokenizer = ChatTimeTokenizer.from_pretrained(source, spaced_values=True)
        if tokenizer.nan_id >= config.vocab_size:
            raise ValueError(f"{source} has no rows for the value words, so it is not a ChatTime checkpoint.")
        with quiet():
            model, report = ChatTimeModel.from_pretrained(source, config=config, output_loading_info=True)
    except (SafetensorError, RuntimeError) as error:
        raise ValueError(f"Cannot load {source}: {error}") from error
    for problem, names in {"lacks the": report["missing_keys"], "has the unknown": report["unexpected_keys"]}.items():
        if names:
            raise ValueError(f"{source} {problem} tensor {min(names)}.")
    return pipeline_of(model, tokenizer, "cpu")
