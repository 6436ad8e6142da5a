"""The default marker: the phrases that the detector itself responds to most."""

import math
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from labcore.engine.detector import Detector, Failure, Score
from labcore.engine.surprisal import LanguageModel, TokenSurprisals
from labcore.engine.words import word_spans
from xray.deletion import Span, without
from xray.evidence.phrases import Passage, parts, passages
from xray.evidence.reasons import Measurements, holds_a_set_phrase
from xray.evidence.scorer import falls
from xray.evidence.spans import Mark

NAME = "attribution"

_WORDS_PER_TRIAL, _TRIALS = 20, range(10, 121)
_WORDS_PER_MARK, _MARKS = 40, range(3, 31)  # on each side
_LEAST_SHARE = 0.15  # of the strongest phrase's effect
_LEAST_LOG_ODDS = 1e-3


@dataclass(frozen=True)
class AttributionMarker:
    detector: Detector
    language_model: LanguageModel | None = None
    name = NAME

    def mark(self, text: str) -> list[Mark]:
        words = len(word_spans(text))
        with ThreadPoolExecutor(1) as pool:
            surprisals = pool.submit(self._surprisals, text)  # alone, it would leave cores idle
            promising = self._promising(text, _within(_TRIALS, words // _WORDS_PER_TRIAL))
            effects = dict(zip(promising, falls(self.detector, text, [[span] for span in promising]), strict=True))
        strongest = _strongest(effects, _within(_MARKS, words // _WORDS_PER_MARK))
        measurements = Measurements(text, surprisals.result())
        return [measurements.explain(span, toward_ai=effects[span] > 0) for span in sorted(strongest)]

    def _promising(self, text: str, count: int) -> list[Span]:
        """The phrases that matter most within their passages, each narrowed to the words that carry its effect."""
        found = list(passages(text))
        estimates = dict(self._estimates(text, found))
        choices = {phrase: _narrower(text, phrase) for phrase in _extremes(estimates, count)}
        narrower = (
            replace(each, phrases=[part for phrase in each.phrases for part in choices.get(phrase, ())])
            for each in found
        )
        estimates.update(self._estimates(text, narrower))

        def narrowed(phrase: Span) -> Span:
            # Chance alone moves a score by about the root of the number of words that are taken out.
            sign, own = math.copysign(1, estimates[phrase]), [phrase, *choices[phrase]]
            return max(own, key=lambda span: sign * estimates[span] / math.sqrt(len(word_spans(text[slice(*span)]))))

        return list(map(narrowed, choices))

    def _estimates(self, text: str, tried: Iterable[Passage]) -> Iterator[tuple[Span, float]]:
        """As if the text's score were the mean of its passages', each weighted by its tokens, which is cheap."""
        found, trials = [passage for passage in tried if passage.phrases], [text]
        for passage in found:
            own = text[passage.start : passage.end]
            trials += [own, *(without(own, (a - passage.start, b - passage.start)) for a, b in passage.phrases)]
        whole, *scores = self.detector.score(trials)
        assert isinstance(whole, Score)

        def pull(score: Score | Failure) -> float:
            return (
                sum(w.tokens * (w.log_odds - whole.log_odds) for w in score.windows) if isinstance(score, Score) else 0
            )

        pulls = map(pull, scores)
        for passage in found:
            intact = next(pulls)
            yield from ((phrase, intact - next(pulls)) for phrase in passage.phrases)

    def _surprisals(self, text: str) -> TokenSurprisals | None:
        found = self.language_model.tokens([text])[0] if self.language_model else None
        return found if isinstance(found, TokenSurprisals) else None


def _narrower(text: str, phrase: Span) -> list[Span]:
    """Its parts, but for those that would cut up a set phrase such as "on the other hand"."""
    is_set = holds_a_set_phrase(text, phrase)
    return [part for part in parts(text, phrase) if not is_set or holds_a_set_phrase(text, part)]


def _within(limits: range, count: int) -> int:
    return min(max(count, limits[0]), limits[-1])


def _extremes(estimates: dict[Span, float], count: int) -> list[Span]:
    """The largest of either sign, with room kept for both ends, since one sign can crowd the other out."""
    ranked, kept = sorted(estimates, key=estimates.__getitem__), math.ceil(count / 4)
    largest = sorted(estimates, key=lambda span: -abs(estimates[span]))
    return list(dict.fromkeys([*ranked[:kept], *ranked[-kept:], *largest]))[:count]


def _strongest(effects: dict[Span, float], count: int) -> Sequence[Span]:
    least = max(_LEAST_LOG_ODDS, _LEAST_SHARE * max(map(abs, effects.values()), default=0))
    ranked = sorted(effects, key=lambda span: -abs(effects[span]))
    return [span for sign in (1, -1) for span in [s for s in ranked if sign * effects[s] >= least][:count]]
