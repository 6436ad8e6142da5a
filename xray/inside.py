"""Inside the model: how paragraphs lie among its vectors, and whether it sees errors there.

found = look_inside(paragraphs, trials, partial(pooled_vectors, detector, opened), verdict_direction(spec, opened))
"""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from sklearn.linear_model import LogisticRegression

from labcore.engine.values import Value
from labcore.stats.groups import grouped
from labcore.stats.resampling import Floats, spearman
from xray.injection import Trial
from xray.paragraphs import Paragraph, groups_of, sources_of
from xray.validation import Separation, held_out_area, held_out_scores

Vectors = Callable[[Sequence[str]], Sequence[NDArray[Any]]]

_DIRECTIONS = 5


class Direction(Value):
    """A principal direction, turned to point toward AI."""

    variance: float  # its share
    cosine_with_verdict: float
    rank_correlation_with_log_odds: float | None


class ErrorProbe(Value):
    auc: Separation
    cosine_with_verdict: float
    chance: float  # two random directions have a cosine within this, 19 times in 20


class Distance(Value):
    """Between two cohorts' centres, in units of a paragraph's typical distance from its own cohort's."""

    cohorts: tuple[str, str]
    distance: float


class Inside(Value):
    paragraphs: int
    dimensions: int
    directions: list[Direction]
    probe: ErrorProbe | None
    distances: list[Distance]
    places: list[tuple[float, ...]] = Field(default=[], exclude=True)  # each paragraph's, along the directions


def look_inside(
    paragraphs: Sequence[Paragraph], trials: Sequence[Trial], vectors_of: Vectors, verdict: NDArray[Any], seed: int = 0
) -> Inside:
    """`trials` each add one error to a paragraph that had none."""
    vectors = np.array(vectors_of([paragraph.text for paragraph in paragraphs]), float)
    spread = vectors - vectors.mean(0)
    _, sizes, axes = np.linalg.svd(spread, full_matrices=False)
    axes = axes[sizes > 1e-6 * sizes[0]][:_DIRECTIONS]
    axes *= np.where(axes @ verdict < 0, -1, 1)[:, None]
    places, log_odds = spread @ axes.T, [paragraph.score.log_odds for paragraph in paragraphs]
    return Inside(
        paragraphs=len(paragraphs),
        dimensions=len(verdict),
        directions=[
            Direction(
                variance=size**2 / (sizes @ sizes),
                cosine_with_verdict=_cosine(axis, verdict),
                rank_correlation_with_log_odds=None if np.isnan(rho := spearman(along, log_odds)) else rho,
            )
            for size, axis, along in zip(sizes, axes, places.T, strict=False)
        ],
        probe=_probe(trials, vectors_of, verdict, seed),
        distances=_distances(paragraphs, vectors),
        places=places.tolist(),
    )


def _probe(trials: Sequence[Trial], vectors_of: Vectors, verdict: NDArray[Any], seed: int) -> ErrorProbe | None:
    """Each paragraph is there with and without its error, so nothing else tells the two sides apart."""
    if not trials:
        return None
    clean = list({trial.paragraph.text: trial.paragraph for trial in trials}.values())
    owners = [*clean, *(trial.paragraph for trial in trials)]
    vectors = np.array(vectors_of([*(p.text for p in clean), *(trial.text for trial in trials)]), float)
    # One scale for all dimensions keeps the angles. So does the basis, in which there are far fewer.
    left, sizes, basis = np.linalg.svd(vectors - vectors.mean(0), full_matrices=False)
    features = left * sizes / (vectors.std(0).mean() or 1)
    has_error, groups, sources = np.arange(len(owners)) >= len(clean), groups_of(owners), sources_of(owners)
    model = LogisticRegression(class_weight="balanced", max_iter=5_000)
    if (scores := held_out_scores(features, has_error, groups, seed, model)) is None:
        return None
    return ErrorProbe(
        auc=Separation(
            name="has an error, by the pooled vector",
            paragraphs=len(clean),
            pooled=held_out_area(scores, has_error, groups),
            within_source=held_out_area(scores, has_error, groups, sources) if any(sources) else None,
        ),
        cosine_with_verdict=_cosine(model.fit(features, has_error).coef_[0] @ basis, verdict),
        chance=min(1.0, 1.96 / np.sqrt(len(verdict))),
    )


def _distances(paragraphs: Sequence[Paragraph], vectors: Floats) -> list[Distance]:
    rows = grouped(range(len(paragraphs)), lambda index: paragraphs[index].cohort)
    cohorts = {name: vectors[own] for name, own in rows.items() if len(own) > 1}
    centres = {name: own.mean(0) for name, own in cohorts.items()}
    variances = {name: own.var(0, ddof=1).sum() for name, own in cohorts.items()}
    if not sum(variances.values()):
        return []
    unit = np.average(list(variances.values()), weights=[len(own) - 1 for own in cohorts.values()])

    def between(a: str, b: str) -> float:
        # The centres of small samples lie apart by chance alone, and by this much.
        chance = variances[a] / len(cohorts[a]) + variances[b] / len(cohorts[b])
        return float(np.sqrt(max(0, ((centres[a] - centres[b]) ** 2).sum() - chance) / unit))

    return [Distance(cohorts=pair, distance=between(*pair)) for pair in combinations(cohorts, 2)]


def _cosine(a: NDArray[Any], b: NDArray[Any]) -> float:
    return float(a @ b / (np.linalg.norm(a) * np.linalg.norm(b) or 1))
