"""UniTime in its plain form, from stock modules: the baseline of the speed benchmark and a reference for tests.

It runs in float32, repeats the instruction for every series, and computes the whole head.
"""

import copy
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

_STOCK_NAMES = {
    "qkv.": "self_attn.in_proj_",
    "attention_out.": "self_attn.out_proj.",
    "attention_norm.": "norm1.",
    "mlp_norm.": "norm2.",
    "mlp_in.": "linear1.",
    "mlp_out.": "linear2.",
}


class PlainUniTime(nn.Module):
    """Holds a copy of the weights of a paper-form `UniTimeModel`."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        model = copy.deepcopy(model)
        self.config = config = model.config
        self.backbone, self.embedding, self.head = model.backbone, model.patch_embedding, model.head
        self.pad_token = model.pad_token
        width, heads = config.hidden_size, config.decoder_heads or config.backbone_config.n_head
        layer = nn.TransformerEncoderLayer(
            width, heads, 4 * width, config.decoder_dropout, batch_first=True, norm_first=True
        )
        self.decoder = nn.TransformerEncoder(layer, config.decoder_layers, enable_nested_tensor=False)
        weights = model.decoder.state_dict()
        for ours, stock in _STOCK_NAMES.items():
            weights = {name.replace(ours, stock): tensor for name, tensor in weights.items()}
        self.decoder.layers.load_state_dict(weights)

    def forward(self, past: Tensor, input_ids: Tensor) -> Tensor:
        """Backcast then forecast, `(batch, context_length + prediction_length, channels)`, from a whole lookback."""
        config, embedding, (batch, _, channels) = self.config, self.embedding, past.shape
        series = past.transpose(1, 2).flatten(0, 1)
        mask = (torch.rand_like(series) >= config.mask_rate * self.training).float()
        mean = (series * mask).sum(1, keepdim=True) / mask.sum(1, keepdim=True)
        series = (series - mean) * mask
        deviation = (series.square().sum(1, keepdim=True) / mask.sum(1, keepdim=True) + 1e-5).sqrt()

        values = embedding.values((series / deviation).unfold(1, config.patch_length, config.patch_stride))
        seen = embedding.mask(mask.unfold(1, config.patch_length, config.patch_stride))
        gate = torch.sigmoid(embedding.value_gate(values) + embedding.mask_gate(seen))
        patches = functional.dropout(
            embedding.projection(gate * values + (1 - gate) * seen), config.patch_dropout, self.training
        )
        words = self.backbone.wte(input_ids).expand(len(series), -1, -1)
        hidden = self.backbone(inputs_embeds=torch.cat([words, patches], 1), use_cache=False).last_hidden_state
        padding = self.pad_token.expand(len(series), config.max_tokens - hidden.shape[1], -1)
        hidden = self.decoder(torch.cat([hidden, padding], 1))
        outputs = functional.dropout(self.head(hidden.mT.flatten(1)), config.head_dropout, self.training)
        return (outputs * deviation + mean).unflatten(0, (batch, channels)).transpose(1, 2)

    def loss(self, past: Tensor, future: Tensor, input_ids: Tensor) -> Tensor:
        target = torch.cat([past, future], 1)
        return functional.mse_loss(self(past, input_ids)[:, : target.shape[1]], target)
