"""Puts a folder on the Hub in one commit."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi, get_token
from huggingface_hub.errors import HFValidationError
from huggingface_hub.utils import validate_repo_id

from hf_tsfm.models.frames import notices


@contextmanager
def _reporting(repo_id: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The client raises its own, its HTTP library's and its Xet transport's.
        reason = getattr(error, "server_message", None) or error
        status = getattr(getattr(error, "response", None), "status_code", None)
        advice = "Check that your token may write there." if status in (401, 403) else "Try again."
        raise ValueError(
            f"The upload to {repo_id} failed ({reason}). Your local files are unchanged. {advice}"
        ) from error


def check_upload(repo_id: str, token: str | bool | None) -> None:
    """Refuse before any work what could not be uploaded after it."""
    try:
        validate_repo_id(repo_id)
    except HFValidationError as error:
        raise ValueError(f"{repo_id!r} is not a repository id. Write it as owner/name.") from error
    if not (token if isinstance(token, str) else token is not False and get_token()):
        raise ValueError(
            "There is no Hugging Face token. Run `hf auth login`, or set HF_TOKEN to a token that may write."
        )


class Repository:
    """A Hub repository, created if it is new. `id` includes the owner even if `repo_id` does not."""

    def __init__(self, repo_id: str, kind: str, private: bool, token: str | bool | None) -> None:
        check_upload(repo_id, token)
        self.api, self.kind = HfApi(token=token), kind
        with _reporting(repo_id):
            self.id = self.api.create_repo(repo_id, repo_type=kind, private=private, exist_ok=True).repo_id
            was_private = self.api.repo_info(self.id, repo_type=kind).private
        if private and not was_private:
            raise ValueError(f"{self.id} exists and is public. To upload there anyway, set `private` to False.")
        if not private and was_private:
            notices.warning(f"{self.id} was already private, and stays so until you change its settings on the Hub.")

    def upload(self, folder: Path, **options: Any) -> str:
        with _reporting(self.id):
            if (branch := options.get("revision")) and not options.get("create_pr") and not branch.startswith("refs/"):
                self.api.create_branch(self.id, branch=branch, repo_type=self.kind, exist_ok=True)
            return self.api.upload_folder(repo_id=self.id, repo_type=self.kind, folder_path=folder, **options)
