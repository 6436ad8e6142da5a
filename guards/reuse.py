"""How much of its source a rewrite reuses: its very words, or the shape of its sentences.

reuse("The cat sat on the mat.", "The dog slept on the rug.")  # 1.0, since only the content was swapped
"""

from collections import Counter
from collections.abc import Sequence

from guards.facts.words import FUNCTION_WORDS
from guards.passages import STRAIGHT_QUOTES
from labcore.engine.words import word_and_mark_spans

_RUN = 5
_MASK = "_"


def reuse(source: str, rewrite: str) -> float:
    """From 0 to 1. Letter case, spacing and the shape of quotation marks do not count."""
    return max(copied(source, rewrite), skeleton_recall(source, rewrite))


def copied(source: str, rewrite: str) -> float:
    """The share of the rewrite's runs of five words that stand in the source."""
    old, new = ([token for token in _tokens(text) if _is_word(token)] for text in (source, rewrite))
    size = min(_RUN, len(new))
    there, own = _runs(old, size), _runs(new, size)
    return sum(count for run, count in own.items() if run in there) / max(1, own.total())


def skeleton_recall(source: str, rewrite: str) -> float:
    """The share of the source's runs of five that the rewrite has too, with all but stop words and marks masked."""
    old, new = _skeleton(source), _skeleton(rewrite)
    size = min(_RUN, len(old))
    own = _runs(old, size)
    return (own & _runs(new, size)).total() / max(1, own.total())


def _skeleton(text: str) -> list[str]:
    return [_MASK if _is_word(token) and token not in FUNCTION_WORDS else token for token in _tokens(text)]


def _tokens(text: str) -> list[str]:
    plain = text.translate(STRAIGHT_QUOTES)
    return [plain[start:end].casefold() for start, end in word_and_mark_spans(plain)]


def _is_word(token: str) -> bool:
    return token[0].isalnum() or token[0] == "_"


def _runs(tokens: Sequence[str], size: int) -> Counter[tuple[str, ...]]:
    return Counter(zip(*(tokens[first:] for first in range(size)), strict=False))
