"""Numbers, units and dates that a rewrite changed, dropped or invented."""

from collections import defaultdict
from collections.abc import Iterator

from guards.facts.alignment import View
from guards.facts.marks import Mark, Marks, nearby, reason
from guards.facts.numbers import digits
from guards.facts.units import unit_at
from guards.reasons import Reason


def quantity_changes(forth: View, back: View, source: Marks, rewrite: Marks) -> Iterator[Reason]:
    lost, new = dict(source), dict(rewrite)
    for old, found in _pairs(forth, lost, new):
        if not old.senses & found.senses:
            rescaled = digits(forth.own, old) == digits(forth.other, found)
            yield reason("unit" if rescaled else old.kind, forth, old, found)
        elif _unit_differs(forth, old, found) or _unit_differs(back, found, old):
            yield reason("unit", forth, old, found)
    for view, left, others in ((forth, lost, rewrite), (back, new, source)):
        stated = {sense for mark in others.values() if mark.firm for sense in mark.senses}
        for mark in left.values():
            if mark.firm and not _is_spare(view, mark, stated):
                yield reason(mark.kind, view, mark)


def _pairs(view: View, lost: Marks, new: Marks) -> Iterator[tuple[Mark, Mark]]:
    """Take out pairs, surest first: by place, by value nearby, by value anywhere, and what is left by nearness."""
    for old in list(lost.values()):
        found = new.get(link) if (link := view.links[old.first]) is not None else None
        if found and (old.senses & found.senses or _same_place(view, old, found)):
            yield lost.pop(old.first), new.pop(found.first)
    for old in list(lost.values()):
        if found := next((mark for mark in nearby(view, old, new) if mark.senses & old.senses), None):
            yield lost.pop(old.first), new.pop(found.first)
    by_sense = defaultdict(list)
    for mark in reversed(new.values()):
        for sense in mark.senses:
            by_sense[sense].append(mark.first)
    for old in list(lost.values()):
        for places in (by_sense[sense] for sense in sorted(old.senses)):
            while places and old.firm and old.first in lost:
                if (place := places.pop()) in new:
                    yield lost.pop(old.first), new.pop(place)
    for old in list(lost.values()):
        for found in nearby(view, old, new):
            alike = (old.kind == "date") == (found.kind == "date")
            if (old.firm and found.firm and alike) or _same_place(view, old, found):
                yield lost.pop(old.first), new.pop(found.first)
                break


def _same_place(view: View, old: Mark, new: Mark) -> bool:
    """Whether the words on both sides are the same, so that no change of order explains another value."""
    here, there = view.own, view.other
    one, other = here.keys[old.first], there.keys[new.first]
    if old.kind == new.kind == "date" and one.isdigit() and (len(one) == 4) != (len(other) == 4):
        return False  # the day and the year can each follow the month
    start, other_start = old.first - old.margins[0], new.first - new.margins[0]
    end, other_end = old.end + old.margins[1], new.end + new.margins[1]
    before = _alike(here.key(start - 1), there.key(other_start - 1))
    opens = not (here.joined(start) or there.joined(other_start))
    return (before or opens) and _alike(here.joined(end), there.joined(other_end))


def _alike(one: str, other: str) -> bool:
    return one == other or (one[-1:].isdigit() and other[-1:].isdigit())


def _unit_differs(view: View, own: Mark, other: Mark) -> bool:
    if not own.unit or own.unit == other.unit:
        return False
    if other.unit:
        return True
    # "5% to 10%" may become "5 to 10%", and an age needs no "years".
    near = range(max(0, other.first - 8), other.end + 8)
    implied = own.unit == "year" or not (own.firm and other.firm)
    shorthand = own.unit == "m" and len(own.senses) > 1
    return not (implied or shorthand or any(unit_at(view.other, place)[0] == own.unit for place in near))


def _is_spare(view: View, mark: Mark, stated: set[str]) -> bool:
    """Whether the other text can do without a mark: it says "a" for 1, or reworded a repeat of the value."""
    gap = view.gap(mark.first, mark.end)
    if "1" in mark.senses and gap and any(view.other.keys[place] in ("a", "an", "per") for place in gap[1]):
        return True
    return bool(mark.senses & stated) and not view.is_only_edit(mark.first, mark.end)
