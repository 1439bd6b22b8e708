"""Validation in which every example counts once, however many processes share it."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from hf_tsfm.models.frames import notices


def keeps_start(losses: Sequence[float]) -> bool:
    """Report the validation losses before (if fine-tuning) and after training, and whether it did not help."""
    if losses:
        notices.warning("Validation loss: " + " before, ".join(f"{loss:.4g}" for loss in losses) + " after training.")
    if keep := len(losses) == 2 and not losses[1] < losses[0]:
        notices.warning("Training did not lower the validation loss, so the starting weights are kept.")
    return keep


class ValidatingTrainer:
    """Goes before `Trainer` among a trainer's bases. The Trainer's own loop repeats examples to fill a last batch."""

    args: Any
    model: Any
    state: Any
    control: Any
    accelerator: Any
    callback_handler: Any
    log: Any
    _prepare_inputs: Any

    def validation_batches(self, data: Any) -> Mapping[str, Any]:
        """By domain, the batches of `data`; or, if that is `None`, of the trainer's own validation data."""
        raise NotImplementedError

    def validation_loss(self, inputs: dict[str, Any]) -> tuple[Tensor, Tensor]:
        """A batch's mean loss, and its weight among the batches."""
        raise NotImplementedError

    @torch.no_grad()
    def evaluate(
        self, eval_dataset: Any = None, ignore_keys: Any = None, metric_key_prefix: str = "eval"
    ) -> dict[str, float]:
        """The loss of each domain as `eval_<domain>_loss`, and their mean as `eval_loss`."""
        domains = self.validation_batches(eval_dataset)
        if not domains:
            raise ValueError("There is nothing to validate on: the trainer has no validation data.")
        self.model.eval()
        sums = torch.zeros(len(domains), 2, device=self.args.device)
        for row, batches in enumerate(domains.values()):
            for first in range(
                0, len(batches), self.args.world_size
            ):  # Sharded layers need every process in each pass.
                index = first + self.args.process_index
                with self.accelerator.autocast():
                    loss, count = self.validation_loss(self._prepare_inputs(batches[min(index, len(batches) - 1)]))
                if index < len(batches):
                    sums[row] += torch.stack([loss * count, count])
                self.control = self.callback_handler.on_prediction_step(self.args, self.state, self.control)
        totals, counts = self.accelerator.reduce(sums, "sum").T
        losses = totals / counts  # NaN for a domain whose histories are all constant.
        metrics = {
            f"{metric_key_prefix}_{name}_loss": loss
            for name, loss in zip(domains, losses.tolist(), strict=True)
            if name
        }
        metrics[f"{metric_key_prefix}_loss"] = losses[counts > 0].mean().item()
        self.log(dict(metrics))
        self.control = self.callback_handler.on_evaluate(self.args, self.state, self.control, metrics)
        return metrics
