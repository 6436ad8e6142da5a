"""Six features of style that a rewrite can change. The four rates count markers per sentence."""

import re
import statistics
from typing import Self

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
        sentences = [" ".join(text[start:end].split()) for start, end in sentence_spans(text)] or [""]
        lengths = [len(word_spans(sentence)) for sentence in sentences]
        mean = statistics.fmean(lengths)

        def rate(markers: re.Pattern[str]) -> float:
            return statistics.fmean(len(markers.findall(sentence)) for sentence in sentences)

        return cls(
            filler_rate=rate(_FILLERS),
            words_per_sentence=mean,
            sentence_length_cv=statistics.pstdev(lengths) / mean if mean else 0.0,
            hedge_rate=rate(_HEDGES),
            cushion_rate=rate(_CUSHIONS),
            self_correction_rate=rate(_SELF_CORRECTIONS),
        )
