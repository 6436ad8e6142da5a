"""What a written score says about the one that was computed: an interval of log-odds."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from lab.files.options import Scale
from labcore.engine.scale import logit

_FLOAT32_STEP = 2.0**-24  # between probabilities from 0.5 to 1
_IMPOSSIBLE = 999.0  # stands for a probability outside 0 to 1, which nothing matches
_FEWEST_VALUES = 4


@dataclass(frozen=True)
class Interval:
    low: float
    high: float

    @property
    def saturated(self) -> bool:
        """Recorded as 0 or 1, which any score far enough out would match."""
        return math.isinf(self.low) or math.isinf(self.high)

    def distance(self, log_odds: float) -> float:
        return max(self.low - log_odds, log_odds - self.high, 0.0)

    def __neg__(self) -> Interval:
        return Interval(-self.high, -self.low)


def as_rounded(number: Decimal) -> Decimal:
    """A number without the digits that binary arithmetic added after it was rounded.

    0.123 comes out of float32 as 0.12300000339746475, and 1 - 0.9998 as 0.00019997358322143555.
    """
    value = float(number)
    short = Decimal(str(np.float32(value)) if float(np.float32(value)) == value else repr(value))
    for places, noise in ((4, 2 * _FLOAT32_STEP * max(1, abs(value))), (12, 1e-14)):
        if (tidy := round(short, places)) and abs(tidy - short) <= noise:
            return tidy.normalize()
    return short.normalize()


def _places(number: Decimal) -> int:
    return max(0, -int(number.as_tuple().exponent))


@dataclass(frozen=True)
class Rounding:
    scale: Scale
    places: tuple[int, ...]  # each precision that the column uses, coarsest first
    digits: int
    down: bool = False

    def interval(self, number: Decimal) -> Interval:
        """`0.5` may be `0.5000` with its zeros dropped, so it has the coarsest of the column's precisions that fits."""
        own = _places(as_rounded(number))
        places = next((each for each in self.places if each >= own), own)
        largest = {"probability": -1, "percent": 1, "log-odds": 2}[self.scale]
        # A column written with `%.4g` has fewer places in its larger values.
        by_digits = min(number.adjusted(), largest) + 1 - self.digits if number else -places
        step, value = 10.0 ** max(-places, by_digits), float(number)
        low, high = (value, value + step) if self.down else (value - step / 2, value + step / 2)
        if self.scale == "log-odds":
            return Interval(low, high)
        if self.scale == "percent":
            low, high = low / 100, high / 100
        slack = _float32_slack(low, high)
        if low - slack >= 1 or high + slack <= 0:
            return Interval(*[math.copysign(_IMPOSSIBLE, high - 0.5)] * 2)
        return Interval(logit(low - slack), logit(high + slack))

    def __str__(self) -> str:
        if self.places[0] > 6:
            return f"{self.scale}, unrounded"
        how = "rounded down" if self.down else "rounded"
        to = "whole numbers" if self.places == (0,) else f"{' or '.join(map(str, self.places))} places"
        return f"{self.scale}, {how} to {to}"


class RoundingSurvey:
    """Learns a column's rounding from all of its values."""

    def __init__(self) -> None:
        self._counts: Counter[int] = Counter()
        self._values: dict[int, set[Decimal]] = defaultdict(set)
        self._digits = 1

    def add(self, written: Decimal) -> None:
        number = as_rounded(written)
        self._digits = max(self._digits, len(number.as_tuple().digits), number.adjusted() + 1)
        if number not in (0, 1, 100):  # any precision writes these
            self._counts[places := _places(number)] += 1
            if len(self._values[places]) < _FEWEST_VALUES:
                self._values[places].add(number)

    def rounding(self, scale: Scale, down: bool) -> Rounding:
        """The finest precision seen, and each coarser one with more values than dropped zeros explain."""
        used = {max(self._counts, default=0)}
        for places, count in self._counts.items():
            by_chance = sum(n / 10 ** (finer - places) for finer, n in self._counts.items() if finer > places)
            if len(self._values[places]) == _FEWEST_VALUES and count > 3 * by_chance + self._counts.total() / 20:
                used.add(places)
        return Rounding(scale, tuple(sorted(used)), self._digits, down)


def _float32_slack(low: float, high: float) -> float:
    """A float32 softmax is good to two steps. Next to 1 that is much in log-odds, and 1 - p inherits it."""
    on_coarse_grid = math.floor(high / _FLOAT32_STEP) >= math.ceil(low / _FLOAT32_STEP)
    return 2 * _FLOAT32_STEP * (1 if on_coarse_grid or high >= 0.5 else 2 * abs(high))
