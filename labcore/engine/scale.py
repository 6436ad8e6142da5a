"""From a window's raw score to a text's log-odds, probability and band."""

import math
import statistics
from collections.abc import Sequence
from typing import Literal, Self

from pydantic import Field, model_validator

from labcore.engine.scope import OUT_OF_SCOPE, Caution
from labcore.engine.values import Value
from labcore.engine.windows import Combine

Band = Literal["human", "mixed", "ai"]


def sigmoid(log_odds: float) -> float:
    small = math.exp(-abs(log_odds))
    return 1 / (1 + small) if log_odds >= 0 else small / (1 + small)


def logit(probability: float) -> float:
    if not 0 < probability < 1:
        return math.copysign(math.inf, probability - 0.5)
    return math.log(probability) - math.log1p(-probability)


def log_sum_exp(values: Sequence[float]) -> float:
    top = max(values)
    return top + math.log(math.fsum(math.exp(value - top) for value in values))


class Calibration(Value):
    """log-odds = slope * raw score + intercept"""

    slope: float = 1.0
    intercept: float = 0.0

    @model_validator(mode="after")
    def _depends_on_the_text(self) -> Self:
        if self.slope == 0:
            raise ValueError("a slope of 0 would give every text the same score")
        return self

    def apply(self, raw: float) -> float:
        return self.slope * raw + self.intercept

    def undo(self, log_odds: float) -> float:
        return (log_odds - self.intercept) / self.slope

    def then(self, other: Calibration) -> Calibration:
        return Calibration(slope=self.slope * other.slope, intercept=other.apply(self.intercept))


class Bands(Value):
    """Edges as probabilities. With both the same there is one threshold, and no mixed band."""

    human_below: float = Field(default=0.2, gt=0, lt=1)
    ai_from: float = Field(default=0.8, gt=0, lt=1)

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.human_below > self.ai_from:
            raise ValueError(f"human_below ({self.human_below}) is above ai_from ({self.ai_from})")
        return self

    def of(self, log_odds: float, cautions: Sequence[Caution] = ()) -> Band:
        if "not calibrated" in cautions:
            return "mixed"
        probability = sigmoid(log_odds)
        if probability >= self.ai_from and OUT_OF_SCOPE.isdisjoint(cautions):
            return "ai"
        return "human" if probability < self.human_below else "mixed"

    def distance_to_edge(self, log_odds: float) -> float:
        return min(abs(log_odds - logit(edge)) for edge in (self.human_below, self.ai_from))


def combine(rule: Combine, log_odds: Sequence[float], weights: Sequence[int]) -> float:
    """One score from several windows' scores."""
    if len(log_odds) == 1:
        return log_odds[0]
    if not rule.startswith("weighted"):
        weights = [1] * len(log_odds)
    match rule:
        case "mean" | "weighted-mean":
            return statistics.fmean(log_odds, weights)
        case "mean-probability" | "weighted-mean-probability":
            # In logarithms, since a probability next to 1 has no digits left.
            shares = [math.log(w) - log_sum_exp([0, x]) for x, w in zip(log_odds, weights, strict=True)]
            return log_sum_exp([share + x for share, x in zip(shares, log_odds, strict=True)]) - log_sum_exp(shares)
        case "median":
            return statistics.median(log_odds)
        case "max":
            return max(log_odds)
        case "min":
            return min(log_odds)
