"""A text as guards read it. All the work on it is done once, and only if it is needed."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from guards.classifier import Answer
from guards.facts import Facts
from guards.reasons import Span
from labcore.engine.embeddings import Embedding
from labcore.engine.errors import TooLarge
from labcore.engine.normalisation import TOKENISED_SPACE
from labcore.engine.sentences import sentence_spans
from labcore.engine.windows import check_text
from labcore.engine.words import word_spans

MOST_CHARACTERS = 100_000
_LONGEST_SENTENCE = 450  # characters
_PLACES_TO_CUT = [re.compile(pattern) for pattern in (r"[.!?]\s|\n", r"[;:]\s", r",\s", r"\s")]
STRAIGHT_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")


@dataclass(frozen=True)
class Sentence:
    span: Span
    text: str  # with plain spacing and quotes

    @cached_property
    def words(self) -> tuple[str, ...]:
        return tuple(self.text[start:end].casefold() for start, end in word_spans(self.text))


@dataclass(frozen=True)
class Passage:
    text: str
    # What the models made of its sentences, by their text.
    embeddings: dict[str, Embedding] = field(default_factory=dict, repr=False)
    answers: dict[str, Answer] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        if len(self.text) > MOST_CHARACTERS:
            raise TooLarge(f"the text has {len(self.text):,} characters, and a guard reads {MOST_CHARACTERS:,}")
        check_text(self.text)

    @cached_property
    def facts(self) -> Facts:
        return Facts.of(self.text)

    @cached_property
    def sentences(self) -> Sequence[Sentence]:
        """One that is too long for a model is cut into clauses, so that none of it goes unread."""
        spans = (piece for span in sentence_spans(self.text) for piece in _pieces(self.text, *span))
        found = (Sentence(Span(start=start, end=end), plain(self.text[start:end])) for start, end in spans)
        return [sentence for sentence in found if sentence.text]


def plain(text: str) -> str:
    return re.sub(TOKENISED_SPACE, "", " ".join(text.translate(STRAIGHT_QUOTES).split()))


def _pieces(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    while end - start > _LONGEST_SENTENCE:
        first, last = start + _LONGEST_SENTENCE // 3, min(start + _LONGEST_SENTENCE, end - _LONGEST_SENTENCE // 5)
        places = ([found.end() for found in place.finditer(text, first, last)] for place in _PLACES_TO_CUT)
        cut = next(filter(None, places), [last])[-1]
        yield start, cut
        start = cut
    yield start, end
