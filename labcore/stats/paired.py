"""Two systems on the same texts: which got more of them right, and could that be chance?"""

import math
from collections import Counter
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.signal import convolve
from scipy.stats import binom, norm

from labcore.engine.values import Value
from labcore.stats.groups import numbered
from labcore.stats.rates import Estimate, Z

_LEVEL = 0.05
_POWER = 0.8


class Paired(Value):
    rows: int
    only_a: int
    only_b: int
    p_value: float
    difference: Estimate  # B's share right, less A's
    texts_to_tell: int | None  # if a difference is seen but not significant

    @property
    def significant(self) -> bool:
        return self.p_value < _LEVEL

    @property
    def b_is_worse(self) -> bool:
        return self.only_a > self.only_b and self.significant

    @classmethod
    def of(cls, a_right: ArrayLike, b_right: ArrayLike, groups: ArrayLike) -> Self:
        change = np.asarray(b_right, int) - np.asarray(a_right, int)
        group = numbered(groups)
        sizes, nets = np.bincount(group), np.bincount(group, change)
        rows, mean = len(change), float(change.mean())
        # The variance that resampling groups would give, with one more group gone each way (Bonett and Price),
        # so that two systems that never differed on a few texts are not called equal.
        spread = ((nets - sizes * mean) ** 2).sum()
        reach = Z * math.sqrt(spread + 2 * (sizes @ sizes) / len(sizes)) / rows
        p_value = mcnemar(nets.astype(int).tolist())
        low, high = mean - reach, mean + reach
        if p_value >= _LEVEL:  # the exact test has the last word on whether 0 is ruled out
            low, high = min(low, 0), max(high, 0)
        enough = (Z + norm.ppf(_POWER)) ** 2 * (nets @ nets) / rows / mean**2 if mean and p_value >= _LEVEL else None
        return cls(
            rows=rows,
            only_a=int((change < 0).sum()),
            only_b=int((change > 0).sum()),
            p_value=p_value,
            difference=Estimate(value=mean, low=low, high=high).widened(len(sizes), least=-1),
            texts_to_tell=enough and math.ceil(enough),
        )


def mcnemar(nets: list[int]) -> float:
    """The exact two-sided test, where chance swaps the systems for a whole group at a time.

    `nets` holds each group's wins less its losses. With one row to a group this is McNemar's binomial test.
    """
    chances = np.ones(1)  # of each total that the groups which go B's way can add up to
    for size, count in Counter(abs(net) for net in nets if net).items():
        step = np.zeros(size * count + 1)
        step[::size] = binom.pmf(np.arange(count + 1), count, 0.5)
        chances = convolve(chances, step, method="direct")
    losing_side = (sum(map(abs, nets)) - abs(sum(nets))) // 2
    return min(1.0, 2 * float(chances[: losing_side + 1].sum()))
