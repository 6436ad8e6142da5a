"""Words that carry a fact, and how those of two texts are paired."""

from collections.abc import Iterator
from dataclasses import dataclass

from guards.facts.alignment import View
from guards.facts.words import Words
from guards.reasons import Reason, Span

_NEAR = 25
_LONGEST_QUOTE = 60


@dataclass(frozen=True)
class Mark:
    kind: str
    first: int
    end: int
    senses: frozenset[str]  # two marks agree when they share one
    firm: bool = True  # if not, it can stand in for another, but need not be kept
    unit: str = ""
    margins: tuple[int, int] = (0, 0)  # words before and after that belong in a quotation of it


Marks = dict[int, Mark]  # by first word, in order


def unlinked(view: View, own: Marks, other: Marks) -> Marks:
    """The marks that do not stand in the other text just as they do here."""

    def stands(mark: Mark) -> bool:
        there = view.links[mark.first]
        if there is None:
            return False
        if there in other and mark.senses & other[there].senses:
            return True
        return view.own.keys[mark.first : mark.end] == view.other.keys[there : there + mark.end - mark.first]

    return {first: mark for first, mark in own.items() if not stands(mark)}


def nearby(view: View, mark: Mark, others: Marks, reach: int = _NEAR) -> Iterator[Mark]:
    """The marks in the sentences that this one's words went to, nearest first."""
    sentences, seen = view.other.sentences, set[int]()
    for anchor in view.around(mark.first, mark.end)[: 8 if reach == _NEAR else 2] if others else ():
        close = [place for place in range(anchor - reach, anchor + reach + 1) if place in others and place not in seen]
        for place in sorted(close, key=lambda place: abs(place - anchor)):
            if sentences[place] == sentences[anchor]:
                seen.add(place)
                yield others[place]


def take_partner(view: View, mark: Mark, others: Marks) -> Mark | None:
    """Remove and return the nearest mark that agrees with this one."""
    gap = view.gap(mark.first, mark.end)
    inside = [others[place] for place in gap[1] if place in others] if gap else []
    # Where nothing else was touched, a like word further off belongs to another claim.
    reach = 5 if view.is_only_edit(mark.first, mark.end) else _NEAR
    for found in (*inside, *nearby(view, mark, others, reach)):
        if found.senses & mark.senses:
            return others.pop(found.first)
    return None


def is_carried(view: View, mark: Mark, others: Marks) -> bool:
    """Whether the word that a mark bears on has its like just before it in the other text."""
    head = view.head(mark.end)
    for place in range(head - 1, head - 5, -1) if head else ():
        if not view.other.joined(place + 1):
            break
        if place in others and others[place].senses & mark.senses:
            return True
    return False


def reason(kind: str, view: View, own: Mark, other: Mark | None = None) -> Reason:
    """Say that a mark became another, or that it has no counterpart."""
    here, quote = _quoted(view.own, own)
    if other is None:
        if view.is_source:
            return Reason(kind=kind, message=f"{quote} was dropped", source=(here,))
        return Reason(kind=kind, message=f"{quote} was added", rewrite=(here,))
    sides = [(here, quote), _quoted(view.other, other)]
    (source, old), (rewrite, new) = sides if view.is_source else sides[::-1]
    return Reason(kind=kind, message=f"{old} became {new}", source=(source,), rewrite=(rewrite,))


def _quoted(words: Words, mark: Mark) -> tuple[Span, str]:
    start, end = words.spans[mark.first - mark.margins[0]][0], words.spans[mark.end - 1 + mark.margins[1]][1]
    quote = " ".join(words.text[start:end].split())
    quote = quote if len(quote) <= _LONGEST_QUOTE else quote[:_LONGEST_QUOTE] + "..."
    return Span(start=start, end=end), f'"{quote}"'
