"""Fitting a head, and judging it on texts that it was not fitted on."""

import logging
from collections.abc import Sequence

import numpy as np
from sklearn.linear_model import LogisticRegression

from lab.models.head import Head
from lab.training.features import Windows
from lab.training.labels import FOLDS, Labels, Mask
from labcore.stats.ranking import Scored, auroc
from labcore.stats.rates import Estimate
from labcore.stats.resampling import Floats

log = logging.getLogger(__name__)

_PRIOR_TOKENS = 50.0
_FEWEST_LEFT_OUT = 20


class HeadFitter:
    def __init__(self, windows: Windows, labels: Labels, regularisation: float) -> None:
        self._windows, self._labels, self._regularisation = windows, labels, regularisation
        self._design = windows.features.astype(np.float32)
        self._centre, self._spread = self._design.mean(0), self._design.std(0) + 1e-6
        self._design -= self._centre
        self._design /= self._spread
        self._design *= (windows.tokens / (windows.tokens + _PRIOR_TOKENS))[:, None]
        self._share = windows.share

    def head(self, depth: int, layers: int) -> Head:
        model = self._fit(np.ones_like(self._labels.is_ai))
        weights = (model.coef_[0] / self._spread).astype(np.float32)
        offset = -float(weights.astype(float) @ self._centre)
        return Head(depth, weights.reshape(layers, -1), offset, float(model.intercept_[0]), _PRIOR_TOKENS)

    def held_out(self) -> Floats:
        """Each text's raw score, from a head fitted without its cluster."""
        folds = self._labels.folds
        scores = np.array([self._scores(self._fit(folds != fold)) for fold in range(FOLDS)])
        return np.asarray(scores[folds, np.arange(len(folds))])

    def left_out(self, values: Sequence[str | None]) -> dict[str, Estimate]:
        """For each value of a column, the AUROC on its texts of a head that saw none of them.

        A value with one label alone, such as a generator, is set against a fifth of the other label's texts.
        """
        is_ai, found = self._labels.is_ai, {}
        for value in sorted(set(filter(None, values))):
            tested = np.array([each == value for each in values])
            enough = tested.sum() >= _FEWEST_LEFT_OUT
            if len(set(is_ai[tested])) == 1:
                tested |= (is_ai != is_ai[tested][0]) & (self._labels.folds == 0)
            if enough and len(set(is_ai[~tested])) == len(set(is_ai[tested])) == 2:
                scores = self._scores(self._fit(~tested))
                found[value] = auroc(Scored.of(scores[tested], is_ai[tested], self._labels.clusters[tested]))
            else:
                log.warning(
                    'No figure for "%s": it has under %d texts, or all of one label\'s.', value, _FEWEST_LEFT_OUT
                )
        return found

    def _fit(self, texts: Mask) -> LogisticRegression:
        chosen = texts[self._windows.text]
        is_ai, weights = self._labels.is_ai[self._windows.text[chosen]], self._share[chosen]
        weights = weights / np.where(is_ai, weights[is_ai].sum(), weights[~is_ai].sum()) / 2  # each label weighs half
        model = LogisticRegression(alpha=self._regularisation, max_iter=500, tol=1e-4)
        return model.fit(self._design[chosen], is_ai, weights)

    def _scores(self, model: LogisticRegression) -> Floats:
        return np.bincount(self._windows.text, model.decision_function(self._design) * self._share).astype(float)
