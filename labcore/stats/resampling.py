"""Intervals for any figure, from resampling whole groups."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from labcore.stats.groups import numbered
from labcore.stats.rates import Estimate

RESAMPLES = 1_000
FEWEST_GROUPS = 5

Floats = NDArray[np.float64]
Statistic = Callable[[Floats], float]
"""A figure, given how many times each row counts. NaN where it has no meaning."""


def resampled(group: NDArray[np.intp], statistic: Statistic) -> Floats:
    """The same resamples each time, so that two systems on the same rows are paired."""
    random, groups = np.random.default_rng(0), int(group.max()) + 1
    draws = (np.bincount(random.integers(groups, size=groups), minlength=groups) for _ in range(RESAMPLES))
    values = np.array([statistic(draw[group].astype(float)) for draw in draws])
    return np.compress(~np.isnan(values), values)


def estimate(groups: ArrayLike, statistic: Statistic, least: float = -np.inf, most: float = np.inf) -> Estimate | None:
    """None if the figure has no meaning here, or there are too few groups to show its spread."""
    group = numbered(groups)
    count = len(np.unique(group))
    if count < FEWEST_GROUPS or np.isnan(value := statistic(np.ones(len(group)))):
        return None
    low, high = np.quantile(resampled(group, statistic), [0.025, 0.975])
    return Estimate(value=value, low=min(low, value), high=max(high, value)).widened(count, least, most)


def median(values: ArrayLike, groups: ArrayLike, within: float = np.inf) -> Estimate | None:
    return estimate(groups, lambda weights: float(np.median(np.repeat(values, weights.astype(int)))), -within, within)


def share(part: ArrayLike, whole: ArrayLike, groups: ArrayLike, least: float = 0, most: float = 1) -> Estimate | None:
    """One sum over another."""
    parts, wholes = np.asarray(part, float), np.asarray(whole, float)
    return estimate(
        groups, lambda weights: weights @ parts / total if (total := weights @ wholes) else np.nan, least, most
    )


def correlation(x: Floats, y: Floats, groups: ArrayLike) -> Estimate | None:
    def pearson(weights: Floats) -> float:
        (xx, xy), (_, yy) = np.cov(x, y, aweights=weights, ddof=0)
        return float(xy / np.sqrt(xx * yy)) if np.ptp(x[weights > 0]) and np.ptp(y[weights > 0]) else np.nan

    return estimate(groups, pearson, -1, 1)


def rank_correlation(x: ArrayLike, y: ArrayLike, groups: ArrayLike) -> Estimate | None:
    return estimate(groups, lambda w: spearman(*(np.repeat(each, w.astype(int)) for each in (x, y))), -1, 1)


def spearman(x: ArrayLike, y: ArrayLike) -> float:
    """NaN if either side is constant."""
    from scipy.stats import rankdata

    ranks = rankdata([x, y], axis=1)
    return float(np.corrcoef(ranks)[0, 1]) if np.ptp(ranks, axis=1).all() else np.nan
