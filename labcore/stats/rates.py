"""A rate carries its count and a 95% interval."""

import math
from statistics import NormalDist
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from labcore.engine.values import Value
from labcore.stats.groups import numbered

Z = NormalDist().inv_cdf(0.975)


class Estimate(Value):
    value: float
    low: float
    high: float

    def widened(self, groups: int, least: float = 0.0, most: float = 1.0) -> Self:
        """For an interval that was measured on this many groups. One group shows no spread, and so bounds nothing."""
        if groups < 2:
            return self.model_copy(update={"low": least, "high": most})
        low, high = (self.value + (end - self.value) * _stretch(groups) for end in (self.low, self.high))
        return self.model_copy(update={"low": max(least, low), "high": min(most, high)})

    def __str__(self) -> str:
        return f"{self:.3f}"

    def __format__(self, style: str) -> str:
        return f"{self.value:{style}} ({self.low:{style}} to {self.high:{style}})" if style else str(self)


class Rate(Estimate):
    hits: int
    total: int

    @classmethod
    def of(cls, hits: int, total: int, design_effect: float = 1.0) -> Self:
        low, high = wilson(hits / total, total / design_effect)
        return cls(hits=hits, total=total, value=hits / total, low=low, high=high)

    @classmethod
    def among(cls, hit: ArrayLike, groups: ArrayLike) -> Self:
        """Rows of one group tend to go the same way, so they count for fewer than they are."""
        group = numbered(groups)
        sizes, hits = np.bincount(group), np.bincount(group, np.asarray(hit, float))
        total, share = int(sizes.sum()), hits.sum() / sizes.sum()
        worst = float(sizes @ sizes) / total  # if each group went all one way
        seen = ((hits - sizes * share) ** 2).sum() / (total * share * (1 - share)) if 0 < share < 1 else worst
        # A few events say little about how they cluster, so the worst case counts as two more.
        events = min(np.count_nonzero(hits), np.count_nonzero(sizes - hits))
        effect = (events * seen + 2 * worst) / (events + 2)
        return cls.of(round(hits.sum()), total, 1.0 if worst == 1 else max(1.0, float(effect)))

    def __str__(self) -> str:
        return f"{self.hits:,} of {self.total:,} ({self.value:.1%}; {self.low:.1%} to {self.high:.1%})"


def _stretch(groups: int) -> float:
    """How much wider an interval must be when its spread was itself estimated from this few groups."""
    from scipy.special import stdtrit

    return float(stdtrit(groups - 1, 0.975)) / Z * math.sqrt(groups / (groups - 1))


def wilson(share: float, size: float) -> tuple[float, float]:
    pull = Z**2 / size
    centre = (share + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return (centre - reach if share > 0 else 0.0), (centre + reach if share < 1 else 1.0)
