"""Token statistics: how surprised a language model is by each token of a text.

model = LanguageModel(bundle)
[found] = model.surprisal(["Some text."])
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from tokenizers import Tokenizer

from labcore.engine.bundle import TOKENIZER, Bundle
from labcore.engine.detector import Failure
from labcore.engine.errors import BadInput
from labcore.engine.network import ExactNetwork, run_windows
from labcore.engine.values import Value
from labcore.engine.windows import Splitter, Tokens, Window, WindowPolicy


class LanguageSignature(Value):
    start_token: int


class LanguageSettings(Value):
    windows: WindowPolicy  # the overlap is context, and is not counted twice


class LanguageSpec(Value):
    signature: LanguageSignature
    settings: LanguageSettings


class Surprisal(Value):
    nats: float  # the mean over the tokens that were predicted
    tokens: int


@dataclass(frozen=True)
class TokenSurprisals:
    offsets: Tokens  # where each predicted token starts and ends in the text
    nats: Sequence[float]

    @property
    def mean(self) -> Surprisal:
        return Surprisal(nats=math.fsum(self.nats) / len(self.nats), tokens=len(self.nats))


class LanguageModel:
    """Its graph gives, for each place in a window, the surprisal of the token that comes next."""

    def __init__(self, bundle: Bundle) -> None:
        self._spec = bundle.spec_of("language-model", LanguageSpec)
        with bundle.verifying():
            self._splitter = Splitter(Tokenizer.from_file(str(bundle.path / TOKENIZER)), self._spec.settings.windows)
            self.network = ExactNetwork(bundle.graph)

    def surprisal(self, texts: Sequence[str]) -> list[Surprisal | Failure]:
        """One answer for each text, in order."""
        return [each if isinstance(each, Failure) else each.mean for each in self.tokens(texts)]

    def tokens(self, texts: Sequence[str]) -> list[TokenSurprisals | Failure]:
        """A text's first token is context, as in transformers' loss."""
        splits = [self._windows(text) for text in texts]
        windows = [window.tokens for split in splits if isinstance(split, list) for window in split]
        rest = iter(run_windows(self.network, windows))
        return [
            self._joined(split, list(islice(rest, len(split)))) if isinstance(split, list) else split
            for split in splits
        ]

    def _windows(self, text: str) -> list[Window] | Failure:
        try:
            first, *others = self._splitter.split(text).windows
        except BadInput as error:
            return Failure(error=str(error))
        if len(first.tokens) == 1:  # it has nothing before it, so it is predicted from the start token
            first = replace(first, tokens=np.insert(first.tokens, 0, self._spec.signature.start_token))
        return [first, *others]

    def _joined(self, windows: Sequence[Window], nats: Sequence[Sequence[float]]) -> TokenSurprisals:
        offsets, each = [], list[float]()
        for place, (window, values) in enumerate(zip(windows, nats, strict=True)):
            opening = self._splitter.opening or int(len(window.tokens) == 2 and window.weight == 1)
            known = self._spec.settings.windows.overlap if place else int(not opening)
            offsets.append(window.offsets[known:])
            each += values[opening + known - 1 : opening + window.weight - 1]
        return TokenSurprisals(np.concatenate(offsets), each)
