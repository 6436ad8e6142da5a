"""Claims that a rewrite turned into their opposite. What is reworded too far to tell is left to the model."""

import re
from collections.abc import Iterator

from guards.facts.alignment import View
from guards.facts.marks import Mark, Marks, is_carried, reason, take_partner, unlinked
from guards.facts.words import FUNCTION_WORDS, Words, listed, stem
from guards.reasons import Reason

_NEGATIONS = listed("not no never without none nobody nothing nowhere neither")
_IMPLIED = frozenset(
    map(
        stem,
        listed(
            """nor non lack fail failure refuse deny reject absent absence avoid prevent stop cease hardly barely
            scarcely rarely seldom little few less free devoid except exclude rather instead unless until only yet
            miss ignore neglect struggle difficult hard zero regardless despite beyond against doubt decline far
            refrain hesitant wrongly"""
        ),
    )
)
_AFFIXED = re.compile(
    r"(?:un(?!der|i[tvfoq])|non|dis|mis)(\w{3,})|i[nmlr](\w{2,}(?:ble|[ae]nt|te|ct|ve|al|ly|id))|\w{3,}less"
)
_IDIOMS = listed("not_only not_just not_merely no_matter no_doubt without_doubt or_not if_not not_least")
_POSITIVE = listed(
    "always often sometimes usually something someone somebody everything everyone one many now even quite"
)
_SENSE = frozenset({"not"})


def read_negations(words: Words) -> Marks:
    marks = {}
    for place, key in enumerate(words.keys):
        if key in _NEGATIONS:
            after = words.joined(place + 1)
            idiom = f"{key}_{after}" in _IDIOMS or f"{words.key(place - 1)}_{key}" in _IDIOMS
            idiom |= words.key(place + 2) == "than" or (key == "no" and (not after.isalpha() or after == "i"))
            marks[place] = Mark("negation", place, place + 1, _SENSE, firm=not idiom)
        elif words.stems[place] in _IMPLIED or _AFFIXED.fullmatch(key):
            marks[place] = Mark("negation", place, place + 1, _SENSE, firm=False)
    return marks


def negation_changes(forth: View, back: View, source: Marks, rewrite: Marks) -> Iterator[Reason]:
    lost, new = unlinked(forth, source, rewrite), unlinked(back, rewrite, source)
    for view, own, free, others in ((forth, lost, new, rewrite), (back, new, lost, source)):
        firm = {first: mark for first, mark in others.items() if mark.firm}
        for mark in sorted(own.values(), key=lambda mark: not mark.firm):
            if _flips(view, mark):
                del own[mark.first]
                carried = is_carried(view, mark, firm) and not view.is_only_edit(mark.first, mark.end)
                if not take_partner(view, mark, free) and not carried:
                    yield reason("negation", view, mark)


def _flips(view: View, mark: Mark) -> bool:
    """Whether the claim is still there without this negation."""
    key, gap = view.own.keys[mark.first], view.gap(mark.first, mark.end)
    ours = [view.own.keys[place] for place in gap[0] if place != mark.first] if gap else []
    theirs = [view.other.keys[place] for place in gap[1]] if gap else []
    if affixed := _AFFIXED.fullmatch(key):
        return (affixed[1] or affixed[2]) in theirs and "not" not in ours and key not in "".join(theirs)
    if "or" in theirs or any(_AFFIXED.fullmatch(word) for word in ours):  # "nor", and "not uncommon"
        return False
    if not mark.firm:
        return gap is not None and not ours and (key in _NEGATIONS or key == "non") and not theirs
    if gap and all(map(_is_neutral, ours + theirs)):
        return True
    head = view.head(mark.end)
    if head is None:
        return False
    # A new word just before the head may be the negation, in other words.
    before = (view.other.keys[place] for place in range(max(0, head - 3), head) if view.returns[place] is None)
    return all(map(_is_neutral, before))


def _is_neutral(key: str) -> bool:
    return key in FUNCTION_WORDS or key in _POSITIVE or key.endswith("ly")
