"""The two rewards: blind, and against a detector.

[scored] = Reward(guards).score("The source.", [Completion(text="A rewrite.", finished=True)])
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from guards.guard import Guard
from guards.settings import guarded_scope
from lab.training.rewriter.review import Errors, Review, review
from labcore.engine.completions import Completion
from labcore.engine.detector import Detector, Score

CHEATED = -8.0
_EXACT_TO = 7.0
_FREE_REUSE = 0.31
_REACH = 10.0  # log-odds


@dataclass(frozen=True)
class Scored:
    text: str
    reward: float
    review: Review


@dataclass(frozen=True)
class Reward:
    guards: Sequence[Guard]
    detector: Detector | None = None

    @property
    def identity(self) -> str:
        return guarded_scope(*(each.digest for each in (*self.guards, self.detector) if each))

    def score(self, source: str, rewrites: Sequence[Completion]) -> list[Scored]:
        reviews = {each: review(source, each, self.guards) for each in dict.fromkeys(rewrites)}
        if not self.detector:
            return [Scored(each.text, blind(reviews[each]), reviews[each]) for each in rewrites]
        drops = self.drops(source, [each.text for each, found in reviews.items() if found.passed])
        return [Scored(each.text, against(reviews[each], drops.get(each.text)), reviews[each]) for each in rewrites]

    def drops(self, source: str, rewrites: Sequence[str]) -> dict[str, float]:
        """By how much each lowers the detector's log-odds, if it can score both."""
        assert self.detector
        before, *after = self.detector.score([source, *rewrites])
        return {
            text: before.log_odds - score.log_odds
            for text, score in zip(rewrites, after, strict=True)
            if isinstance(before, Score) and isinstance(score, Score)
        }


def blind(found: Review) -> float:
    """From 0 down to -8. Penalties past 7 are squeezed, in order, so that a cheat is worse than any real attempt."""
    if found.cheat:
        return CHEATED
    cost = penalty(found.errors)
    return -cost if cost <= _EXACT_TO else CHEATED + 1 / (1 + cost - _EXACT_TO)


def penalty(errors: Errors) -> float:
    fidelity = 3 * errors.critical + 0.15 * errors.minor + 2 * errors.invented + 2 * errors.reversed
    ramp: float = 4 * max(0, (errors.reuse - _FREE_REUSE) / (1 - _FREE_REUSE)) ** 1.61
    return fidelity + errors.register + 1.5 * errors.format + 1.5 * errors.greeting + ramp


def against(found: Review, drop: float | None) -> float:
    """From 10 to -10 for a rewrite that passes. One that fails gets -11 or less, whatever the detector says."""
    if found.passed and drop is not None:
        return _REACH * math.tanh(drop / _REACH)
    return -_REACH - 1 + blind(found)
