"""ChatTime (Wang et al., 2025): a Llama that reads and writes numbers as words."""

from collections.abc import Sequence

import torch
from torch import Tensor
from transformers import LlamaForCausalLM

from .binning_chattime import BINS
from .configuration_chattime import ChatTimeConfig
from .decoding_chattime import Branches

# Saving a model copies the files that this one imports, so this import ships the pipeline.
from .pipeline_chattime import ChatTimePipeline  # noqa: F401
from .publishing import PublishMixin


class ChatTimeModel(PublishMixin, LlamaForCausalLM):
    """`forward` and `generate` are Llama's. The other methods decode under a constraint, from token ids."""

    config_class = ChatTimeConfig

    def __init__(self, config: ChatTimeConfig) -> None:
        config.check()  # Settings given on loading skip the config's own checks.
        super().__init__(config)

    @torch.inference_mode()
    def sample_bins(
        self,
        prompts: Sequence[Sequence[int]],
        uniforms: Tensor,
        levels: Tensor,
        first_value_id: int,
        separator: Sequence[int] = (),
    ) -> tuple[Tensor, Tensor]:
        """Continue each prompt along several paths of values.

        Args:
            uniforms: `(prompts, paths, steps)`: the level of its distribution at which each path takes each value.
            levels: Further levels at which to read every distribution.
            separator: Tokens between values. They are fed, not predicted.

        Returns:
            The paths' bins `(prompts, paths, steps)`, and the bins at `levels` `(prompts, paths, steps, levels)`.
        """
        count, paths, steps = uniforms.shape
        wanted = torch.cat([uniforms[..., None], levels.expand(count, paths, steps, -1)], -1).to(self.device)
        branches = Branches(self, prompts, paths, steps * (1 + len(separator)))
        tokens = branches.lengths.new_tensor([0, *separator]).repeat(count, paths, 1)
        hidden, bins = branches.last[:, None], list[Tensor]()
        for step in range(steps):
            if step:
                tokens[..., 0] = first_value_id + bins[-1][..., 0]
                hidden = branches.extend(tokens)[:, :, -1]
            shares = branches.logits(hidden, slice(first_value_id, first_value_id + BINS)).softmax(-1).cumsum(-1)
            asked = wanted[:, :, step].reshape(*shares.shape[:2], -1).contiguous()
            bins.append(torch.searchsorted(shares, asked).clamp(max=BINS - 1).view(count, paths, -1))
        result = torch.stack(bins, 2).cpu()
        return result[..., 0], result[..., 1:]

    @torch.inference_mode()
    def score_responses(self, prompt: Sequence[int], responses: Sequence[Sequence[int]], first_value_id: int) -> Tensor:
        """The log-probability of each response of text tokens, all from one reading of the prompt."""
        longest = max(map(len, responses))
        branches = Branches(self, [prompt], len(responses), longest)
        tokens = branches.lengths.new_tensor([[*ids, *[0] * (longest - len(ids))] for ids in responses])
        scores = []
        for ids, states, targets in zip(responses, branches.extend(tokens[None])[0], tokens, strict=True):
            logits = branches.logits(torch.cat([branches.last, states[: len(ids) - 1]]), slice(first_value_id))
            scores.append(logits.log_softmax(-1).gather(1, targets[: len(ids), None]).sum())
        return torch.stack(scores).cpu()

    @torch.inference_mode()
    def write_text(self, prompt: Sequence[int], most: int, first_value_id: int, end_id: int) -> list[int]:
        """The likeliest text token at each step, up to `end_id` or `most` tokens."""
        branches = Branches(self, [prompt], 1, most)
        hidden, ids = branches.last[:, None, None], list[int]()
        while len(ids) < most and (token := branches.logits(hidden, slice(first_value_id)).argmax(-1)) != end_id:
            ids.append(int(token))
            hidden = branches.extend(token)
        return ids

    @torch.inference_mode()
    def read_prompts(self, prompts: Sequence[Sequence[int]]) -> Tensor:
        """The final state after each prompt, `(prompts, hidden)`."""
        return torch.cat([Branches(self, [ids]).last for ids in prompts]).cpu()


ChatTimeModel.register_for_auto_class("AutoModel")
