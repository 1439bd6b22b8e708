"""`push_to_hub` for models and pipelines."""

import importlib
import importlib.util
from pathlib import Path
from typing import Any

_UPLOAD_OPTIONS = ("repo_id", "private", "token", "commit_message", "create_pr")


class PublishMixin:
    def push_to_hub(self, repo_id: str, *, private: bool | None = True, **options: Any) -> str:
        """Upload the complete repository, as `hf-tsfm publish` does. It is private unless `private=False`.

        Cards come from the `hf_tsfm` package. Where that is not installed, this is transformers' own upload.
        """
        if importlib.util.find_spec("hf_tsfm") is None:
            return super().push_to_hub(repo_id, private=private is not False, **options)  # type: ignore[misc]
        options.pop("max_shard_size", None)
        publish = importlib.import_module("hf_tsfm.hub.publishing").publish
        return publish(self, repo_id, private=private is not False, **options)

    def save_pretrained(self, save_directory: Any, *args: Any, push_to_hub: bool = False, **options: Any) -> None:
        upload = {name: options.pop(name) for name in _UPLOAD_OPTIONS if push_to_hub and name in options}
        super().save_pretrained(save_directory, *args, **options)  # type: ignore[misc]
        if push_to_hub:
            self.push_to_hub(upload.pop("repo_id", None) or Path(save_directory).resolve().name, **upload)
