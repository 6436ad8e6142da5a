"""A small head over a guard's signals: a logistic model of where the judge objects."""

from collections.abc import Sequence

import numpy as np
from sklearn.linear_model import LogisticRegression

from guards.settings import Weights
from lab.distil.labelled import Labelled
from lab.distil.trials import Observation
from labcore.engine.scale import sigmoid
from labcore.stats.groups import numbered
from labcore.stats.resampling import Floats

_FOLDS = 5
_PENALTY = 1 / 0.3
_FEWEST = 10  # of failures, and of good rewrites

Trial = tuple[Labelled, Observation]


def fit_head(trials: Sequence[Trial], plain: Weights) -> tuple[Weights, Floats] | None:
    """The head, and each pair's risk from a head that never saw its source. None if there is too little to fit."""
    for failed in (True, False):
        if len({each.cluster for each, seen in trials if each.failed == failed and seen.findings}) < _FEWEST:
            return None
    folds = numbered([each.cluster for each, _ in trials]) % _FOLDS
    heads = [
        _fit([trial for trial, own in zip(trials, folds, strict=True) if own != fold], plain) for fold in range(_FOLDS)
    ]
    held_out = [seen.risk(heads[fold]) for (_, seen), fold in zip(trials, folds, strict=True)]
    return _fit(trials, plain), np.array(held_out)


def _fit(trials: Sequence[Trial], plain: Weights) -> Weights:
    rows = [row for each, seen in trials for row in _lessons(each, seen, plain)]
    names = sorted(rows[0][0])
    signals, targets = np.array([[own[name] for name in names] for own, _ in rows]), np.array([p for _, p in rows])
    centre, spread = signals.mean(0), signals.std(0) + 1e-9
    # A soft label is a row on each side, weighted by its probability.
    model = LogisticRegression(alpha=_PENALTY, max_iter=1_000).fit(
        np.tile((signals - centre) / spread, (2, 1)), np.repeat([True, False], len(rows)), np.r_[targets, 1 - targets]
    )
    weights = (model.coef_[0] / spread).round(4)
    bias = round(float(model.intercept_[0] - weights @ centre), 4)
    return Weights(bias=bias, signals=dict(zip(names, weights.tolist(), strict=True)))


def _lessons(labelled: Labelled, seen: Observation, plain: Weights) -> list[tuple[dict[str, float], float]]:
    signals = [dict(finding.signals) for finding in seen.findings]
    if labelled.judgement and len(labelled.judgement.bad) == len(signals) > 1:  # it answered for each claim
        return list(zip(signals, map(sigmoid, labelled.judgement.bad), strict=True))
    if labelled.failed:  # somewhere, and most likely where the student is most doubtful
        return [(own, 1.0) for own in sorted(signals, key=plain.risk)[-1:]]
    return [(own, 0.0) for own in signals]
