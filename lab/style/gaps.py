"""How the labels differ on the fitting texts, and so what each feature weighs."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from lab.style.results import Gap
from lab.style.samples import FEATURES, Resamples, Sample, cohens_d, pooled_deviation, ratio
from labcore.engine.errors import BadInput
from labcore.engine.restyle import Step
from labcore.stats.rates import Estimate
from labcore.stats.resampling import Floats

# A handful of texts with a rare marker can keep an interval off 0, and fit nothing that holds on others.
_NEGLIGIBLE = 0.1
_RAISED_BY: dict[str, Step] = {
    "filler_rate": "fillers",
    "words_per_sentence": "joins",
    "sentence_length_cv": "interjections",
    "hedge_rate": "hedges",
    "cushion_rate": "cushions",
    "self_correction_rate": "self_corrections",
}
_LOWERED_BY: dict[str, Step] = {"words_per_sentence": "splits"}


def step_of(feature: str, d: Estimate | None) -> Step:
    """The step that would move it toward the human texts, or else the only one that it has."""
    return _LOWERED_BY[feature] if d and d.value < 0 and feature in _LOWERED_BY else _RAISED_BY[feature]


@dataclass(frozen=True)
class Gaps:
    d: dict[str, Estimate | None]
    per_deviation: Floats  # turns a feature's units into pooled standard deviations; 0 if it does not vary

    @classmethod
    def of(cls, human: Sample, ai: Sample, resamples: Resamples) -> Self:
        d = resamples.of(partial(cohens_d, human, ai))
        if not np.nansum(np.abs(d[0])) > 1e-9:
            raise BadInput("Cohen's d is 0 or has no meaning for all six features. Check the texts and their labels.")
        d[1:] = np.nan_to_num(d[1:])  # a resample that misses the few texts with a marker finds no gap
        deviation = pooled_deviation(human, ai, resamples.whole)[0]
        return cls(
            {name: None if np.isnan(d[0, n]) else resamples.estimate(d[:, n]) for n, name in enumerate(FEATURES)},
            np.nan_to_num(ratio(np.ones_like(deviation), deviation)),
        )

    @property
    def weights(self) -> Floats:
        sizes = np.array([abs(d.value) if d else 0.0 for d in self.d.values()])
        return np.asarray(sizes / sizes.sum())

    def kind(self, feature: str) -> Gap:
        d = self.d[feature]
        if d is None or d.low <= 0 <= d.high or abs(d.value) < _NEGLIGIBLE:
            return "none"
        return "mendable" if d.value > 0 or feature in _LOWERED_BY else "wrong_way"

    @property
    def steps(self) -> list[Step]:
        """Those that have something to mend. No text is edited to close a gap that may be chance."""
        return [step_of(feature, d) for feature, d in self.d.items() if self.kind(feature) == "mendable"]
