"""How well features predict something on groups that were held out, pooled and within source."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, clone
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler

from labcore.engine.values import Value
from labcore.stats.groups import numbered
from labcore.stats.ranking import Scored, area_within, auroc
from labcore.stats.rates import Estimate
from labcore.stats.resampling import FEWEST_GROUPS, Floats, estimate

FOLDS = 5
# A spread in log-odds below this is arithmetic, not opinion.
NOISE = 1e-4


class Separation(Value):
    """None where the data cannot show it."""

    name: str
    paragraphs: int
    pooled: Estimate | None
    within_source: Estimate | None


def centred(values: ArrayLike, sources: Sequence[str]) -> Floats:
    """Less the mean of each one's source."""
    array, source = np.array(values, float), numbered(sources)
    sums = np.zeros((source.max() + 1, *array.shape[1:]))
    np.add.at(sums, source, array)
    return np.asarray(array - (sums.T / np.bincount(source)).T[source])


def variance_explained(features: ArrayLike, target: ArrayLike, groups: Sequence[str], seed: int) -> Estimate | None:
    """R² of a linear model on numbers, or on names. Features that only add noise explain 0."""
    x, y = np.asarray(features), np.asarray(target, float)
    if len(set(groups)) < 2 * FOLDS or y.std() < NOISE:
        return None
    if x.dtype.kind == "f":
        model = make_pipeline(_scaling(), RidgeCV(np.geomspace(0.1, 1000, 9)))
    else:
        model = make_pipeline(OneHotEncoder(handle_unknown="ignore"), Ridge(alpha=0.1))
    predicted = cross_val_predict(model, x, y, groups=groups, cv=_folds(seed))
    missed = (y - predicted) ** 2

    def explained(weights: Floats) -> float:
        spread = weights @ (y - np.average(y, weights=weights)) ** 2
        return 1 - weights @ missed / spread if spread else np.nan

    return _for_fitting(estimate(groups, explained))


def held_out_scores(
    features: ArrayLike, above: NDArray[np.bool_], groups: Sequence[str], seed: int, model: BaseEstimator | None = None
) -> Floats | None:
    """Each row's score from a logistic model that never saw its group."""
    if min(len(set(np.compress(side, groups))) for side in (above, ~above)) < FEWEST_GROUPS:
        return None
    model = model or make_pipeline(_scaling(), LogisticRegression(class_weight="balanced"))
    x, scores = np.asarray(features), np.zeros(len(above))
    for seen, unseen in _folds(seed).split(x, groups=groups):
        if above[seen].all() or not above[seen].any():
            return None
        scores[unseen] = clone(model).fit(x[seen], above[seen]).decision_function(x[unseen])
    return scores


def held_out_area(
    scores: Floats | None, above: NDArray[np.bool_], groups: Sequence[str], sources: Sequence[str] | None = None
) -> Estimate | None:
    return _for_fitting(area(scores, above, groups, sources))


def area(
    scores: ArrayLike | None, above: NDArray[np.bool_], groups: Sequence[str], sources: Sequence[str] | None = None
) -> Estimate | None:
    """The AUC. With sources, only texts of one source are compared, and a source with one side alone is left out."""
    if scores is None or not len(above):
        return None
    source = numbered(sources or [""] * len(above))
    kept = np.isin(source, np.intersect1d(source[above], source[~above]))
    if min(len(set(np.compress(kept & side, groups))) for side in (above, ~above)) < FEWEST_GROUPS:
        return None
    scored = Scored.of(np.compress(kept, scores), above[kept], np.compress(kept, groups))
    return auroc(scored, area_within(scored, source[kept]))


def _for_fitting(found: Estimate | None) -> Estimate | None:
    """Resampling held-out scores takes the fitted models as given. They vary too, by up to as much again."""
    if found is None:
        return None
    ends = (found.value + (end - found.value) * np.sqrt(2) for end in (found.low, found.high))
    value, low, high = np.clip([found.value, *ends], 0, 1)
    return Estimate(value=value, low=low, high=high)


def _scaling() -> Pipeline:
    """Held to the range that was seen: one text without a full stop would otherwise decide the whole figure."""
    return make_pipeline(MinMaxScaler(clip=True), StandardScaler())


def _folds(seed: int) -> GroupKFold:
    return GroupKFold(FOLDS, shuffle=True, random_state=seed)
