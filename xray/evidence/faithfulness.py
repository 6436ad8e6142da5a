"""Faithfulness: removing the top spans must move the score more than removing as many words at random."""

import random
import statistics
from collections.abc import Sequence
from itertools import accumulate
from typing import Literal

import numpy as np

from labcore.engine.detector import Detector
from labcore.engine.values import Value
from labcore.engine.words import word_spans
from labcore.stats.rates import Estimate, Rate
from labcore.stats.resampling import share
from xray.deletion import Span
from xray.evidence.scorer import falls
from xray.evidence.spans import ScoredSpan

TOP = 3
DRAWS = 8


class Faithfulness(Value):
    spans: int
    toward: Literal["ai", "human"]
    top: float  # the log-odds that they move together; negative if that is not the way they point
    random: float  # the mean that random spans move, whichever way

    @property
    def passed(self) -> bool:
        return self.top > self.random


class Overall(Value):
    """Over many texts."""

    ratio: Estimate | None  # of the sums; None with fewer than five groups
    passed: Rate

    @classmethod
    def of(cls, checks: Sequence[Faithfulness], groups: Sequence[str]) -> Overall:
        top, chance = np.array([(check.top, check.random) for check in checks]).T
        ratio = share(top, chance, groups, -np.inf, np.inf)
        return cls(ratio=ratio, passed=Rate.among([check.passed for check in checks], groups))


def check(detector: Detector, text: str, spans: Sequence[ScoredSpan], seed: int = 0) -> Faithfulness | None:
    """None if there is nothing to check. Spans of both signs would cancel, so the top ones are the stronger side's."""
    ranked = sorted(spans, key=lambda span: -abs(span.log_odds))
    sides = {sign: [span for span in ranked if sign * span.log_odds > 0][:TOP] for sign in (1, -1)}
    sign = max(sides, key=lambda sign: sum(abs(span.log_odds) for span in sides[sign]))
    top, words = [span.span for span in sides[sign]], word_spans(text)
    lengths = [max(1, len(word_spans(text[start:end]))) for start, end in top]
    if not top or sum(lengths) > len(words):
        return None
    dice = random.Random(f"{seed} {text}")
    own, *others = falls(detector, text, [top, *(random_spans(words, lengths, dice) for _ in range(DRAWS))])
    chance = statistics.fmean(map(abs, others))
    return Faithfulness(spans=len(top), toward="ai" if sign > 0 else "human", top=sign * own, random=chance)


def random_spans(words: Sequence[Span], lengths: Sequence[int], dice: random.Random) -> list[Span]:
    """Runs of these many words, apart, with every placing as likely as any other."""
    lengths = dice.sample(lengths, len(lengths))
    slots = sorted(dice.sample(range(len(words) - sum(lengths) + len(lengths)), len(lengths)))
    firsts = map(sum, zip(slots, accumulate((length - 1 for length in lengths), initial=0), strict=False))
    return [(words[first][0], words[first + length - 1][1]) for first, length in zip(firsts, lengths, strict=True)]
