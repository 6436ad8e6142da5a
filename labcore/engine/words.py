"""Where words begin and end, and how many of them a rewrite changed."""

import re
import unicodedata
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence

from rapidfuzz.distance import Levenshtein

CHANGED_FROM = 0.1  # a paragraph counts as changed when this share of its words are

# Python's \w leaves out accents and vowel signs that are characters of their own.
_SIGNS = "".join(char for char in map(chr, range(0x300, 0x1100)) if unicodedata.category(char) in ("Mn", "Mc"))
_HAN = r"\u3400-\u9fff"  # written without spaces, so each character stands for a word
# Punctuation inside a word is part of it ("don't", "well-being", "3.5"), unless it is a dash, a slash or an ellipsis.
_INSIDE = rf"(?!--|\.\.)[^\s/\u2013\u2014\u2026\u3000-\u303f\uff01-\uff0f\uff1a-\uff1f{_HAN}]"
_WORD = rf"[{_HAN}]|\w(?:(?:{_INSIDE})*[^\W{_HAN}])?[{_SIGNS}]*"
_WORDS = re.compile(_WORD)
_WORDS_AND_MARKS = re.compile(rf"{_WORD}|[^\w\s]+")


def word_spans(text: str) -> list[tuple[int, int]]:
    return [match.span() for match in _WORDS.finditer(text)]


def word_and_mark_spans(text: str) -> list[tuple[int, int]]:
    """Words and runs of punctuation, which between them hold every character that is not white space."""
    return [match.span() for match in _WORDS_AND_MARKS.finditer(text)]


def changed_share(source: str, rewrite: str) -> float:
    """Words replaced, dropped or added, over the source's. Letter case and punctuation do not count."""
    old = _compared(source)
    return min(1.0, Levenshtein.distance(old, _compared(rewrite)) / max(1, len(old)))


def changed_shares(source: str, spans: Sequence[tuple[int, int]], rewrite: str) -> list[float]:
    """The same for spans of the source, however the rewrite divides it."""
    starts, edited = [start for start, _ in word_spans(source)], Counter[int]()
    for edit in Levenshtein.editops(_compared(source), _compared(rewrite)):
        edited[min(edit.src_pos, len(starts) - 1)] += 1
    places = (range(bisect_left(starts, start), bisect_left(starts, end)) for start, end in spans)
    return [min(1.0, sum(edited[place] for place in own) / max(1, len(own))) for own in places]


def _compared(text: str) -> list[str]:
    return [word.casefold().replace("\u2019", "'") for word in _WORDS.findall(text)]
