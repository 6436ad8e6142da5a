"""What a marker gives, and what becomes of it once it is scored."""

import math
from collections.abc import Sequence
from typing import Literal, Protocol

from labcore.engine.values import Value
from xray.deletion import Span

_SHARPNESS = 3


class Mark(Value):
    start: int  # in code points of the original text
    end: int
    reason: str
    basis: Literal["measured", "none", "model"]  # `model`: a language model's words, which nothing has checked

    @property
    def span(self) -> Span:
        return self.start, self.end


class ScoredSpan(Mark):
    log_odds: float  # how far the text's score falls without it; positive is toward AI
    score: float  # the same, from -1 to 1

    @classmethod
    def of(cls, mark: Mark, log_odds: float) -> ScoredSpan:
        return cls(**dict(mark), log_odds=log_odds, score=math.tanh(log_odds / 2))


class Marker(Protocol):
    @property
    def name(self) -> str: ...

    def mark(self, text: str) -> Sequence[Mark]:
        """In order and apart."""


def aggregate(spans: Sequence[ScoredSpan]) -> float | None:
    """Their mean score, in which the strong ones count for more. It sums up the spans, and is not the verdict."""
    weights = [math.exp(_SHARPNESS * abs(span.score)) for span in spans]
    return (
        sum(span.score * weight for span, weight in zip(spans, weights, strict=True)) / sum(weights) if spans else None
    )
