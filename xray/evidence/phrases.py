"""A text in phrases of a few words, and in passages of about a sentence."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from labcore.engine.sentences import sentence_spans
from labcore.engine.words import word_spans
from xray.deletion import Span

# Taking out a whole clause moves a score hardly more than taking out any other stretch of that length.
MOST_WORDS = 4
_PASSAGE_WORDS = range(12, 40)

_PAUSE = re.compile(r"[,;:()\n\u2013\u2014\u3001\uff0c]|--")
# The words that a phrase tends to open with, from the surest to the least sure.
_OPENERS = [
    frozenset(words.split())
    for words in (
        "and but or so yet because although though while whereas since unless until if when where which who that as",
        "to in on at by for from with without into through about after before than such of between",
        "a an the this these those my your his her its our their i we you he she it they "
        "is are was were be been has have had will would can could may might should must",
    )
]


@dataclass(frozen=True)
class Passage:
    start: int
    end: int
    phrases: Sequence[Span]


def passages(text: str) -> Iterator[Passage]:
    """Their phrases are in order and apart, and between them hold every word."""
    phrases: list[Span] = []
    start = count = end = 0
    for left, end in sentence_spans(text):
        words = [(left + first, left + last) for first, last in word_spans(text[left:end])]
        for phrase in _halved(text, words) if words else ():
            if count >= _PASSAGE_WORDS.stop:
                yield Passage(start, phrase[0][0], phrases)
                phrases, start, count = [], phrase[0][0], 0
            elif not phrases:
                start = left
            phrases.append((phrase[0][0], phrase[-1][1]))
            count += len(phrase)
        if count >= _PASSAGE_WORDS.start:
            yield Passage(start, end, phrases)
            phrases, count = [], 0
    if phrases:
        yield Passage(start, end, phrases)


def parts(text: str, phrase: Span) -> list[Span]:
    """Each of its words, and each two in a row, short of the whole."""
    words = [(phrase[0] + start, phrase[0] + end) for start, end in word_spans(text[slice(*phrase)])]
    return [span for span in (*words, *((a[0], b[1]) for a, b in pairwise(words))) if span != phrase]


def _halved(text: str, words: Sequence[Span]) -> Iterator[Sequence[Span]]:
    def awkwardness(place: int) -> tuple[int, float]:
        before, after = (text[slice(*words[each])].lower() for each in (place - 1, place))
        if _PAUSE.search(text, words[place - 1][1], words[place][0]):
            rank = -1
        else:
            rank = next((rank for rank, openers in enumerate(_OPENERS) if after in openers), len(_OPENERS))
            rank += (len(_OPENERS) + 1) * any(before in openers for openers in _OPENERS)
        return rank, abs(place - len(words) / 2)

    margin = max(1, len(words) // 16)  # which keeps a sentence without end from a deep recursion
    cut = min(range(margin, len(words) - margin + 1), key=awkwardness, default=0)
    if len(words) > MOST_WORDS or (cut and awkwardness(cut)[0] < 0):
        yield from _halved(text, words[:cut])
        yield from _halved(text, words[cut:])
    else:
        yield words
