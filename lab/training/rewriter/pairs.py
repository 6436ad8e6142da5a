"""Cutting a draft and its human text into pairs, at the unit at which the rewriter will serve."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from guards.facts.words import FUNCTION_WORDS, Words
from labcore.engine.blocks import prose_spans
from labcore.engine.sentences import sentence_spans

Unit = Literal["paragraph", "sentence"]
Span = tuple[int, int]

_LEAST_OVERLAP = 0.25


@dataclass(frozen=True)
class Pair:
    id: str  # of its row
    cluster: int
    draft: str  # as the service would hand it over. Empty if the drafter gave none.
    target: str  # a stretch of the human text, exactly. Empty if none answers to the draft.
    reordered: bool = False


def units(text: str, unit: Unit) -> list[Span]:
    paragraphs = prose_spans(text)
    if unit == "paragraph":
        return paragraphs
    return [
        (first + start, first + end) for first, last in paragraphs for start, end in sentence_spans(text[first:last])
    ]


def aligned(draft: str, human: str, unit: Unit) -> Iterator[tuple[str, str]]:
    """Each unit of the draft, with the human one that shares most of its words. Order plays no role."""
    spans = units(human, unit)
    if unit == "sentence":  # a rewriter may answer one sentence with two, though it cannot merge two
        spans += [(start, end) for (start, gap), (after, end) in pairwise(spans) if human[gap:after] in (" ", "  ")]
    drafts = [" ".join(draft[start:end].split()) for start, end in units(draft, unit)]
    targets = [human[start:end] for start, end in spans]
    for own, match in zip(drafts, _matches(drafts, targets), strict=True):
        yield own, "" if match is None else targets[match]


def is_one_to_one(draft: str, target: str) -> bool:
    """Whether each of several sentences was reworded in its place, with none merged, split or moved."""
    old, new = ([text[start:end] for start, end in sentence_spans(text)] for text in (draft, target))
    in_place = (match in (None, place) for place, match in enumerate(_matches(old, new)))
    return len(old) == len(new) > 1 and all(in_place)


def _matches(texts: Sequence[str], others: Sequence[str]) -> Iterator[int | None]:
    theirs = list(map(_content, others))
    for own in map(_content, texts):
        overlaps = [2 * len(own & other) / max(1, len(own) + len(other)) for other in theirs]
        yield overlaps.index(best) if (best := max(overlaps, default=0)) >= _LEAST_OVERLAP else None


def _content(text: str) -> set[str]:
    words = Words.of(text)
    return {stem for key, stem in zip(words.keys, words.stems, strict=True) if key not in FUNCTION_WORDS}
