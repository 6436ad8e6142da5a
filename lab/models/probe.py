"""A head and its backbone as torch modules: one that gives the features to fit on, and one that scores."""

from typing import Any

import torch
from torch import Tensor, nn

from lab.models.encoder import Encoder, Layer, Packing, ordered_sum
from lab.models.head import Head


def _own_tokens(attention_mask: Tensor) -> Tensor:
    """The mask less each window's first and last token, which are special."""
    place = attention_mask.cumsum(1)
    return (place > 1) & (place < attention_mask.sum(1, keepdim=True))


class Features(nn.Module):
    """The mean activations of the last layers, for each window."""

    def __init__(self, encoder: Encoder, layers: int) -> None:
        super().__init__()
        self.encoder, self.layers = encoder, layers

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        packing, own = Packing(attention_mask), _own_tokens(attention_mask)
        read = self.encoder.activations(input_ids, packing)[-self.layers :]
        sums = [(packing.unpack(activations) * own.unsqueeze(2)).sum(1) for activations in read]
        return torch.cat(sums, 1) / own.sum(1, keepdim=True)


class Probe(nn.Module):
    padded = True
    weights: Tensor

    def __init__(self, backbone: Any, head: Head) -> None:
        super().__init__()
        self.encoder, self.head = Encoder(backbone), head
        self.register_buffer("weights", torch.tensor(head.weights).unsqueeze(2))

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        packing, own = Packing(attention_mask), _own_tokens(attention_mask)
        read = self.encoder.activations(input_ids, packing)[-len(self.weights) :]
        each = sum((activations @ self.weights[layer] for layer, activations in enumerate(read)), self.head.offset)
        assert isinstance(each, Tensor)
        total = ordered_sum(packing.unpack(each).squeeze(2) * own)
        return total / (own.sum(1, keepdim=True) + self.head.prior) + self.head.bias

    def through_transformers(self, backbone: Any, inputs: dict[str, Tensor]) -> Tensor:
        """The same score for one text, from the activations of the backbone's own forward pass."""
        seen: list[Tensor] = []
        layers = [layer for layer in self.encoder.layers if isinstance(layer, Layer)][-len(self.weights) :]
        hooks = [layer.contract.register_forward_pre_hook(lambda _, given: seen.append(given[0])) for layer in layers]
        backbone(**inputs)
        for hook in hooks:
            hook.remove()
        each = torch.cat(seen, 2)[0, 1:-1] @ self.weights.flatten() + self.head.offset
        return (each.sum() / (len(each) + self.head.prior) + self.head.bias).view(1, 1)
