"""How near rewrites come to human texts that the rates were not fitted to."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from lab.style.gaps import Gaps
from lab.style.results import Alignment, KsTest, Variant
from lab.style.samples import Resamples, Sample, cdf_gap, ratio, wasserstein
from labcore.engine.errors import BadInput
from labcore.stats.resampling import Floats


class Yardstick:
    """The held-out human texts, and how far from them the AI texts are as they stand."""

    def __init__(self, human: Sample, ai: Sample, gaps: Gaps, resamples: Resamples) -> None:
        self._human, self._gaps, self._resamples = human, gaps, resamples
        self._known: dict[bytes, Floats] = {}  # a step that is off leaves the same rewrites as the full pipeline
        self._before = self._distances(ai)
        if self.alignment(ai, gaps.weights) is None:
            raise BadInput("the held-out human and AI texts do not differ in style. Give more texts.")

    def alignment(self, rewritten: Sample, weights: ArrayLike) -> Alignment | None:
        """None if no feature with a weight has a gap to close."""
        scores = self._scores(rewritten, weights)
        return None if np.isnan(scores[0]).any() else self._estimated(scores, least=0)

    def variant(self, rewritten: Sample, full: Sample) -> Variant:
        scores, distance = self._scores(rewritten, self._gaps.weights), self._distance(rewritten)
        return Variant(
            alignment=self._estimated(scores, least=0),
            drop=self._estimated(self._scores(full, self._gaps.weights) - scores, least=-1),
            distance=self._resamples.estimate(distance, least=0),
            added_distance=self._resamples.estimate(distance - self._distance(full)),
        )

    def ks_test(self, sample: Sample, feature: int) -> KsTest:
        """The usual p-value needs independent texts and no ties, and neither holds. This one is from the resamples."""
        _, seen = cdf_gap(sample, self._human, self._resamples.whole, feature)

        def largest(times: Floats) -> Floats:
            _, gap = cdf_gap(sample, self._human, times, feature)
            return np.stack([np.abs(gap).max(1), np.abs(gap - seen).max(1)], 1)

        statistic, by_chance = self._resamples.of(largest).T
        return KsTest(
            statistic=self._resamples.estimate(statistic, 0, 1),
            p_value=(1 + np.sum(~(by_chance[1:] < statistic[0] - 1e-12))) / len(by_chance),
        )

    def _scores(self, rewritten: Sample, weights: ArrayLike) -> Floats:
        """Mean and distribution alignment. A feature with no gap to divide by gives its weight to the others."""
        each = np.maximum(0, 1 - ratio(self._distances(rewritten), self._before))
        counted = np.asarray(weights) * ~np.isnan(each)
        return ratio(np.nansum(counted * each, 2), counted.sum(2))

    def _distance(self, rewritten: Sample) -> Floats:
        return self._distances(rewritten)[:, 1] @ self._gaps.per_deviation

    def _distances(self, sample: Sample) -> Floats:
        """From the human texts. The axes: resample; gap in means or Wasserstein distance; feature."""
        if (key := sample.values.tobytes()) not in self._known:
            self._known[key] = self._resamples.of(partial(self._measured, sample))
        return self._known[key]

    def _measured(self, sample: Sample, times: Floats) -> Floats:
        means = np.abs(sample.mean(times) - self._human.mean(times))
        return np.stack([means, wasserstein(sample, self._human, times)], 1)

    def _estimated(self, scores: Floats, least: float) -> Alignment:
        mean, distribution = (self._resamples.estimate(each, least, 1) for each in scores.T)
        return Alignment(mean=mean, distribution=distribution)
