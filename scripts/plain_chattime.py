"""The decoding that the ChatTime authors describe, as the baseline for speed."""

from typing import Any

import numpy as np
import torch

from hf_tsfm.models.binning_chattime import ValueScale

CHUNK, TOP_K = 16, 100


def plain_forecast(pipe: Any, history: np.ndarray, horizon: int, samples: int) -> np.ndarray:
    """For each chunk: scale anew, `generate` twice as many tokens and eight more, parse, and append the median."""
    tokenizer, values = pipe.tokenizer, history
    while (steps := min(CHUNK, len(history) + horizon - len(values))) > 0:
        prompt = torch.tensor([pipe.prompts.with_series("forecast", "", ValueScale.of(values).to_bins(values), 0)])
        outputs = pipe.model.generate(
            prompt.to(pipe.device),
            attention_mask=torch.ones_like(prompt).to(pipe.device),
            do_sample=True,
            top_k=TOP_K,
            temperature=1.0,
            num_return_sequences=samples,
            min_new_tokens=2 * steps + 8,
            max_new_tokens=2 * steps + 8,
        )
        paths = np.full((samples, steps), values[-1])
        for path, text in zip(paths, tokenizer.batch_decode(outputs[:, prompt.shape[1] :]), strict=True):
            parsed = tokenizer.words_to_values(text, values)[:steps]
            path[: len(parsed)] = parsed
        values = np.append(values, np.nanmedian(paths, 0))
    return values[len(history) :]
