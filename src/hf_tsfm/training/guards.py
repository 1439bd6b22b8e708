"""What keeps a `Trainer` from going on after a fault, and from leaving a checkpoint that passes for whole."""

from pathlib import Path
from typing import Any

from torch import Tensor

from hf_tsfm.training.checkpoints import UNFINISHED


class GuardedTrainer:
    """Goes before `Trainer` among a trainer's bases. A batch may name its dataset under `source`."""

    args: Any
    state: Any
    accelerator: Any
    source_names = "the training data"

    def training_step(self, model: Any, inputs: dict[str, Any], *args: Any, **kwargs: Any) -> Tensor:
        source = inputs.pop("source", self.source_names)
        loss = super().training_step(model, inputs, *args, **kwargs)  # type: ignore[misc]
        if not loss.isfinite():
            raise ValueError(
                f"The loss is not finite at step {self.state.global_step + 1:,}, on a batch of {source}, so training "
                "has stopped. Lower `learning_rate`, or check that data for absurd values."
            )
        return loss

    def _save_checkpoint(self, *args: Any, **kwargs: Any) -> None:
        mark = Path(self.args.output_dir) / f"checkpoint-{self.state.global_step}" / UNFINISHED
        if self.args.should_save:
            mark.parent.mkdir(parents=True, exist_ok=True)
            mark.touch()
        self.accelerator.wait_for_everyone()
        super()._save_checkpoint(*args, **kwargs)  # type: ignore[misc]
        self.accelerator.wait_for_everyone()
        if self.args.should_save:
            mark.unlink(missing_ok=True)
