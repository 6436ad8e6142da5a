"""Sentence embeddings, with the vector of each token that went into them.

[embedding] = Embedder(bundle).embed(["One sentence."])
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from labcore.engine.bundle import Bundle
from labcore.engine.errors import TooLarge
from labcore.engine.network import ExactNetwork, in_batches
from labcore.engine.values import Value

EMBED, EMBED_TOKENIZER = "embed", "embed-tokenizer.json"

Vectors = NDArray[np.float32]


class EmbedderSignature(Value):
    max_tokens: int


class EmbedderSettings(Value):
    pass


class EmbedderSpec(Value):
    signature: EmbedderSignature
    settings: EmbedderSettings = EmbedderSettings()


@dataclass(frozen=True)
class Embedding:
    """Every vector has length 1."""

    sentence: Vectors
    tokens: Vectors  # of the text's own tokens


class Embedder:
    """For a model that pools by the mean. The bundle may be its own, or one that carries its files."""

    def __init__(self, bundle: Bundle, signature: EmbedderSignature) -> None:
        self._tokenizer = literal_tokenizer(bundle, EMBED_TOKENIZER)
        self._network, self._limit = ExactNetwork(bundle.path / bundle.manifest.graphs[EMBED]), signature.max_tokens

    def embed(self, texts: Sequence[str]) -> list[Embedding]:
        encoded = self._tokenizer.encode_batch(list(texts))
        if (longest := max(map(len, encoded), default=0)) > self._limit:
            raise TooLarge(f"a sentence has {longest:,} tokens, and the embedder reads {self._limit:,}")
        outputs = in_batches(self._network, self._network.outputs, [np.array(each.ids) for each in encoded])
        return [
            Embedding(_unit(own.mean(0)), _unit(own[np.array(each.special_tokens_mask) == 0]))
            for each, padded in zip(encoded, outputs, strict=True)
            for own in [padded[: len(each)]]
        ]


def literal_tokenizer(bundle: Bundle, name: str) -> Tokenizer:
    """One that reads "[SEP]" or "</s>" in a text as text."""
    tokenizer: Tokenizer = Tokenizer.from_file(str(bundle.path / name))
    tokenizer.encode_special_tokens = True
    return tokenizer


def _unit(vectors: Vectors) -> Vectors:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))
