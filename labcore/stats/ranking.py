"""How well scores separate AI from human texts, with intervals from resampling whole groups."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from labcore.engine.scale import logit, sigmoid
from labcore.stats.groups import numbered
from labcore.stats.rates import Estimate, Rate, Z, wilson
from labcore.stats.resampling import FEWEST_GROUPS, Floats, Statistic, resampled

_CALIBRATION_BINS = 10
_TAIL = 10


@dataclass(frozen=True)
class Scored:
    log_odds: Floats
    is_ai: NDArray[np.bool_]
    group: NDArray[np.intp]

    @classmethod
    def of(cls, log_odds: ArrayLike, is_ai: ArrayLike, groups: ArrayLike) -> Self:
        return cls(np.asarray(log_odds, float), np.asarray(is_ai, bool), numbered(groups))

    @property
    def once(self) -> Floats:
        return np.ones(len(self.group))

    @property
    def groups(self) -> int:
        return int(self.group.max()) + 1

    @property
    def fewest_groups(self) -> int:
        """Of the two labels' counts of groups, the smaller."""
        return min(len(np.unique(self.group[side])) for side in (self.is_ai, ~self.is_ai))

    def only(self, rows: NDArray[np.bool_]) -> Self:
        return self.of(self.log_odds[rows], self.is_ai[rows], self.group[rows])

    def resampled(self, statistic: Statistic) -> Floats:
        return resampled(self.group, statistic)

    def area(self, weights: Floats) -> float:
        human, ai = self._by_level(weights)
        pairs = human.sum() * ai.sum()
        return float(ai @ (human.sum() - human.cumsum() + human / 2) / pairs) if pairs else math.nan

    def average_precision(self, weights: Floats) -> float:
        human, ai = self._by_level(weights)
        precision = ai.cumsum() / np.maximum(1e-12, (human + ai).cumsum())
        return float(ai @ precision / ai.sum()) if human.sum() * ai.sum() else math.nan

    def caught(self, weights: Floats, false_alarms: float) -> float:
        """The share of AI texts above the lowest threshold that keeps false alarms within this rate."""
        human, ai = self._by_level(weights)
        if not human.sum() * ai.sum():
            return math.nan
        return float(ai[human.cumsum() <= false_alarms * human.sum() + 1e-9].sum() / ai.sum())

    def roc(self) -> tuple[Floats, Floats]:
        human, ai = (np.append(0, side.cumsum()) / side.sum() for side in self._by_level(self.once))
        return human, ai

    def _by_level(self, weights: Floats) -> tuple[Floats, Floats]:
        """The weight of each label at each distinct score, highest first."""
        human, ai = (np.bincount(self._level, weights * side).astype(float) for side in (~self.is_ai, self.is_ai))
        return human, ai

    @cached_property
    def _level(self) -> NDArray[np.intp]:
        return np.unique(-self.log_odds, return_inverse=True)[1]


def area_within(scored: Scored, strata: ArrayLike) -> Statistic:
    """The AUROC over only those pairs of texts that share a stratum."""
    levels, level = np.unique(np.column_stack([numbered(strata), scored.log_odds]), axis=0, return_inverse=True)
    stratum = levels[:, 0].astype(int)

    def area(weights: Floats) -> float:
        human, ai = (np.bincount(level, weights * side) for side in (~scored.is_ai, scored.is_ai))
        humans = np.bincount(stratum, human)
        below = human.cumsum() - human / 2 - (humans.cumsum() - humans)[stratum]
        pairs = ai @ humans[stratum]
        return float(ai @ below / pairs) if pairs else math.nan

    return area


def auroc(scored: Scored, area: Statistic | None = None) -> Estimate:
    return _area_estimate(scored, area or scored.area)


def aupr(scored: Scored) -> Estimate | None:
    """Average precision. Unlike the AUROC, it rises with the share of AI texts."""
    enough = scored.fewest_groups and scored.groups >= FEWEST_GROUPS
    return _area_estimate(scored, scored.average_precision) if enough else None


