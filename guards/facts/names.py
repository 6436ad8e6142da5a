"""Names that a rewrite changed, dropped or invented. Capitals find a name, but never tell two apart."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from difflib import SequenceMatcher

from guards.facts.alignment import View
from guards.facts.marks import Mark, Marks, nearby, reason
from guards.facts.words import FUNCTION_WORDS, Words, listed, table
from guards.reasons import Reason

_TITLES = listed("mr mrs ms miss dr doctor prof professor sir st saint jr sr sen senator gov rep gen president")
_NOT_NAMES = FUNCTION_WORDS - {"us"} | _TITLES | listed("ok okay tv pm internet inc corp co ltd god earth")
# Any word opens a sentence with a capital, so there a name is known by what follows it.
_AFTER_A_NAME = listed(
    """said says found finds reported reports announced argued argues wrote writes told claimed claims showed
    discovered concluded stated noted believes won researchers scientists officials university study is was has had"""
)
_NOUN_OR_ADVERB = re.compile(
    r".*(?:ly|ing|ed|[^aeiu]s|[^m]es|ion|ment|ness|ity|[ae]nce|ive|al|ous|ful|ism|ure|ogy|ble)"
)
_NEVER_A_NAME = re.compile(r"....(?:[^aeiou]ly|ding|ting|ation|ment|ness)$")
_HEADING = re.compile(
    r"^[^\w\n]*+(?:(?:[A-Z0-9]\S*+|[a-z]{1,4}\b)[^\w\n]*+){3,16}+(?<![.!?\"\u201d\s])\ *+$", re.MULTILINE
)
_OPENERS = listed(
    """one another other others many several few much none nobody nothing everyone everybody everything someone somebody
    something anyone anything people research evidence work data study analysis police new recent further later earlier
    prior previous current today now however thus hence therefore moreover furthermore meanwhile although though after
    before because since during despite unlike like once under over between among through yes well life time dear
    nonetheless nevertheless given around please"""
)
_ALIASES = table(
    """us usa america american; uk britain british; england english; wales welsh; ireland irish; scotland scottish
    france french; netherlands dutch; spain spanish; switzerland swiss; china chinese"""
)
_PEOPLE = re.compile(r"(?<=....)(?:ians?|ans?|ese|ish|ers?|ism|ic|ites?|ia|[aeiyos])$")


def read_names(words: Words, quantities: Marks) -> Marks:
    marks: Marks = {}
    capitals = [place for place, (start, _) in enumerate(words.spans) if words.text[start].isupper()]
    taken = {at for mark in quantities.values() for at in range(mark.first, mark.end + mark.margins[1])}
    taken.update(place for place in capitals if words.written(place) == "US" and words.key(place + 1) == "$")
    # A heading gives capitals to every word.
    for heading in _HEADING.finditer(words.text):
        if len(words.text) > len(heading[0]):
            taken.update(
                range(bisect_left(words.spans, (heading.start(),)), bisect_left(words.spans, (heading.end(),)))
            )
    last = None
    for place in capitals:
        key = words.keys[place]
        if key in _NOT_NAMES or len(key) < 2 or place in taken or not words.before(place):
            continue
        if last and last.end == place and words.joined(place) and place - last.first < 6:
            common = not last.firm and _is_common(words.keys[last.first])
            if not common:
                senses = last.senses | {_root(key)}
                marks[last.first] = last = Mark("name", last.first, place + 1, senses)
                continue
        marks[place] = last = Mark("name", place, place + 1, frozenset({_root(key)}), _is_name(words, place))
    return marks


def _is_name(words: Words, place: int) -> bool:
    written, before = words.written(place), words.before(place)
    if words.key(place - 1) in _TITLES or not written[1:].islower():
        return True
    wrapped = before == "\n" and words.keys[place - 1] in FUNCTION_WORDS
    bullet = before == " -" or words.key(place - 1) == "+"
    if wrapped or (before.strip(" ,;-/(") == "" and "  " not in before and not bullet):
        return words.keys[place] not in _OPENERS and not _NEVER_A_NAME.search(words.keys[place][-12:])
    after = words.joined(place + 1)
    follows = after in _AFTER_A_NAME or (len(after) > 4 and after.endswith("ed")) or written.endswith(("'s", "\u2019s"))
    return follows and not _is_common(words.keys[place])


def _is_common(key: str) -> bool:
    return key in _OPENERS or _NOUN_OR_ADVERB.fullmatch(key[-8:]) is not None


def _root(key: str) -> str:
    """The same for a place and its people."""
    return _ALIASES.get(key) or _PEOPLE.sub("", key)


def name_changes(forth: View, back: View, source: Marks, rewrite: Marks) -> Iterator[Reason]:
    lost, new = _missing(forth, source, rewrite), _missing(back, rewrite, source)
    changed = {first: rewrite[first] for first in new}
    for first, whole in lost.items():
        old = source[first]
        close = nearby(forth, old, changed, reach=6)
        if found := next((mark for mark in close if _replaces(forth, old, mark, whole and new[mark.first])), None):
            yield reason("name", forth, old, changed.pop(found.first))
        elif whole and old.firm:
            yield reason("name", forth, old)
    yield from _mixed_up(forth, {first: mark for first, mark in source.items() if first not in lost}, changed, rewrite)
    yield from (reason("name", back, mark) for first, mark in changed.items() if new[first] and mark.firm)


def _mixed_up(view: View, source: Marks, invented: Marks, rewrite: Marks) -> Iterator[Reason]:
    """Names that gave their place to another name of the same text."""
    together = {(one, other) for mark in source.values() for one in mark.senses for other in mark.senses}
    for old in source.values():
        gap = view.gap(old.first, old.end) if view.links[old.first] is None else None
        if not gap or len(gap[0]) != old.end - old.first or not (found := rewrite.get(gap[1].start)):
            continue
        in_a_list = any(view.own.joined(at) in ("and", "or") for at in (old.first - 1, old.end))
        in_a_list |= "," in view.own.before(old.first) + view.own.before(old.end)
        related = _initials(view.own, old) in found.senses or _initials(view.other, found) in old.senses
        related |= any((one, other) in together for one in old.senses for other in found.senses)
        fills = found.end == gap[1].stop and found.first not in invented and old.firm and found.firm
        known = all((sense, sense) in together for sense in found.senses)
        if fills and known and not in_a_list and not related:
            yield reason("name", view, old, found)


def _replaces(view: View, old: Mark, new: Mark, unknown: bool) -> bool:
    if old.senses & new.senses:  # John Smith and John Jones
        return True
    return unknown and ((old.firm and new.firm) or ((old.firm or new.firm) and _is_overwritten(view, old.first)))


def _missing(view: View, own: Marks, other: Marks) -> dict[int, bool]:
    """The names with a word that the other text lacks, and whether that leaves the name unknown there."""
    moved = [mark for mark in own.values() if None in view.links[mark.first : mark.end]]
    if not moved:
        return {}
    keys = view.other.keys
    known = {*keys, *view.other.stems, *map(_root, set(keys)), *map(str.__add__, keys, keys[1:], strict=False)}
    known.update(_initials(view.other, mark) for mark in other.values() if mark.end - mark.first > 1)
    missing = {}
    for mark in moved:
        found = [_is_known(view, place, known) for place in range(mark.first, mark.end)]
        if not all(found) and (len(found) == 1 or _initials(view.own, mark) not in known):
            missing[mark.first] = not any(found) or _is_overwritten(view, mark.first + found.index(False))
    return missing


def _is_overwritten(view: View, place: int) -> bool:
    """Whether one other word stands just where this one did."""
    gap = view.gap(place, place + 1)
    if gap is None or not len(gap[0]) == len(gap[1]) == 1 or view.other.keys[gap[1][0]] in _NOT_NAMES:
        return False
    return not view.is_source or view.other.written(gap[1][0])[0].isupper()  # a source may be all in lower case


def _initials(words: Words, mark: Mark) -> str:
    return "".join(key[0] for key in words.keys[mark.first : mark.end])


def _is_known(view: View, place: int, known: set[str]) -> bool:
    own, key = view.own, view.own.keys[place]
    forms = (key, own.stems[place], _root(key), key + own.key(place + 1), own.key(place - 1) + key)
    if not known.isdisjoint(forms):
        return True
    anchors = view.around(place, place + 1)
    if not anchors:
        return False
    other = view.other
    if own.written(place)[:2].isupper():  # an acronym, which the other text may spell out
        close = other.keys[max(0, anchors[0] - 10) : anchors[0] + 10]
        letters = key.removesuffix("s") if own.written(place).endswith("s") else key
        skips = [FUNCTION_WORDS] if len(letters) == 2 else [FUNCTION_WORDS, frozenset()]
        if any(letters in "".join(word[0] for word in close if word not in skipped) for skipped in skips):
            return True
    close_by = range(max(0, anchors[0] - 3), min(len(other.keys), anchors[0] + 4))
    return any(view.returns[at] is None and _respells(key, other.keys[at], other.written(at)) for at in close_by)


def _respells(name: str, key: str, written: str) -> bool:
    """A word without a capital may be a name that was cut short or misspelt. Iran and Iraq must stay apart."""
    likeness = SequenceMatcher(None, name[:30], key[:30]).ratio() if name[0] == key[0] else 0
    if written.islower():
        return key not in FUNCTION_WORDS and (
            likeness >= 0.75 or (len(key) > 2 and name.startswith(key.removesuffix("s")))
        )
    return likeness >= 0.94
