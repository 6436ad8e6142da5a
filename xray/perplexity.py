"""Perplexity: how far the detector's score follows a language model's surprise.

found = relate(paragraphs, language_model.surprisal([p.text for p in paragraphs]))
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

from labcore.engine.detector import Failure
from labcore.engine.style import Style
from labcore.engine.surprisal import Surprisal
from labcore.engine.values import Value
from labcore.engine.words import word_spans
from labcore.stats.groups import grouped, numbered
from labcore.stats.rates import Estimate, Rate
from labcore.stats.resampling import Floats, median, rank_correlation
from xray.grammar import Mistake
from xray.paragraphs import Paragraph, groups_of, sources_of
from xray.validation import Separation, centred, variance_explained

_LONG_WORD = 7


class CohortSurprisal(Value):
    cohort: str
    paragraphs: int
    median: Estimate | None


class Fifth(Value):
    """The first is the most predictable."""

    fifth: int
    least: float
    most: float
    human_band: Rate


class Perplexity(Value):
    paragraphs: int
    cohorts: list[CohortSurprisal]
    fifths: list[Fifth]
    fifths_within_source: list[Fifth]
    rank_correlation: Estimate | None
    rank_correlation_within_source: Estimate | None
    variance_explained: list[Separation]


def relate(
    paragraphs: Sequence[Paragraph],
    surprisals: Sequence[Surprisal | Failure],
    mistakes: Sequence[Sequence[Mistake]] | None = None,
    seed: int = 0,
) -> Perplexity:
    """Paragraphs that the language model could not read are left out of the count."""
    read = {index: each.nats for index, each in enumerate(surprisals) if isinstance(each, Surprisal)}
    kept, nats = [paragraphs[index] for index in read], np.array(list(read.values()))
    sources, groups = sources_of(kept), np.array(groups_of(kept))
    log_odds = [paragraph.score.log_odds for paragraph in kept]
    cohorts = grouped(range(len(kept)), lambda index: kept[index].cohort)
    return Perplexity(
        paragraphs=len(kept),
        cohorts=[
            CohortSurprisal(cohort=name, paragraphs=len(rows), median=median(nats[rows], groups[rows]))
            for name, rows in cohorts.items()
        ],
        fifths=_fifths(kept, nats, np.zeros(len(kept), int)),
        fifths_within_source=_fifths(kept, nats, numbered(sources)) if any(sources) else [],
        rank_correlation=rank_correlation(nats, log_odds, groups),
        rank_correlation_within_source=(
            rank_correlation(centred(nats, sources), centred(log_odds, sources), groups) if any(sources) else None
        ),
        variance_explained=_explained(kept, nats, mistakes and [mistakes[index] for index in read], seed),
    )


def _fifths(paragraphs: Sequence[Paragraph], nats: Floats, strata: NDArray[np.intp]) -> list[Fifth]:
    fifth = np.zeros(len(nats), int)
    for stratum in np.unique(strata):
        ranks = rankdata(nats[strata == stratum])  # equal texts share a rank, and so a fifth
        fifth[strata == stratum] = 1 + 5 * (ranks - 0.5) // len(ranks)
    human, groups = np.array([p.score.band == "human" for p in paragraphs]), np.array(groups_of(paragraphs))
    return [
        Fifth(
            fifth=each, least=nats[rows].min(), most=nats[rows].max(), human_band=Rate.among(human[rows], groups[rows])
        )
        for each in np.unique(fifth).tolist()
        for rows in [fifth == each]
    ]


def _explained(
    paragraphs: Sequence[Paragraph], nats: Floats, mistakes: Sequence[Sequence[Mistake]] | None, seed: int
) -> list[Separation]:
    if not paragraphs:
        return []
    style = [Style.of(p.text).vector for p in paragraphs]
    fluency = [_fluency(p.text, mistakes[i] if mistakes else None) for i, p in enumerate(paragraphs)]
    models = {
        "perplexity alone": np.column_stack([nats]),
        f"with {'errors and ' if mistakes else ''}readability": np.column_stack([nats, fluency]),
        "with style": np.column_stack([nats, style]),
        "with both": np.column_stack([nats, fluency, style]),
    }
    log_odds, groups, sources = [p.score.log_odds for p in paragraphs], groups_of(paragraphs), sources_of(paragraphs)
    return [
        Separation(
            name=name,
            paragraphs=len(paragraphs),
            pooled=variance_explained(features, log_odds, groups, seed),
            within_source=(
                variance_explained(centred(features, sources), centred(log_odds, sources), groups, seed)
                if any(sources)
                else None
            ),
        )
        for name, features in models.items()
    ]


def _fluency(text: str, mistakes: Sequence[Mistake] | None) -> list[float]:
    """The word terms of the Coleman-Liau and LIX indices, whose sentence terms are style. Then errors, if known."""
    lengths = np.array([end - start for start, end in word_spans(text)] or [0])
    errors = [] if mistakes is None else [float(bool(mistakes)), float(np.log1p(100 * len(mistakes) / len(lengths)))]
    return [float(np.log1p(lengths.mean())), float(np.mean(lengths >= _LONG_WORD)), *errors]
