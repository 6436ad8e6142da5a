"""Where words begin and end."""

import re

# Punctuation inside a word is part of it ("don't", "well-being", "3.5"), unless it is a dash, a slash or an ellipsis.
_WORD = r"\w(?:(?:(?!--|\.\.)[^\s/\u2013\u2014\u2026])*\w)?[\u0300-\u036f]*"
_WORDS = re.compile(_WORD)
_WORDS_AND_MARKS = re.compile(rf"{_WORD}|[^\w\s]+")


def word_spans(text: str) -> list[tuple[int, int]]:
    return [match.span() for match in _WORDS.finditer(text)]


def word_and_mark_spans(text: str) -> list[tuple[int, int]]:
    """Words and runs of punctuation, which between them hold every character that is not white space."""
    return [match.span() for match in _WORDS_AND_MARKS.finditer(text)]
