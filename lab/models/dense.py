"""Frozen linear layers on oneDNN, whose matrix products are over twice as fast on a CPU as torch's default ones."""

from typing import Any

import torch
from torch import Tensor, nn


def freeze_dense_layers(module: nn.Module, backward: bool = True) -> nn.Module:
    """In place. With `backward`, a second copy of the weights lets gradients reach the inputs."""
    if torch.backends.mkldnn.is_available():
        for parent in list(module.modules()):
            for name, child in parent.named_children():
                if isinstance(child, nn.Linear):
                    setattr(parent, name, _FrozenLinear(child, backward))
    return module


class _FrozenLinear(nn.Module):
    def __init__(self, linear: nn.Linear, backward: bool) -> None:
        super().__init__()
        weight = linear.weight.detach()
        self.ahead = torch.ops.mkldnn._reorder_linear_weight(weight)
        self.back = torch.ops.mkldnn._reorder_linear_weight(weight.T.contiguous()) if backward else None
        self.offset = None if linear.bias is None else linear.bias.detach()

    def forward(self, inputs: Tensor) -> Tensor:
        outputs: Tensor = _Product.apply(inputs, self)
        return outputs


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, layer: _FrozenLinear) -> Tensor:
        context.back = layer.back
        return _multiply(inputs, layer.ahead, layer.offset)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return _multiply(gradients[0], context.back, None), None


def _multiply(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    product: Tensor = torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
    return product