def _area_estimate(scored: Scored, area: Statistic) -> Estimate:
    """It is known only as well as the rarer label is, however many groups the other has."""
    value, values = area(scored.once), scored.resampled(area)
    if not 0 < value < 1 or not np.ptp(values):  # every resample agrees, which a small sample does by luck
        low, high = wilson(value, scored.fewest_groups)
        return Estimate(value=value, low=low, high=high)
    # Near 1 the percentiles alone are too narrow on the low side. The same spread on the logit scale is not.
    reach = Z * values.std() / (value * (1 - value))
    low, high = np.quantile(values, [0.025, 0.975])
    found = Estimate(value=value, low=min(low, sigmoid(logit(value) - reach)), high=max(high, value))
    return found.widened(scored.fewest_groups)


def catch(scored: Scored, false_alarms: float) -> tuple[Rate, int]:
    """AI texts caught within a false-alarm rate, and how many human texts that threshold flags.

    Wilson's interval takes the threshold as given. It was estimated too, so the resamples widen the interval.
    """
    humans = np.sort(scored.log_odds[~scored.is_ai])[::-1]
    ceiling = humans[math.floor(false_alarms * len(humans) + 1e-9)]
    rate = Rate.among(scored.log_odds[scored.is_ai] > ceiling, scored.group[scored.is_ai])
    values = scored.resampled(lambda weights: scored.caught(weights, false_alarms))
    low, high = np.quantile(values, [0.025, 0.975])
    low = min(low, np.mean(scored.log_odds[scored.is_ai] > _highest_plausible(humans, false_alarms)))
    widened = rate.model_copy(update={"low": min(rate.low, float(low)), "high": max(rate.high, float(high))})
    return widened, int((humans > ceiling).sum())


def _highest_plausible(humans: Floats, false_alarms: float) -> float:
    """No resample can see past the highest human score, though in a small sample the true threshold may lie there.

    An exponential tail through the highest scores says how far past.
    """
    enough = math.log(0.025) / math.log1p(-false_alarms)
    if len(humans) >= enough or len(humans) < 2:
        return -math.inf
    tail = humans[: _TAIL + 1]
    return float(tail[0] + (tail[:-1] - tail[-1]).mean() * math.log(enough / len(humans)))


def calibration_error(scored: Scored) -> Estimate:
    """The mean gap between stated and observed probability, over ten bins of equal width."""
    probability = np.array([sigmoid(value) for value in scored.log_odds])
    bins = np.minimum((probability * _CALIBRATION_BINS).astype(int), _CALIBRATION_BINS - 1)

    def gaps(weights: Floats) -> Floats:
        return np.asarray(np.bincount(bins, weights * (probability - scored.is_ai)) / weights.sum())

    seen = gaps(scored.once)
    value = float(np.abs(seen).sum())
    # Noise only adds to a sum of absolute gaps, so percentiles would miss a small true value. This bounds the noise.
    noise = float(np.quantile(scored.resampled(lambda weights: np.abs(gaps(weights) - seen).sum()), 0.95))
    return Estimate(value=value, low=max(0, value - noise), high=min(1, value + noise)).widened(scored.groups)


def paired_difference(scored: Scored, first: Statistic, second: Statistic) -> Estimate:
    """`second` less `first`, on the same resamples."""
    before = first(scored.once)
    value = second(scored.once) - before
    values = scored.resampled(lambda weights: second(weights) - first(weights))
    low, high = np.quantile(values, [0.025, 0.975])
    reach = Z * float(values.std())
    # Every resample agrees, which a small sample does by luck: two that are perfect on it need not be equal.
    if not np.ptp(values) and (value or before in (0, 1)):
        reach = 1 - wilson(1, scored.fewest_groups)[0]
    found = Estimate(value=value, low=min(low, value - reach), high=max(high, value + reach))
    return found.widened(scored.fewest_groups, least=-1)
