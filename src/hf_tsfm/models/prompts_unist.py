"""UniST's prompt network: features of the history look up learned memories, and what they find joins the future."""

from typing import Any

import torch
from torch import Tensor, nn

from .fast_ops import project
from .layers_unist import Block, Patches


class Memory(nn.Module):
    def __init__(self, width: int, slots: int) -> None:
        super().__init__()
        self.query = nn.Linear(width, width)
        self.keys, self.values = nn.Linear(width, slots, bias=False), nn.Linear(slots, width, bias=False)

    def weights(self, features: Tensor) -> Tensor:
        return project(self.keys, project(self.query, features).tanh()).softmax(-1)

    def forward(self, features: Tensor) -> Tensor:
        return project(self.values, self.weights(features))


class PromptNetwork(nn.Module):
    """Only the parts that the config's `prompts` need exist."""

    def __init__(self, config: Any) -> None:
        super().__init__()
        width, self.prompts = config.hidden_size, config.prompts
        if "spatial" in self.prompts:
            self.convolutions = nn.ModuleList(
                nn.Conv2d(config.context_length, width, size, padding=size // 2) for size in config.spatial_kernels
            )
            self.spatial_memory = Memory(width, config.spatial_memory)
            self.spatial_patch = nn.Linear(config.patch_size**2 * width, width)
        if set(self.prompts) - {"spatial"}:
            self.temporal_memory = Memory(width, config.temporal_memory)
        if "closeness" in self.prompts:
            self.closeness = Block(width, config.prompt_heads, width, post_norm=True)
        if "period" in self.prompts:
            self.period = Block(width, config.prompt_heads, width, post_norm=True)

    def _spatial(self, history: Tensor, patches: Patches) -> Tensor:
        """All that follows the softmax is linear, so the kernels' weights over the slots are averaged first."""
        frames = history.to(self.spatial_patch.weight.dtype).contiguous(memory_format=torch.channels_last)
        first, *others = (self.spatial_memory.weights(each(frames).permute(0, 2, 3, 1)) for each in self.convolutions)
        found = project(self.spatial_memory.values, sum(others, first)) / len(self.convolutions)
        cells = Patches(1, patches.rows, patches.columns, 1, patches.size).cut(found[:, None])
        return project(self.spatial_patch, cells.flatten(2))[:, None]

    def forward(self, history: Tensor, tokens: Tensor, places: Tensor, days: Tensor | None, patches: Patches) -> Tensor:
        """The sum of the prompts, to add to `places`.

        Args:
            history: `(batch, steps, height, width)`.
            tokens: The decoder's input, `(batch, times, locations, width)`.
            places: Position and calendar embeddings of the future, `(batch, future times, locations, width)`.
            days: Value embeddings of the future's earlier days, `(batch, future tokens, days, width)`.
        """
        total = places.new_zeros(())
        if "spatial" in self.prompts:
            total = total + self._spatial(history, patches)
        if "closeness" in self.prompts:
            features = self.closeness(tokens.transpose(1, 2).flatten(0, 1)).mean(1)
            total = total + self.temporal_memory(features).unflatten(0, (len(tokens), 1, -1)) + places
        if days is not None:
            total = total + self.temporal_memory(self.period(days.flatten(0, 1).float()).mean(1)).view(places.shape)
        return total.expand_as(places)
