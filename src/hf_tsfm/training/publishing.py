"""What makes a `Trainer` save and upload complete repositories."""

from typing import Any

from transformers import IntervalStrategy

from hf_tsfm.hub.exporting import export
from hf_tsfm.hub.facts import Facts
from hf_tsfm.hub.loading import quiet
from hf_tsfm.hub.publishing import publish
from hf_tsfm.training.guards import GuardedTrainer


class PublishingTrainer(GuardedTrainer):
    """Goes before `Trainer` among the bases of a trainer that has `final_model` and `card_facts`."""

    processing_class: Any

    def final_model(self) -> Any:
        raise NotImplementedError

    def card_facts(self, model: Any) -> Facts:
        raise NotImplementedError

    def prepare_arguments(self, args: Any, validates: bool) -> None:
        """Call this before `Trainer.__init__`, whose own upload would send pickles."""
        if not validates:
            args.eval_strategy = IntervalStrategy.NO
            args.load_best_model_at_end, args.metric_for_best_model = False, None
        self._wants_push, args.push_to_hub = args.push_to_hub, False
        self._hub_token, args.hub_token = args.hub_token, None  # Checkpoints store the arguments.

    def floating_point_ops(self, inputs: dict[str, Any]) -> int:
        return 0  # The Trainer's estimate walks all parameters at every step.

    def train(self, *args: Any, **kwargs: Any) -> Any:
        result = super().train(*args, **kwargs)  # type: ignore[misc]
        if self._wants_push:
            self.save_model()
            self.push_to_hub()
        return result

    def save_model(self, output_dir: str | None = None, _internal_call: bool = False) -> None:
        """Write the complete repository. The Trainer's checkpoints hold only what resuming takes."""
        if _internal_call:
            with quiet():
                super().save_model(output_dir, _internal_call)  # type: ignore[misc]
        elif self.args.should_save:
            model, folder = self.final_model(), output_dir or self.args.output_dir
            export(model, folder, tokenizer=self.processing_class, facts=self.card_facts(model), overwrite=True)

    def push_to_hub(self, commit_message: str | None = None, blocking: bool = True, **options: Any) -> str | None:
        """Upload the complete repository, and wait for it. It is private unless `hub_private_repo` is false."""
        if not self.args.should_save:
            return None
        settings = {**self.args.upload_options(), "token": self._hub_token, "commit_message": commit_message}
        return self._push_model(**settings | options)

    def _push_model(self, repo_id: str, **options: Any) -> str:
        model = self.final_model()
        return publish(
            model, repo_id, **{"tokenizer": self.processing_class, "facts": self.card_facts(model)} | options
        )
