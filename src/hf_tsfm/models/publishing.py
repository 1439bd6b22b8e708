"""What makes configs, models and pipelines work as repositories: remote code, format versions and `push_to_hub`."""

import importlib
import importlib.util
from pathlib import Path
from typing import Any

from transformers import Pipeline

_UPLOAD_OPTIONS = ("repo_id", "private", "token", "commit_message", "create_pr")


def link_code(config: Any, name: str, auto_class: str) -> None:
    """Tell transformers which files of a repository hold the classes whose names start with `name`."""
    kind = config.model_type
    model = f"modeling_{kind}.{name}Model"
    config.auto_map = {"AutoConfig": f"configuration_{kind}.{name}Config", "AutoModel": model, auto_class: model}
    config.custom_pipelines = {
        "time-series-forecasting": {"impl": f"pipeline_{kind}.{name}Pipeline", "pt": ["AutoModel"]}
    }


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


class PublishingPipeline(PublishMixin, Pipeline):
    """Options given when it is built are the defaults of a call."""

    _load_processor = _load_image_processor = _load_video_processor = _load_feature_extractor = False

    def _sanitize_parameters(self, **defaults: Any) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        return {}, defaults, {}
