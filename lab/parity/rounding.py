"""What a written score says about the one that was computed: an interval of log-odds."""

import math
from dataclasses import dataclass
from decimal import Decimal

from lab.files.options import Scale
from labcore.engine.scale import logit

_FLOAT32_STEP = 2.0**-24  # between probabilities from 0.5 to 1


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

    def __neg__(self) -> "Interval":
        return Interval(-self.high, -self.low)


@dataclass(frozen=True)
class Rounding:
    """A column's precision is that of its finest value, since `0.5` may be `0.5000` with the zeros dropped."""

    scale: Scale
    places: int
    digits: int
    down: bool = False

    def interval(self, number: Decimal) -> Interval:
        largest = {"probability": -1, "percent": 1, "log-odds": 2}[self.scale]
        # A column written with `%.4g` has fewer places in its larger values.
        by_digits = min(number.adjusted(), largest) + 1 - self.digits if number else -self.places
        step, value = 10.0 ** max(-self.places, by_digits), float(number)
        low, high = (value, value + step) if self.down else (value - step / 2, value + step / 2)
        if self.scale == "log-odds":
            return Interval(low, high)
        if self.scale == "percent":
            low, high = low / 100, high / 100
        slack = _float32_slack(low, high)
        return Interval(logit(low - slack), logit(high + slack))

    def __str__(self) -> str:
        if self.places > 6:
            return f"{self.scale}, unrounded"
        how = "rounded down" if self.down else "rounded"
        return f"{self.scale}, {how} to " + (f"{self.places} places" if self.places else "whole numbers")


def _float32_slack(low: float, high: float) -> float:
    """A float32 softmax is good to two steps. Next to 1 that is much in log-odds, and 1 - p inherits it."""
    on_coarse_grid = math.floor(high / _FLOAT32_STEP) >= math.ceil(low / _FLOAT32_STEP)
    return 2 * _FLOAT32_STEP * (1 if on_coarse_grid or high >= 0.5 else 2 * high)
