"""A model that reads a sentence, or a premise and a claim."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from tokenizers import Tokenizer

from guards.settings import Reader
from labcore.engine.errors import TooLarge, check_finite, check_time
from labcore.engine.network import Logits, Network, run_windows
from labcore.engine.scale import log_sum_exp

Question = tuple[str, ...]
"""A sentence alone, or a premise and a claim."""

_BETWEEN_LOOKS_AT_THE_CLOCK = 32  # questions


@dataclass(frozen=True)
class Answer:
    """In log-odds."""

    bad: float  # not entailed, or not acceptable
    contradicted: float


@dataclass(frozen=True)
class Classifier:
    reader: Reader
    tokenizer: Tokenizer
    network: Network

    def ask(self, questions: Sequence[Question], deadline: float = math.inf) -> list[Answer]:
        """Nothing is cut off: a question that is too long is an error."""
        tokens = self.tokens(questions)
        step = _BETWEEN_LOOKS_AT_THE_CLOCK if deadline < math.inf else max(1, len(tokens))
        answers: list[Answer] = []
        for first in range(0, len(tokens), step):
            check_time(deadline)
            answers += map(self._answer, run_windows(self.network, tokens[first : first + step]))
        return answers

    def tokens(self, questions: Sequence[Question]) -> list[np.ndarray]:
        encoded = self.tokenizer.encode_batch([each if len(each) > 1 else each[0] for each in questions])
        if (longest := max(map(len, encoded), default=0)) > self.reader.max_tokens:
            raise TooLarge(f"a passage has {longest:,} tokens, and the model reads {self.reader.max_tokens:,}")
        return [np.array(each.ids) for each in encoded]

    def _answer(self, logits: Logits) -> Answer:
        check_finite(logits)

        def log_odds(label: str) -> float:
            own = self.reader.labels.index(label)
            return logits[own] - log_sum_exp([*logits[:own], *logits[own + 1 :]] or [0.0])

        contradiction = [label for label in self.reader.labels if label.casefold().startswith("contradict")]
        return Answer(-log_odds(self.reader.good), log_odds(contradiction[0]) if contradiction else 0.0)
