"""A rate carries its count and a 95% interval."""

import math
from statistics import NormalDist
from typing import Self

from labcore.engine.values import Value

Z = NormalDist().inv_cdf(0.975)


class Rate(Value):
    hits: int
    total: int
    value: float
    low: float
    high: float

    @classmethod
    def of(cls, hits: int, total: int) -> Self:
        low, high = wilson(hits / total, total)
        return cls(hits=hits, total=total, value=hits / total, low=low, high=high)

    def __str__(self) -> str:
        return f"{self.hits:,} of {self.total:,} ({self.value:.1%}; {self.low:.1%} to {self.high:.1%})"


def wilson(share: float, size: float) -> tuple[float, float]:
    pull = Z**2 / size
    centre = (share + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return (centre - reach if share > 0 else 0.0), (centre + reach if share < 1 else 1.0)
