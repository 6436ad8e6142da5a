"""How well the texts' surface gives their labels away. A detector that learns that grades well, and is useless."""

import math
import re
from collections.abc import Sequence

import numpy as np
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_predict

from labcore.engine.normalisation import TOKENISED_SPACE
from labcore.stats.ranking import Scored, auroc
from labcore.stats.rates import Estimate
from testsets.examples import words
from testsets.sampling import Drawn

_FOLDS = 5
_MOST_ROWS = 4_000

_MARKS = {
    "line breaks": [r"\n", r"\n\s*\n", r"[a-z,]\n[a-z]", r"\A\s", r"\s\Z"],
    "spacing": [TOKENISED_SPACE, r"  ", r"[a-z][.!?][A-Z]", "[\u00a0\t]"],
    "quote style": ["[\u2018\u2019]", "[\u201c\u201d]", "'", '"', "``"],
}
_TELLS = ("length", *_MARKS, "stock opening")


def audit(rows: Sequence[Drawn]) -> dict[str, Estimate]:
    """Cross-validated AUROC from each kind of tell alone, and from all. Empty if a label has too few clusters."""
    rows = rows[:: len(rows) // _MOST_ROWS + 1]
    is_ai = np.array([row.example.label == "ai" for row in rows])
    clusters = np.array([row.cluster for row in rows])
    folds = list(GroupKFold(_FOLDS).split(is_ai, groups=clusters)) if len(set(clusters)) >= 2 * _FOLDS else []
    if not folds or any(len(set(is_ai[train])) < 2 for train, _ in folds):
        return {}

    def told(features: list[dict[str, float]]) -> Estimate:
        matrix = DictVectorizer().fit_transform(features)
        model = LogisticRegression(class_weight="balanced", max_iter=1000)  # so that folds share one scale
        guesses = cross_val_predict(model, matrix, is_ai, cv=folds, method="decision_function")
        return auroc(Scored.of(guesses.round(2), is_ai, clusters))

    found = {tell: told([_features(row.example.text, [tell]) for row in rows]) for tell in _TELLS}
    found["spacing, before repair"] = told([_features(row.original, ["spacing"]) for row in rows])
    return found | {"all together": told([_features(row.example.text, _TELLS) for row in rows])}


def _features(text: str, tells: Sequence[str]) -> dict[str, float]:
    features = {mark: float(bool(re.search(mark, text))) for tell in tells for mark in _MARKS.get(tell, [])}
    if "length" in tells:
        size = math.log2(len(text.split()))
        features |= {"size": size - 7, f"size {round(2 * size)}": 1}
    if "stock opening" in tells:
        opening = words(text[:100])
        features |= {f"opens {' '.join(opening[:count])}": 1 for count in (1, 2, 3)}
    return features
