"""A stricter rule than the guard's, for a rewriter that has many tries: every qualifier keeps its place and its reach.

The guard lets a clause be reworded throughout, and leaves its hedges to a model that often misses them.
"""

from collections.abc import Iterator

from guards.facts import Facts
from guards.facts.alignment import View, align
from guards.facts.marks import Mark, Marks, reason
from guards.facts.words import FUNCTION_WORDS, listed
from guards.reasons import Reason

_HEDGING_STAND_INS = listed("can would should less fewer aid aids assist assists think believe seem appear")


def shifted_qualifiers(source: Facts, rewrite: Facts) -> list[Reason]:
    """Those that were dropped or added, or that words moved past."""
    forth, back = align(source.words, source.slots, rewrite.words, rewrite.slots)
    return [
        *_shifted(forth, source.qualifiers, rewrite.qualifiers),
        *_shifted(back, rewrite.qualifiers, source.qualifiers),
    ]


def _shifted(view: View, own: Marks, others: Marks) -> Iterator[Reason]:
    for mark in own.values():
        if mark.kind == "stand-in" and view.own.keys[mark.first] not in _HEDGING_STAND_INS:
            continue
        if (there := _counterpart(view, mark, others)) is None:
            yield reason("qualifier", view, mark)
        elif mark.kind != "stand-in" and any(_escaped(view, place, there) for place in _reach(view, mark)):
            moved = f'words moved out from under "{view.own.written(mark.first)}"'
            yield reason("qualifier", view, mark).model_copy(update={"message": moved})


def _counterpart(view: View, mark: Mark, others: Marks) -> int | None:
    """The word itself, or one of its senses in the edit that replaced it."""
    if (link := view.links[mark.first]) is not None:
        return link
    gap = view.gap(mark.first, mark.end)
    return next((at for at in (gap[1] if gap else ()) if at in others and others[at].senses & mark.senses), None)


def _reach(view: View, mark: Mark) -> Iterator[int]:
    """The words after it in its sentence."""
    for place in range(mark.end, len(view.links)):
        if view.own.sentences[place] != view.own.sentences[mark.first]:
            break
        if view.own.keys[place] not in FUNCTION_WORDS:
            yield place


def _escaped(view: View, place: int, there: int) -> bool:
    link = view.links[place]
    return link is not None and (link < there or view.other.sentences[link] != view.other.sentences[there])
