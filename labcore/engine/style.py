"""Six features of style that a rewrite can change. The four rates count markers per sentence."""

import re
import statistics
from collections.abc import Sequence
from typing import NamedTuple, Self

from labcore.engine.sentences import sentence_spans
from labcore.engine.values import Value
from labcore.engine.words import word_spans


def _markers(*, opening: str = "", aside: str = "", anywhere: str = "") -> re.Pattern[str]:
    """Most markers are ordinary words too, and count only where they stand apart: "Like, no" but not "I like it"."""
    places = {
        r"^\W*(?:{})\s*[,!\u2026]": opening,
        r"(?:^\W*|(?<=[,(\u2014])\s*)(?:{})\s*(?=[,.!?)\u2014\u2026]|$)": aside,
        r"\b(?:{})\b": anywhere,
    }
    return re.compile("|".join(place.format(words) for place, words in places.items() if words), re.IGNORECASE)


_FILLERS = _markers(
    opening="so|now|look|oh|okay|ok|right|yeah",
    aside="well|like|you know|you see|i mean|actually|honestly|anyway",
    anywhere="basically|(?-i:[Uu]mm?|[Uu]h)|hmm+",
)
_HEDGES = _markers(
    anywhere=r"i (?:think|guess|suppose|believe|reckon|feel like)|maybe|perhaps|probably|possibly|might(?= \w)"
    r"|seems? (?:to|like)|not sure|kinda|sorta"
    r"|(?:(?<=\bis )|(?<=\bwas )|(?<=\bare )|(?<=['\u2019][sm] ))(?:kind|sort) of"
)
_CUSHIONS = _markers(
    opening="sure|of course|certainly|absolutely|no problem|fair enough|good (?:point|question)|i see|got it|thanks"
    "|thank you|to be fair|to be honest"
)
_SELF_CORRECTIONS = _markers(
    opening="wait|no wait|sorry|actually no",
    anywhere="what i meant?|or rather|scratch that|let me rephrase|i meant to say",
)


class Tally(NamedTuple):
    """What one sentence holds."""

    words: int
    fillers: int
    hedges: int
    cushions: int
    self_corrections: int

    @classmethod
    def of(cls, sentence: str) -> Self:
        plain = " ".join(sentence.split())
        markers = (len(each.findall(plain)) for each in (_FILLERS, _HEDGES, _CUSHIONS, _SELF_CORRECTIONS))
        return cls(len(word_spans(plain)), *markers)


class Style(Value):
    filler_rate: float
    words_per_sentence: float
    sentence_length_cv: float
    hedge_rate: float
    cushion_rate: float
    self_correction_rate: float

    @property
    def vector(self) -> list[float]:
        return [value for _, value in self]

    @classmethod
    def of(cls, text: str) -> Self:
        return cls.tallied([Tally.of(text[start:end]) for start, end in sentence_spans(text)])

    @classmethod
    def tallied(cls, sentences: Sequence[Tally]) -> Self:
        lengths, fillers, hedges, cushions, self_corrections = zip(*sentences or [Tally.of("")], strict=True)
        mean = statistics.fmean(lengths)
        return cls(
            filler_rate=statistics.fmean(fillers),
            words_per_sentence=mean,
            sentence_length_cv=statistics.pstdev(lengths) / mean if mean else 0.0,
            hedge_rate=statistics.fmean(hedges),
            cushion_rate=statistics.fmean(cushions),
            self_correction_rate=statistics.fmean(self_corrections),
        )
