"""`push_to_hub` for models and pipelines."""

import importlib
import importlib.util
from typing import Any


class PublishMixin:
    def push_to_hub(self, repo_id: str, *, private: bool | None = True, **options: Any) -> str:
        """Upload the complete repository, as `hf-tsfm publish` does. It is private unless `private=False`.

        Cards come from the `hf_tsfm` package. Where that is not installed, this is transformers' own upload.
        """
        if importlib.util.find_spec("hf_tsfm") is None:
            return super().push_to_hub(repo_id, private=private is not False, **options)  # type: ignore[misc]
        publish = importlib.import_module("hf_tsfm.hub.publishing").publish
        return publish(self, repo_id, private=private is not False, **options)
