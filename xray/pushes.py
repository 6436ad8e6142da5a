"""What explanations have in common across a corpus: the words that push each way, and the part that errors play.

found = summarise(paragraphs, by_deletion(detector, [p.text for p in paragraphs]))
"""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

import numpy as np
from scipy.stats import t as student

from labcore.engine.detector import Failure
from labcore.engine.values import Value
from labcore.stats.rates import Estimate, Rate
from labcore.stats.resampling import median, share
from xray.explanation import Explanation
from xray.grammar import Mistake
from xray.paragraphs import Paragraph, groups_of
from xray.validation import NOISE

_LISTED = 12


class WordPush(Value):
    word: str
    paragraphs: int
    mean: Estimate


class Flagged(Value):
    """The words that LanguageTool flags: their share of the words, and of all the push each way."""

    words: Rate
    toward_human: Estimate | None
    toward_ai: Estimate | None


class Pushes(Value):
    paragraphs: int  # that the figures rest on
    not_converged: list[str | int]
    failed: list[str | int]
    toward_ai: list[WordPush]
    toward_human: list[WordPush]
    flagged: Flagged | None
    baseline: Estimate | None  # medians
    distance: Estimate | None  # of the score from the baseline, whatever its sign
    residual: Estimate | None  # likewise
    baselines_not_neutral: int


def summarise(
    paragraphs: Sequence[Paragraph],
    explanations: Sequence[Explanation | Failure],
    mistakes: Sequence[Sequence[Mistake]] | None = None,
    fewest_paragraphs: int = 5,
) -> Pushes:
    answered = {index: each for index, each in enumerate(explanations) if isinstance(each, Explanation)}
    sound = {index: each for index, each in answered.items() if each.converged}
    kept, found = [paragraphs[index] for index in sound], list(sound.values())
    words, groups = _words(kept, found, fewest_paragraphs), groups_of(kept)
    return Pushes(
        paragraphs=len(kept),
        not_converged=[paragraphs[index].id for index in answered if index not in sound],
        failed=[paragraph.id for index, paragraph in enumerate(paragraphs) if index not in answered],
        toward_ai=[word for word in reversed(words) if word.mean.value > NOISE][:_LISTED],
        toward_human=[word for word in words if word.mean.value < -NOISE][:_LISTED],
        flagged=_flagged(kept, found, [mistakes[index] for index in sound]) if mistakes else None,
        baseline=median([each.baseline_log_odds for each in found], groups),
        distance=median([abs(each.log_odds - each.baseline_log_odds) for each in found], groups),
        residual=median([abs(each.residual) for each in found], groups),
        baselines_not_neutral=sum(each.baseline_misleads for each in found),
    )


def _words(paragraphs: Sequence[Paragraph], explanations: Sequence[Explanation], fewest: int) -> list[WordPush]:
    """From the most human to the most AI. A group counts once, however often it has the word."""
    seen: defaultdict[str, defaultdict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    holders: defaultdict[str, set[int]] = defaultdict(set)
    for index, (paragraph, explanation) in enumerate(zip(paragraphs, explanations, strict=True)):
        for push in explanation.words:
            word = paragraph.text[push.start : push.end].casefold().replace("\u2019", "'")
            seen[word][paragraph.group].append(push.value)
            holders[word].add(index)
    found = [
        WordPush(word=word, paragraphs=len(holders[word]), mean=_mean(list(map(fmean, groups.values()))))
        for word, groups in seen.items()
        if len(holders[word]) >= fewest and len(groups) > 1
    ]
    return sorted(found, key=lambda each: (each.mean.value, each.word))


def _mean(values: Sequence[float]) -> Estimate:
    mean, reach = fmean(values), student.ppf(0.975, len(values) - 1) * np.std(values, ddof=1) / np.sqrt(len(values))
    return Estimate(value=mean, low=mean - reach, high=mean + reach)


def _flagged(
    paragraphs: Sequence[Paragraph], explanations: Sequence[Explanation], mistakes: Sequence[Sequence[Mistake]]
) -> Flagged | None:
    rows = [
        (push.value, any(m.start < push.end and push.start < m.end for m in own), paragraph.group)
        for paragraph, explanation, own in zip(paragraphs, explanations, mistakes, strict=True)
        for push in explanation.words
    ]
    if not rows:
        return None
    values, flagged, groups = map(np.array, zip(*rows, strict=True))
    human, ai = (-values).clip(0), values.clip(0)
    return Flagged(
        words=Rate.among(flagged, groups),
        toward_human=share(human * flagged, human, groups),
        toward_ai=share(ai * flagged, ai, groups),
    )
