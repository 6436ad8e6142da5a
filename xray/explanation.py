"""One text's score, shared out among its words and sentences."""

import math
from collections.abc import Iterable
from typing import Literal

from labcore.engine.scale import Band
from labcore.engine.values import Value

Method = Literal["deletion", "gradients"]

NEUTRAL_WITHIN = math.log(4)  # in log-odds: a probability of 20% to 80%


class Push(Value):
    start: int
    end: int
    value: float  # in log-odds; positive is toward AI


class Explanation(Value):
    log_odds: float
    band: Band
    baseline_log_odds: float
    baseline: str
    words: tuple[Push, ...]
    sentences: tuple[Push, ...]
    residual: float  # log_odds - baseline_log_odds - the sum of the words
    converged: bool
    digest: str
    route: str = "exact"
    path_error: float | None = None  # gradients: the sum of each stretch's error, whatever its sign
    points: int | None = None

    @property
    def baseline_misleads(self) -> bool:
        """Whether the values were measured along a path from a baseline that is not neutral."""
        return self.path_error is not None and abs(self.baseline_log_odds) > NEUTRAL_WITHIN


def pushes(spans: Iterable[tuple[int, int]], values: Iterable[float]) -> tuple[Push, ...]:
    return tuple(Push(start=start, end=end, value=value) for (start, end), value in zip(spans, values, strict=True))
