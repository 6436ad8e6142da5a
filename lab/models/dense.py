"""Frozen linear layers on oneDNN, whose matrix products are over twice as fast on a CPU as torch's default ones."""

from typing import Any, Literal

import torch
from torch import Tensor, nn

Use = Literal["gradients", "answers", "rough answers"]
"""Gradients reach the inputs, through a second copy of the weights. Rough answers have their products in bf16."""


def freeze_dense_layers(module: nn.Module, use: Use = "gradients") -> nn.Module:
    """In place."""
    if torch.backends.mkldnn.is_available():
        for parent in list(module.modules()):
            for name, child in parent.named_children():
                if isinstance(child, nn.Linear):
                    setattr(parent, name, _FrozenLinear(child, use))
    return module


class _FrozenLinear(nn.Module):
    def __init__(self, linear: nn.Linear, use: Use) -> None:
        super().__init__()
        dtype = torch.bfloat16 if use == "rough answers" else torch.float32
        weight, pack = linear.weight.detach().to(dtype), torch.ops.mkldnn._reorder_linear_weight
        self.ahead = weight if use == "answers" else pack(weight)  # packing gains 7%, and costs a copy
        self.back = pack(weight.T.contiguous()) if use == "gradients" else None
        self.offset = None if linear.bias is None else linear.bias.detach().to(dtype)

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
    product: Tensor = torch.ops.mkldnn._linear_pointwise(inputs.to(weight.dtype), weight, bias, "none", [], "")
    return product.float()
