"""Token statistics: how surprised a language model is by each token of a text.

model = LanguageModel(bundle)
[found] = model.surprisal(["Some text."])
"""

import math
from collections.abc import Sequence
from itertools import islice

import numpy as np
from tokenizers import Tokenizer

from labcore.engine.bundle import TOKENIZER, Bundle
from labcore.engine.detector import Failure
from labcore.engine.errors import BadInput
from labcore.engine.network import ExactNetwork, run_windows
from labcore.engine.values import Value
from labcore.engine.windows import Splitter, Tokens, WindowPolicy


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


class LanguageModel:
    """Its graph gives, for each place in a window, the surprisal of the token that comes next."""

    def __init__(self, bundle: Bundle) -> None:
        self._spec = bundle.spec_of("language-model", LanguageSpec)
        bundle.verify()
        self._splitter = Splitter(Tokenizer.from_file(str(bundle.path / TOKENIZER)), self._spec.settings.windows)
        self.network = ExactNetwork(bundle.graph)

    def surprisal(self, texts: Sequence[str]) -> list[Surprisal | Failure]:
        """One answer for each text, in order. A text's first token is context, as in transformers' loss."""
        splits = [self._windows(text) for text in texts]
        rest = iter(run_windows(self.network, [w for split in splits if isinstance(split, list) for w in split]))
        return [
            self._mean(split, list(islice(rest, len(split)))) if isinstance(split, list) else split for split in splits
        ]

    def _windows(self, text: str) -> list[Tokens] | Failure:
        try:
            windows = [window.tokens for window in self._splitter.split(text).windows]
        except BadInput as error:
            return Failure(error=str(error))
        # A lone token has nothing before it, so it is predicted from the start token.
        return windows if len(windows[0]) > 1 else [np.insert(windows[0], 0, self._spec.signature.start_token)]

    def _mean(self, windows: Sequence[Tokens], nats: Sequence[Sequence[float]]) -> Surprisal:
        context = self._spec.settings.windows.overlap + self._splitter.opening
        each = list(nats[0][: len(windows[0]) - 1])
        for window, values in zip(windows[1:], nats[1:], strict=True):
            each += values[context - 1 : len(window) - 1]
        return Surprisal(nats=math.fsum(each) / len(each), tokens=len(each))
