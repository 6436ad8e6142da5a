"""A sequence classifier as the torch module that is exported, and that runs on a GPU."""

from typing import Any

from torch import Tensor, nn

from lab.models.encoder import DEBERTAS, Encoder, Packing, rotary_positions


class PackedClassifier(nn.Module):
    """Takes a padded batch, and spends nothing on the padding."""

    padded = True

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.encoder = Encoder(model.base_model)
        self.head = nn.Sequential(*_head(model))

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        first = self.encoder.first_token(input_ids, Packing(attention_mask))
        logits: Tensor = self.head(first.unsqueeze(1))
        return logits


class PlainClassifier(nn.Module):
    """Any other architecture. It takes no mask, since some read padding as text."""

    padded = False

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model
        if model.config.pad_token_id is None:
            model.config.pad_token_id = -1  # a decoder refuses a batch without one, and no token has this id

    def forward(self, input_ids: Tensor) -> Tensor:
        logits: Tensor = self.model(input_ids=input_ids, **rotary_positions(self.model, input_ids)).logits
        return logits


def classifier(model: Any) -> nn.Module:
    return (PackedClassifier(model) if Encoder.supports(model.config) else PlainClassifier(model)).eval()


def _head(model: Any) -> list[nn.Module]:
    family = model.config.model_type
    if family == "bert":
        return [model.bert.pooler, model.classifier]
    if family == "distilbert":
        return [nn.Flatten(), model.pre_classifier, nn.ReLU(), model.classifier]
    if family in DEBERTAS:
        return [model.pooler, model.classifier]
    return [model.classifier]
