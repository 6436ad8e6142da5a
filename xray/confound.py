"""The source confound: what separates paragraphs when all are pooled may only be where they came from.

found = separate(paragraphs, checker.check([p.text for p in paragraphs]))
"""

from collections.abc import Sequence

import numpy as np

from labcore.engine.style import Style
from labcore.engine.values import Value
from labcore.stats.groups import numbered
from labcore.stats.rates import Estimate
from labcore.stats.resampling import Floats
from xray.grammar import Mistake
from xray.paragraphs import Paragraph, groups_of, sources_of
from xray.validation import NOISE, Separation, area, centred, held_out_area, held_out_scores, variance_explained


class Confound(Value):
    sources: int
    variance_from_source: Estimate | None
    style: Separation
    style_within_label: Estimate | None  # and source, since AI and human texts differ in style and in score alike
    labels: Separation
    spread_within_source: float | None  # the standard deviation of the error-free texts' log-odds
    limits: list[str]  # what the data cannot test, and why


def separate(
    paragraphs: Sequence[Paragraph], mistakes: Sequence[Sequence[Mistake]] | None = None, seed: int = 0
) -> Confound:
    """Without `mistakes`, the test of style takes every paragraph as error-free."""
    sources, log_odds = sources_of(paragraphs), [paragraph.score.log_odds for paragraph in paragraphs]
    count = len(set(sources)) if any(sources) else 0
    clean = [paragraph for index, paragraph in enumerate(paragraphs) if not (mistakes and mistakes[index])]
    style = Separation(
        name=f"{'error-free' if mistakes else 'unchecked'} texts above the median score, by style",
        paragraphs=len(clean),
        pooled=_by_style(clean, [""] * len(clean), seed),
        within_source=_by_style(clean, sources_of(clean), seed) if count else None,
    )
    labelled = [paragraph for paragraph in paragraphs if paragraph.label]
    labels = _by_score(labelled, count > 0)
    # A source that is one group is held out whole, and then nothing is known of it.
    repeated = count > 1 and len(set(zip(sources, groups_of(paragraphs), strict=True))) >= 3 * count
    return Confound(
        sources=count,
        variance_from_source=(
            variance_explained(np.array(sources)[:, None], log_odds, groups_of(paragraphs), seed) if repeated else None
        ),
        style=style,
        style_within_label=_by_style(clean, [f"{p.source} {p.label}" for p in clean], seed) if labelled else None,
        labels=labels,
        spread_within_source=_spread(clean),
        limits=_limits(count, style, labels),
    )


def _by_style(paragraphs: Sequence[Paragraph], strata: Sequence[str], seed: int) -> Estimate | None:
    if not paragraphs:
        return None
    features, groups = centred([Style.of(p.text).vector for p in paragraphs], strata), groups_of(paragraphs)
    above = _above_median(np.array([p.score.log_odds for p in paragraphs]), strata)
    return held_out_area(held_out_scores(features, above, groups, seed), above, groups, strata)


def _spread(paragraphs: Sequence[Paragraph]) -> float | None:
    sources = sources_of(paragraphs)
    if (free := len(paragraphs) - len(set(sources))) < 1:
        return None
    return float(np.linalg.norm(centred([p.score.log_odds for p in paragraphs], sources)) / np.sqrt(free))


def _above_median(log_odds: Floats, sources: Sequence[str]) -> np.ndarray:
    source = numbered(sources)
    medians = np.array([np.median(log_odds[source == each]) for each in range(source.max() + 1)])
    above: np.ndarray = log_odds > medians[source] + NOISE
    return above


def _by_score(paragraphs: Sequence[Paragraph], has_sources: bool) -> Separation:
    log_odds, groups = [paragraph.score.log_odds for paragraph in paragraphs], groups_of(paragraphs)
    is_ai = np.array([paragraph.label == "ai" for paragraph in paragraphs], bool)
    return Separation(
        name="AI from human texts, by the score",
        paragraphs=len(paragraphs),
        pooled=area(log_odds, is_ai, groups),
        within_source=area(log_odds, is_ai, groups, sources_of(paragraphs)) if has_sources else None,
    )


def _limits(sources: int, style: Separation, labels: Separation) -> list[str]:
    limits = {
        "The paragraphs have no source, so nothing can be tested within one.": not sources,
        "There is one source, so the findings may hold for it alone.": sources == 1,
        "Too few error-free texts score above and below their source's median to test style within source.": (
            sources and not style.within_source
        ),
        "Too few labelled texts of each kind to tell how well the score separates them.": not labels.pooled,
        "No source has enough of both AI and human texts, so label and source cannot be told apart.": (
            sources and labels.pooled and not labels.within_source
        ),
    }
    return [limit for limit, holds in limits.items() if holds]
