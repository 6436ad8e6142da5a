"""How stiff or how casual a text is, counted on its surface. Nothing here is fitted, so none of it is a detector."""

import re
import statistics

from labcore.engine.sentences import sentence_spans
from labcore.engine.style import Tally
from labcore.engine.words import word_spans

_CASUAL = re.compile(
    r"""
      n['\u2019]t\b | \w['\u2019](?:m|re|ve|ll|d)\b | \b(?:it|that|there|what|here|let|s?he)['\u2019]s\b
    | !+ | [:;]-?[()D](?!\w)
    | \b(?:gonna|wanna|gotta|yeah|yep|nope|lol|haha|wow|stuff|guys?|awesome|super|damn|tons?\ of)\b
    """,
    re.IGNORECASE | re.VERBOSE,
)
_STOCK = re.compile(
    r"""\b(?:
      additionally|furthermore|moreover|consequently|notably|ultimately|overall|in\ (?:addition|conclusion|summary)
    | (?:important|worth)\ (?:to\ note|noting) | not\ only | crucial|pivotal|vital|numerous|various|significant(?:ly)?
    | (?:delv|leverag|utiliz|enhanc|underscor|showcas|ensur)(?:e[sd]?|ing) | foster(?:s|ed|ing)? | comprehensive
    )\b""",
    re.IGNORECASE | re.VERBOSE,
)
_GREETING = re.compile(
    r"(?:^|(?<=[.!?]\s))(?:dear|hi|hello|hey|good (?:morning|afternoon|evening))\b"
    r"|\b(?:regards|sincerely|best wishes|cheers)\s*[,!]",
    re.IGNORECASE,
)
_MARKER = 5  # a stock phrase or a casual mark weighs as much as this many letters


def casual_marks(text: str) -> int:
    """Contractions, slang, exclamations and fillers."""
    fillers = sum(Tally.of(text[start:end]).fillers for start, end in sentence_spans(text))
    return len(_CASUAL.findall(text)) + fillers


def greetings(text: str) -> int:
    return len(_GREETING.findall(text))


def stiffness(text: str) -> float:
    """Letters to the word, with more for each stock phrase and fewer for each casual mark."""
    lengths = [end - start for start, end in word_spans(text)] or [0]
    return statistics.fmean(lengths) + _MARKER * (len(_STOCK.findall(text)) - casual_marks(text)) / len(lengths)
