"""Learn-then-Test: a threshold whose catch rate holds with 95% confidence, though it was chosen on the data."""

from itertools import count

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import beta, binom

from labcore.stats.budgets import RISK
from labcore.stats.rates import Rate


def learn_then_test(risks: ArrayLike, grid: ArrayLike, catch: float) -> float | None:
    """The most lenient threshold that is certified, or None. A failure is caught if its risk is at or above it.

    `risks` are those of independent failures, and the grid must not depend on them. Thresholds are tested in a fixed
    order, strictest first, up to the first that fails, so trying many costs no confidence.
    """
    ordered, thresholds = np.sort(risks), np.sort(grid)
    passes = binom.cdf(np.searchsorted(ordered, thresholds), len(ordered), 1 - catch) <= RISK
    passed = int(np.logical_and.accumulate(passes).sum())
    return float(thresholds[passed - 1]) if passed else None


def exact_rate(hits: int, total: int) -> Rate:
    """With Clopper and Pearson's bounds, each one-sided at 95%, which are the ones that the test uses."""
    low = beta.ppf(RISK, hits, total - hits + 1) if hits else 0.0
    high = beta.ppf(1 - RISK, hits + 1, total - hits) if hits < total else 1.0
    return Rate(hits=hits, total=total, value=hits / total, low=low, high=high)


def failures_needed(catch: float, miss_rate: float = 0.0) -> int | None:
    """How many it takes to certify `catch`, if this share of them is missed. None if no number would do."""
    if miss_rate >= 0.95 * (1 - catch):
        return None
    return next(total for total in count(1) if binom.cdf(np.ceil(miss_rate * total), total, 1 - catch) <= RISK)
