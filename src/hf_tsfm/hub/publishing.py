"""Publishes a model: the one upload behind the command, `push_to_hub` and training."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hf_tsfm.hub.cards import keep_edits, placeholder_id, render_model_card
from hf_tsfm.hub.exporting import as_pipeline, describe, write_repository
from hf_tsfm.hub.facts import Facts
from hf_tsfm.hub.uploading import Repository, check_upload


def publish(
    model: Any,
    repo_id: str,
    *,
    private: bool = True,
    token: str | bool | None = None,
    results: Sequence[str | Path] = (),
    license: str | None = None,
    tokenizer: Any = None,
    tags: Sequence[str] | None = None,
    commit_message: str | None = None,
    commit_description: str | None = None,
    revision: str | None = None,
    create_pr: bool = False,
    facts: Facts | None = None,
) -> str:
    """Upload what [`export`] writes, in one commit, and return that commit's address.

    Args:
        model: An embedded name, a folder, a Hub id, a model or a pipeline.
        private: Unless this is `False`, a new repository is private and a public one is refused.
    """
    check_upload(repo_id, token)
    pipe = as_pipeline(model, tokenizer)
    facts = facts or describe(pipe, results, license)
    old_id = placeholder_id(facts.name or "")
    old_card = render_model_card(pipe.model, facts, old_id)
    as_stored = isinstance(model, str | Path) and facts.name and not (results or license or tags)
    repository = Repository(repo_id, "model", private is not False, token)
    facts.name, facts.tags = repository.id, [*facts.tags, *(tags or [])]
    with tempfile.TemporaryDirectory() as folder:
        write_repository(pipe, Path(folder), facts, repository.id)
        if as_stored:
            keep_edits(Path(model), old_card, old_id, Path(folder), repository.id)
        return repository.upload(
            Path(folder),
            commit_message=commit_message or "Upload the model",
            commit_description=commit_description,
            revision=revision,
            create_pr=create_pr,
        )
