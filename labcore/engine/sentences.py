"""Where sentences begin and end."""

import re
from itertools import pairwise

_BOUNDARY = re.compile(
    r"""
      (?<![.!?\u2026]) [.!?\u2026]++ ["'\u201d\u2019)\]]*+ (?=\s++[^a-z])
    | [\u3002\uff01\uff1f]++
    | \n [^\S\n]*+ \n
    """,
    re.VERBOSE,
)
_ABBREVIATION = re.compile(r"(?:\b(?:Mrs?|Ms|Dr|Prof|St|Jr|Sr|Gen|Sen|Rep|Figs?|Eq|vs|cf|e\.g|i\.e|[A-HJ-Z]))\Z")
_CONTENT = re.compile(r"\S(?:.*\S)?", re.DOTALL)


def sentence_spans(text: str) -> list[tuple[int, int]]:
    """Spans in order, which between them hold every character that is not white space."""
    cuts = [0, *(match.end() for match in _BOUNDARY.finditer(text) if not _abbreviates(text, match)), len(text)]
    found = (_CONTENT.search(text, start, end) for start, end in pairwise(cuts))
    return [match.span() for match in found if match]


def _abbreviates(text: str, stop: re.Match[str]) -> bool:
    return stop.group() == "." and _ABBREVIATION.search(text, max(0, stop.start() - 4), stop.start()) is not None
