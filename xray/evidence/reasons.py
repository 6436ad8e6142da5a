"""Reasons for a span: what can be measured on it, if that points the way that its score does."""

import re
import statistics
from bisect import bisect_right
from collections.abc import Iterator
from itertools import compress, islice

from labcore.engine.sentences import sentence_spans
from labcore.engine.style import Style
from labcore.engine.surprisal import TokenSurprisals
from labcore.engine.words import word_spans
from xray.deletion import Span, without
from xray.evidence.spans import Mark

NO_REASON = "The detector responds to these words, but nothing that was measured on them says why."

_MOST_REASONS = 2
_PREDICTABLE, _UNUSUAL = 0.7, 1.3  # a span's surprisal over the text's
_EVEN, _UNEVEN = 1.2, 3.0  # the longest of three sentences over the shortest

_TRANSITIONS = re.compile(
    r"\b(?:moreover|furthermore|additionally|consequently|nevertheless|nonetheless|in conclusion|in summary)\b"
    r"|\b(?:however|therefore|overall|ultimately|finally|first(?:ly)?|second(?:ly)?|third(?:ly)?|lastly|notably"
    r"|importantly|similarly|in addition|in contrast|as a result|for example|for instance|on the other hand)(?=,)",
    re.IGNORECASE,
)
_STOCK_PHRASES = re.compile(
    r"\b(?:(?:vital|crucial|pivotal|key|significant|important) role|valuable insights?|delv(?:e|es|ing) into"
    r"|(?:wide|broad) (?:range|variety|array)|testament to|rich tapestry|sheds? light|important to note|worth noting"
    r"|ever-(?:evolving|changing)|fast-paced|key takeaways?|pav(?:e|es|ing) the way)\b",
    re.IGNORECASE,
)
_INFORMAL = {"filler_rate": "a filler", "hedge_rate": "a hedge", "self_correction_rate": "a self-correction"}
_SLIPS = {
    "a lower-case \u201ci\u201d": re.compile(r"(?<!\S)i(?= |['\u2019])"),
    "a contraction without its apostrophe": re.compile(r"\b(?:(?:do|does|did|is|was|could|would)nt|thats|im|ive)\b"),
    "a word typed twice": re.compile(r"\b(?!had|that)([a-z]{2,20}) \1\b"),
}


def holds_a_set_phrase(text: str, span: Span) -> bool:
    return any(_find(pattern, text, span) for pattern in (_TRANSITIONS, _STOCK_PHRASES, *_SLIPS.values()))


def _find(pattern: re.Pattern[str], text: str, span: Span) -> str | None:
    """Within the span, though a pattern may look at the character after it."""
    matches = pattern.finditer(text, span[0], span[1] + 1)
    return next((match.group() for match in matches if match.end() <= span[1]), None)


class Measurements:
    def __init__(self, text: str, surprisals: TokenSurprisals | None) -> None:
        self._text, self._surprisals, self._sentences = text, surprisals, sentence_spans(text)

    def explain(self, span: Span, toward_ai: bool) -> Mark:
        reasons = list(islice(self._toward_ai(span) if toward_ai else self._toward_human(span), _MOST_REASONS))
        reason = " ".join(reasons) or NO_REASON
        return Mark(start=span[0], end=span[1], reason=reason, basis="measured" if reasons else "none")

    def _toward_ai(self, span: Span) -> Iterator[str]:
        for name, pattern in (("transition", _TRANSITIONS), ("phrase", _STOCK_PHRASES)):
            if found := _find(pattern, self._text, span):
                yield f"A stock {name}: \u201c{found}\u201d."
        if (nats := self._nats(span)) and nats[0] <= _PREDICTABLE * nats[1]:
            yield f"Predictable wording: {_surprise(*nats)}"
        if (lengths := self._lengths(span)) and max(lengths) <= _EVEN * min(lengths):
            yield f"Even sentence lengths: {_counted(lengths)}"

    def _toward_human(self, span: Span) -> Iterator[str]:
        yield from (f"Informal typing: {name}." for name, slip in _SLIPS.items() if _find(slip, self._text, span))
        yield from (f"As in speech: it holds {name}." for name in self._informal(span))
        if (nats := self._nats(span)) and nats[0] >= _UNUSUAL * nats[1]:
            yield f"Unusual wording: {_surprise(*nats)}"
        if (lengths := self._lengths(span)) and max(lengths) >= _UNEVEN * min(lengths):
            yield f"Uneven sentence lengths: {_counted(lengths)}"

    def _informal(self, span: Span) -> list[str]:
        """Judged within its sentence too, since "like" on its own would pass for a filler."""
        start, end = self._sentences[self._sentence_of(span)]
        sentence = self._text[start:end]
        rest = without(sentence, (span[0] - start, span[1] - start))
        alone, within, left = (dict(Style.of(each)) for each in (self._text[slice(*span)], sentence, rest))
        return [name for rate, name in _INFORMAL.items() if alone[rate] and within[rate] > left[rate]]

    def _nats(self, span: Span) -> tuple[float, float] | None:
        """The span's mean surprisal and the text's. The opening words have too little before them to be predicted."""
        if not (found := self._surprisals):
            return None
        inside = (found.offsets[:, 0] < span[1]) & (found.offsets[:, 1] > span[0])
        if not inside.any() or inside[0]:
            return None
        return statistics.fmean(compress(found.nats, inside)), found.mean.nats

    def _lengths(self, span: Span) -> list[int] | None:
        place = self._sentence_of(span)
        around = self._sentences[max(0, place - 1) : place + 2]
        lengths = [len(word_spans(self._text[start:end])) for start, end in around]
        return lengths if len(lengths) == 3 and all(lengths) else None

    def _sentence_of(self, span: Span) -> int:
        return bisect_right(self._sentences, span[0], key=lambda sentence: sentence[0]) - 1


def _surprise(own: float, usual: float) -> str:
    return f"a language model's surprise is {own:.1f} nats a token here, against {usual:.1f} across the text."


def _counted(lengths: list[int]) -> str:
    return f"its sentence has {lengths[1]} words, between ones of {lengths[0]} and {lengths[2]}."
