"""UniTime's part of the forecasting pipeline: its instruction, and one forward pass."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from .histories import Histories, Scaled
from .instructions_unitime import encode_frequencies, encode_instructions, frequency_instruction
from .pipeline_forecasting import ForecastingPipeline, Sampling

_CHOICE_BATCH = 256


class UniTimePipeline(ForecastingPipeline):
    """`text` is the instruction, or the name of a training domain. Without it, a model with training domains gets the
    instruction that suits each series best, and any other gets one that states the frequency.
    """

    @property
    def model_context_length(self) -> int:
        return self.model.config.context_length

    @property
    def model_prediction_length(self) -> int:
        """A model trained on shorter horizons than its head's would give untrained outputs beyond them."""
        config = self.model.config
        return config.trained_prediction_length or config.prediction_length

    @property
    def model_levels(self) -> Sequence[float]:
        return self.model.config.quantile_levels or [0.5]

    def choose_instruction(self, inputs: Any) -> str:
        """The training instruction that best forecasts the last third of these series' lookback from the rest.

        This is the paper's zero-shot choice (section 5.4) for a whole dataset; a small sample of its windows will do.
        """
        if not self._domains():
            raise ValueError("This checkpoint lists no training domains to choose an instruction from.")
        histories, _ = self.preprocess(inputs, None, "", None)
        return list(self._domains())[int(self._instruction_errors(histories).mean(0).argmin())]

    def preprocess(self, *args: Any, **kwargs: Any) -> tuple[Histories, np.ndarray]:
        histories, gaps = super().preprocess(*args, **kwargs)
        config, options = self.model.config, list(self._domains())
        names = {name: domain.get("instruction", "") for name, domain in (config.domains or {}).items()}
        texts = [names.get(text, text) for text in histories.texts]
        if options and (rows := [row for row, text in enumerate(texts) if text is None]):
            for row, choice in zip(rows, self._instruction_errors(histories.take(rows)).argmin(1), strict=True):
                texts[row] = options[choice]
        return replace(histories, texts=texts), gaps

    def _domains(self) -> dict[str, dict[str, Any]]:
        """The settings of each training instruction."""
        return {domain.get("instruction", ""): domain for domain in (self.model.config.domains or {}).values()}

    def _instruction_errors(self, histories: Histories) -> np.ndarray:
        """`(series, instructions)`: the squared error on the end of each lookback, on the series' own scale."""
        options = list(self._domains())
        errors = np.zeros((len(histories), len(options)))
        held = np.array([min(len(values), self.model_context_length) // 3 for values in histories.values])
        held = held.clip(max=self.model_prediction_length)
        for steps in np.unique(held[held > 0]).tolist() if len(options) > 1 else []:
            group = np.flatnonzero(held == steps)
            for rows in np.array_split(group, -(-len(group) // _CHOICE_BATCH)):
                batch = histories.take(rows)
                values = Scaled.of(batch.values, self.model_context_length).values
                for column, text in enumerate(options):
                    told = replace(batch, texts=[text] * len(rows))
                    with torch.inference_mode():
                        forecast = self._forward(
                            values[:, :-steps], histories=told, horizon=steps, sampling=Sampling()
                        ).mean(-1)
                    errors[rows, column] = np.nanmean(np.square(forecast - values[:, -steps:]), 1)
        return errors

    def _passes(self, values: np.ndarray, histories: Histories, horizon: int) -> Iterator[tuple[list[int], Any]]:
        """Run the model once for each lookback and stride that the instructions call for."""
        config, domains = self.model.config, self._domains()
        shapes: dict[tuple[int, int | None], list[int]] = {}
        for row, text in enumerate(histories.texts):
            domain = domains.get(text or "", {})
            shapes.setdefault(
                (domain.get("context_length", config.context_length), domain.get("patch_stride")), []
            ).append(row)
        for (length, stride), rows in shapes.items():
            past, batch = torch.from_numpy(values[rows, -length:]), histories.take(rows)
            if not config.history_tiers:  # Its head reads tokens by position, so a short history is masked, not cut.
                past = torch.nn.functional.pad(past, (length - past.shape[1], 0), value=torch.nan)
            fallback = frequency_instruction if config.frequency_instruction else lambda _: ""
            texts = [text or fallback(freq) for text, freq in zip(batch.texts, batch.freqs, strict=True)]
            inputs = {"past_values": past[..., None], "seasonal_periods": encode_frequencies(batch.freqs)}
            if any(texts) and config.use_instruction:
                if self.tokenizer is None:
                    raise ValueError("This pipeline has no tokenizer to read an instruction with. Pass `tokenizer`.")
                inputs |= encode_instructions(self.tokenizer, texts)
            inputs = {name: tensor.to(self.model.device) for name, tensor in inputs.items()}
            yield rows, self.model(**inputs, patch_stride=stride, prediction_length=horizon)

    def _forward(self, values: np.ndarray, *, histories: Histories, horizon: int, sampling: Sampling) -> np.ndarray:
        quantiles = np.empty((len(values), horizon, len(self.model_levels)), np.float32)
        for rows, output in self._passes(values, histories, horizon):
            result = (
                output.mean_predictions if output.quantile_predictions is None else output.quantile_predictions[:, :, 0]
            )
            quantiles[rows] = result.cpu().numpy()
        return quantiles

    def _embed(self, values: np.ndarray, histories: Histories) -> np.ndarray:
        embeddings = np.empty((len(values), self.model.config.hidden_size))
        for rows, output in self._passes(values, histories, 1):
            embeddings[rows] = output.embeddings[:, 0].cpu().numpy()
        return embeddings
