"""Thresholds that keep a rate within a budget, with 95% confidence."""

import math

import numpy as np
from numpy.typing import ArrayLike

RISK = 0.05


def texts_needed(rate: float) -> int:
    """How many independent texts, none of them flagged, certify this rate."""
    return math.ceil(math.log(RISK) / math.log1p(-rate))


def lowest_certifiable(texts: int) -> float | None:
    return -math.expm1(math.log(RISK) / texts) if texts else None


def certified_ceiling(scores: ArrayLike, groups: ArrayLike, rate: float) -> float:
    """A score that no more than `rate` of new texts will exceed. Infinite if the sample is too small to say.

    A group counts once, with its highest score. The k-th highest of n then falls short of the true quantile with a
    binomial probability, whatever the scores' distribution.
    """
    from scipy.stats import binom

    names, group = np.unique(groups, return_inverse=True)
    highest = np.full(len(names), -np.inf)
    np.maximum.at(highest, group, scores)
    allowed = np.count_nonzero(binom.cdf(np.arange(len(names)), len(names), rate) <= RISK) - 1
    return float(np.sort(highest)[-1 - allowed]) if allowed >= 0 else math.inf
