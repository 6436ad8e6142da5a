"""The edit detector, for which human text is the normal class.

    raw score = orientation * |unit(linear(layer norm(mean of the last layer's states))) - centre|^2

Its head is saved as `ood_head.pt`, and a LoRA adapter may lie beside that, as those of the EditGuard models do.
"""

from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn

from lab.models import pretrained
from lab.models.convert import build
from lab.models.encoder import Encoder, Packing, ordered_sum, rotary_positions
from lab.models.hub import ADAPTER, OOD_HEAD
from lab.models.settings_file import UNSCALED, Overrides
from lab.models.tuning import Tuning
from labcore.engine.bundle import SOURCE, Bundle, Origin
from labcore.engine.errors import BadInput
from labcore.engine.settings import Signature

_WINDOW = 512


class OneClassHead(nn.Module):
    centre: Tensor

    def __init__(self, width: int, dimensions: int, orientation: int = 1) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, dimensions, bias=False))
        self.register_buffer("centre", torch.zeros(dimensions))
        self.orientation = orientation

    def place(self, pooled: Tensor) -> Tensor:
        """On the unit sphere."""
        projected: Tensor = self.project(pooled)
        return projected / ordered_sum(projected**2).sqrt().clamp(min=1e-12)

    def forward(self, pooled: Tensor) -> Tensor:
        return self.orientation * ordered_sum((self.place(pooled) - self.centre) ** 2)

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            stored = torch.load(path, map_location="cpu", weights_only=True)
            head = cls(len(stored["proj"]["0.weight"]), int(stored["out_dim"]), int(stored["orientation"]))
            head.project.load_state_dict(stored["proj"])
            head.centre.copy_(stored["center"].view_as(head.centre))
        except Exception as error:  # a pickle can fail in any way
            reason = f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:100]}"
            raise BadInput(f"{path} is not a head with proj, out_dim, center and orientation ({reason})") from None
        if head.orientation not in (1, -1):
            raise BadInput(f"{path} has an orientation of {head.orientation}, which must be 1 or -1")
        return head.eval().requires_grad_(False)

    def write(self, path: Path) -> None:
        weights = dict(self.project.state_dict())
        stored = {"proj": weights, "out_dim": len(self.centre), "center": self.centre, "orientation": self.orientation}
        torch.save(stored, path)


class PackedPooling(nn.Module):
    padded = True

    def __init__(self, backbone: Any, head: nn.Module) -> None:
        super().__init__()
        self.encoder, self.head = Encoder(backbone), head

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        packing = Packing(attention_mask)
        states = packing.unpack(self.encoder.all_tokens(input_ids, packing)) * attention_mask.unsqueeze(2)
        scores: Tensor = self.head(ordered_sum(states).squeeze(1) / attention_mask.sum(1, keepdim=True))
        return scores


class PlainPooling(nn.Module):
    """Any other architecture, on windows of one length."""

    padded = False

    def __init__(self, backbone: Any, head: nn.Module) -> None:
        super().__init__()
        self.model, self.head = backbone, head
        backbone.config.use_cache = False

    def forward(self, input_ids: Tensor) -> Tensor:
        states = self.model(input_ids=input_ids, **rotary_positions(self.model, input_ids)).last_hidden_state
        scores: Tensor = self.head(ordered_sum(states).squeeze(1) / input_ids.shape[1])
        return scores


def pooling(backbone: Any, head: nn.Module) -> nn.Module:
    """The head's answer to the mean of each window's states."""
    return (PackedPooling if Encoder.supports(backbone.config) else PlainPooling)(backbone, head).eval()


def load_distance(source: Path) -> nn.Module:
    return pooling(pretrained.load_backbone(source), OneClassHead.read(source / OOD_HEAD))


def import_distance(
    folder: Path,
    base: Path,
    origin: Origin,
    overrides: Overrides,
    tuning: Tuning | None,
    draft: Path,
    layers: int | None,
) -> Bundle:
    """`folder` has the head, and any adapter for the model in `base`."""
    head, backbone = OneClassHead.read(folder / OOD_HEAD), pretrained.load_backbone(base, layers)
    if (folder / ADAPTER).exists():
        backbone = pretrained.with_adapter(backbone, folder)
    tokenizer = pretrained.load_tokenizer(folder if (folder / "tokenizer_config.json").exists() else base)
    if (width := head.project[1].in_features) != backbone.config.hidden_size:
        raise BadInput(f"the head reads {width} numbers, and this backbone gives {backbone.config.hidden_size}")
    signature = distance_signature(backbone, tokenizer)
    defaults = UNSCALED | {"windows": {"size": min(_WINDOW, signature.max_tokens)}}
    spec = overrides.apply(signature, defaults)
    backbone.save_pretrained(draft / SOURCE)
    head.write(draft / SOURCE / OOD_HEAD)

    def reference(inputs: dict[str, Tensor]) -> Tensor:
        place = nn.functional.normalize(head.project(backbone(**inputs).last_hidden_state.mean(1)), dim=-1)
        return head.orientation * ((place - head.centre) ** 2).sum(-1, keepdim=True)

    return build("detector", pooling(backbone, head), reference, tokenizer, spec, origin, draft, tuning)


def distance_signature(backbone: Any, tokenizer: Any) -> Signature:
    limit = pretrained.usual_window(backbone.config, tokenizer)
    return Signature(max_tokens=limit, labels=("ai",), activation="sigmoid", method="distance")
