"""UniST in its plain form, the baseline of the speed benchmark: float32, explicit softmax, and no work skipped."""

import copy
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from hf_tsfm.models.layers_unist import Patches


def _block(block: Any, tokens: Tensor) -> Tensor:
    normed, pairs = block.attention_norm(tokens), zip(block.qkv.weight.chunk(3), block.qkv.bias.chunk(3), strict=True)
    query, key, value = (
        functional.linear(normed, *pair).unflatten(-1, (block.heads, -1)).transpose(1, 2) for pair in pairs
    )
    mixed = (query @ key.mT * query.shape[-1] ** -0.5).softmax(-1) @ value
    tokens = tokens + block.attention_out(mixed.transpose(1, 2).flatten(2))
    return tokens + block.mlp_out(functional.gelu(block.mlp_in(block.mlp_norm(tokens))))


def _memory(memory: Any, features: Tensor) -> Tensor:
    return memory.values(memory.keys(memory.query(features).tanh()).softmax(-1))


def _torch_layer(block: Any) -> nn.TransformerEncoderLayer:
    width = block.qkv.in_features
    layer = nn.TransformerEncoderLayer(width, block.heads, width, 0.0, batch_first=True)
    layer.self_attn.in_proj_weight, layer.self_attn.in_proj_bias = block.qkv.weight, block.qkv.bias
    layer.self_attn.out_proj, layer.linear1, layer.linear2 = block.attention_out, block.mlp_in, block.mlp_out
    layer.norm1, layer.norm2 = block.attention_norm, block.mlp_norm
    return layer


class PlainUniST(nn.Module):
    """Forecasts with a copy of the weights of a model of the paper's form, with all three prompts or none."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = copy.deepcopy(model)
        if (prompts := self.model.prompt_network) is not None:
            self.closeness, self.period = _torch_layer(prompts.closeness), _torch_layer(prompts.period)

    def _embed(self, frames: Tensor) -> Tensor:
        layer = self.model.embeddings[0].values
        kernel = layer.weight.view(-1, 1, 2, 2, 2)
        return functional.conv3d(frames[:, None], kernel, layer.bias, stride=2).flatten(2).mT

    def _prompts(self, past: Tensor, tokens: Tensor, places: Tensor, days: Tensor) -> Tensor:
        prompts, width = self.model.prompt_network, tokens.shape[-1]
        kernel = prompts.spatial_patch.weight.view(width, 2, 2, width).permute(0, 3, 1, 2)
        found = [_memory(prompts.spatial_memory, each(past).permute(0, 2, 3, 1)) for each in prompts.convolutions]
        maps = [functional.conv2d(each.permute(0, 3, 1, 2), kernel, prompts.spatial_patch.bias, 2) for each in found]
        spatial = torch.stack(maps).mean(0).flatten(2).mT
        by_place = tokens.unflatten(1, (-1, spatial.shape[1])).transpose(1, 2).flatten(0, 1)
        close = _memory(prompts.temporal_memory, self.closeness(by_place).mean(1)).view_as(spatial)
        by_token = torch.stack([self._embed(day) for day in days.unbind(1)], 2).flatten(0, 1)
        period = _memory(prompts.temporal_memory, self.period(by_token).mean(1)).view_as(places)
        return (spatial + close).repeat(1, places.shape[1] // spatial.shape[1], 1) + period + places

    def forward(self, past: Tensor, calendar: Tensor, days: Tensor) -> Tensor:
        model, (batch, length, height, width), steps = self.model, past.shape, calendar.shape[1]
        patches, table = Patches(steps // 2, height // 2, width // 2, 2, 2), model.embeddings[0]
        size, visible = model.config.hidden_size, length * height * width // 8
        times = (table.weekday(calendar[..., 0]) + table.slot(calendar[..., 1])).mT
        times = functional.conv1d(times, table.calendar.weight.view(size, size, 2), table.calendar.bias, 2).mT
        places = times.repeat_interleave(height * width // 4, 1) + patches.positions(size, past.device)
        tokens = self._embed(functional.pad(past, (0, 0, 0, 0, 0, steps - length))) + places
        tokens = functional.dropout(tokens, model.config.dropout, self.training)[:, :visible]
        for block in model.encoder:
            tokens = _block(block, tokens)
        masks = model.mask_token.expand(batch, places.shape[1] - visible, -1)
        tokens = torch.cat([model.decoder_embedding(model.encoder_norm(tokens)), masks], 1) + places
        if model.prompt_network is not None:
            future = tokens[:, visible:] + self._prompts(past, tokens, places[:, visible:], days)
            tokens = torch.cat([tokens[:, :visible], future], 1)
        for block in model.decoder:
            tokens = _block(block, tokens)
        first, second, last = model.head
        return patches.join(last(functional.gelu(second(functional.gelu(first(model.decoder_norm(tokens)))))))[
            :, length:
        ]
