"""Texts as points in the six features, and figures of them under many resamples at once."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from labcore.engine.restyle import STEPS, Draft, Rates, Step
from labcore.engine.sentences import sentence_spans
from labcore.engine.style import Style, Tally
from labcore.stats.rates import Estimate
from labcore.stats.resampling import RESAMPLES, Floats

FEATURES = tuple(Style.model_fields)
_AT_ONCE = 100  # resamples


class Rewrites:
    """The styles of a text's rewrites. Most rates give a rewrite, or sentences, that others gave already."""

    def __init__(self, text: str, seed: int) -> None:
        self.draft = Draft.of(text, seed)
        self._tally = cache(Tally.of)
        self._known: dict[tuple[int, ...], list[float]] = {}

    def at(self, rates: Rates) -> list[float]:
        return self.after(self.draft.counts(rates))

    def after(self, counts: Mapping[Step, int]) -> list[float]:
        if (key := tuple(counts[step] for step in STEPS)) not in self._known:
            text = self.draft.written(counts)
            self._known[key] = Style.tallied([self._tally(text[a:b]) for a, b in sentence_spans(text)]).vector
        return self._known[key]


@dataclass(frozen=True)
class Sample:
    """Its methods take how many times each group counts, a resample to a row, and answer with a row for each."""

    values: Floats  # a row for each text, a column for each feature
    group: NDArray[np.intp] | None  # None for texts that are not resampled

    def size(self, times: Floats) -> Floats:
        return np.asarray(self._counts(times).sum(1, keepdims=True))

    def mean(self, times: Floats) -> Floats:
        return self._counts(times) @ self.values / self.size(times)

    def squares(self, times: Floats) -> Floats:
        """About the mean."""
        centred = Sample(self.values - self.values[0], self.group)  # so that a constant gives exactly 0
        spread = Sample(centred.values**2, self.group).mean(times) - centred.mean(times) ** 2
        return np.maximum(spread, 0) * self.size(times)

    def cdf(self, times: Floats, feature: int, at: Floats) -> Floats:
        order = np.argsort(self.values[:, feature], kind="stable")
        below = np.pad(self._counts(times)[:, order].cumsum(1), ((0, 0), (1, 0)))
        return np.asarray(below[:, self.values[order, feature].searchsorted(at, "right")] / below[:, -1:])

    def _counts(self, times: Floats) -> Floats:
        return np.ones((1, len(self.values))) if self.group is None else times[:, self.group]


def pooled_deviation(a: Sample, b: Sample, times: Floats) -> Floats:
    return np.sqrt((a.squares(times) + b.squares(times)) / (a.size(times) + b.size(times) - 2))


def cohens_d(a: Sample, b: Sample, times: Floats) -> Floats:
    return ratio(a.mean(times) - b.mean(times), pooled_deviation(a, b, times))


def wasserstein(a: Sample, b: Sample, times: Floats) -> Floats:
    """The area between the two distribution functions."""
    gaps = (cdf_gap(a, b, times, feature) for feature in range(len(FEATURES)))
    return np.stack([np.abs(gap[:, :-1]) @ np.diff(at) for at, gap in gaps], 1)


def cdf_gap(a: Sample, b: Sample, times: Floats, feature: int) -> tuple[Floats, Floats]:
    """Every value that either takes, and the difference of their distribution functions there."""
    at = np.union1d(a.values[:, feature], b.values[:, feature])
    return at, a.cdf(times, feature, at) - b.cdf(times, feature, at)


def ratio(part: Floats, whole: Floats) -> Floats:
    """NaN where the whole is nothing, or only what rounding leaves of nothing."""
    return part / np.where(whole > 1e-12, whole, np.nan)


@dataclass(frozen=True)
class Resamples:
    """Of whole groups. Every figure is taken on the same ones, so that any difference of two is paired."""

    groups: int

    @property
    def whole(self) -> Floats:
        return np.ones((1, self.groups))

    def of(self, figure: Callable[[Floats], Floats]) -> Floats:
        """The figure on the texts as they are, and then on each resample."""
        random, even = np.random.default_rng(0), np.full(self.groups, 1 / self.groups)
        draws = (random.multinomial(self.groups, even, _AT_ONCE).astype(float) for _ in range(RESAMPLES // _AT_ONCE))
        with np.errstate(invalid="ignore", divide="ignore"):  # a resample can miss every text of a label
            return np.concatenate([figure(self.whole), *map(figure, draws)])

    def estimate(self, values: Floats, least: float = -np.inf, most: float = np.inf) -> Estimate:
        value, (low, high) = values[0], np.nanquantile(values[1:], [0.025, 0.975])
        return Estimate(value=value, low=min(low, value), high=max(high, value)).widened(self.groups, least, most)
