"""A detector in torch, opened up for the X-ray: gradients at its input, and the vector behind its verdict."""

import threading
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from lab.models.classifier import PlainClassifier
from lab.models.dense import freeze_dense_layers
from lab.models.distance import PackedPooling, PlainPooling
from lab.models.modules import load_module
from lab.models.pretrained import load_tokenizer
from lab.models.probe import Features, Probe
from labcore.engine.bundle import SOURCE, Bundle
from labcore.engine.errors import BadInput
from labcore.engine.windows import Tokens


class OpenedDetector:
    """An `xray.opened.Opened`. Several threads may use it at once."""

    def __init__(self, bundle: Bundle) -> None:
        module: Any = load_module(bundle)
        self._module, self._thread = module, threading.local()
        self.blank, self.blank_name = _blank(load_tokenizer(bundle.path / SOURCE))
        plain = isinstance(module, PlainClassifier | PlainPooling)
        words = module.model.get_input_embeddings() if plain else module.encoder.embeddings.word_embeddings
        self._blank_vector = words(torch.tensor(self.blank))
        words.register_forward_hook(self._fade)
        self.readout: NDArray[np.float32]
        if isinstance(module, Probe):
            self.readout = module.head.weights.reshape(1, -1)
            freeze_dense_layers(module)
        elif isinstance(module, PackedPooling | PlainPooling):
            head: Any = module.head
            # On the unit sphere, the squared distance to the centre is linear in the place.
            self.readout = (-2 * head.orientation * head.centre).numpy().reshape(1, -1)
            head.project.register_forward_hook(lambda _, __, given: self._remember(_, (given / given.norm(),)))
            freeze_dense_layers(module)
        else:
            name, last = _last_layer(module, len(bundle.spec.signature.labels))
            self.readout = last.weight.numpy().copy()
            freeze_dense_layers(module).get_submodule(name).register_forward_pre_hook(self._remember)

    def logits(self, tokens: Tokens, presence: Tensor | None = None) -> Tensor:
        ids = torch.from_numpy(tokens).expand(1 if presence is None else len(presence), -1)
        self._thread.presence = presence
        try:
            logits: Tensor = self._module(ids, torch.ones_like(ids)) if self._module.padded else self._module(ids)
        finally:
            self._thread.presence = None
        return logits

    @torch.inference_mode()
    def pooled(self, tokens: Tokens) -> NDArray[np.float32]:
        if isinstance(self._module, Probe):
            ids = torch.from_numpy(tokens).unsqueeze(0)
            vectors = Features(self._module.encoder, len(self._module.weights))(ids, torch.ones_like(ids))
        else:
            self.logits(tokens)
            vectors = self._thread.read
        # A decoder's head reads every token, and keeps the last.
        vector: NDArray[np.float32] = vectors.flatten(0, -2)[-1].numpy().copy()
        return vector

    def _fade(self, _: nn.Module, __: object, vectors: Tensor) -> Tensor:
        presence = getattr(self._thread, "presence", None)
        return vectors if presence is None else torch.lerp(self._blank_vector, vectors, presence.unsqueeze(2))

    def _remember(self, _: nn.Module, given: tuple[Tensor, ...]) -> None:
        self._thread.read = given[0].detach()


def _blank(tokenizer: Any) -> tuple[int, str]:
    """Padding is no stand-in for a mask: it changes the positions, and a decoder's choice of last token."""
    for kind in ("mask", "unk", "bos", "eos"):
        if (token := getattr(tokenizer, f"{kind}_token_id")) is not None:
            return token, getattr(tokenizer, f"{kind}_token")
    raise BadInput("this model has no mask token, nor another special one to hide words with. Use deletion.")


def _last_layer(module: nn.Module, labels: int) -> tuple[str, nn.Linear]:
    layers = ((name, each) for name, each in module.named_modules() if isinstance(each, nn.Linear))
    return [(name, each) for name, each in layers if each.out_features == labels][-1]
