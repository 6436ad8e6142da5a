"""Months and weekdays, and which numbers are part of a date."""

from dataclasses import replace

from guards.facts.marks import Mark, Marks
from guards.facts.words import Words, listed, table

_MONTHS = table(
    """january jan; february feb; march mar; april apr; may; june jun; july jul; august aug; september sep sept
    october oct; november nov; december dec"""
)
_MONTH_NUMBERS = {str(number): name for number, name in enumerate(dict.fromkeys(_MONTHS.values()), 1)}
_DAYS = table(
    """monday mondays mon; tuesday tuesdays tue tues; wednesday wednesdays wed; thursday thursdays thu thur thurs
    friday fridays fri; saturday saturdays sat; sunday sundays sun; yesterday; today tonight; tomorrow"""
)
_DOUBTFUL = listed("may march jan mar mon wed sat sun")
_LOOSE = listed("yesterday today tonight tomorrow")
_BEFORE_A_MONTH = listed("in since until till last next early late mid during from of by")


def read_dates(words: Words, numbers: Marks) -> Marks:
    """The numbers, with the dates among them."""
    marks = dict(numbers)
    for place, key in enumerate(words.keys):
        if name := _MONTHS.get(key) or _DAYS.get(key):
            if key not in _DOUBTFUL or _is_date(words, place):
                marks[place] = Mark("date", place, place + 1, frozenset({name}), key not in _LOOSE)
            elif key != "may":
                marks[place] = Mark("date", place, place + 1, frozenset({name}), firm=False)
    for first, mark in numbers.items():
        key = words.keys[first]
        is_year = len(key) == 4 and "1000" <= key < "2200" and key.isdigit() and not mark.unit
        if is_year or any(words.key(place) in _MONTHS and place in marks for place in (first - 1, mark.end)):
            marks[first] = replace(mark, kind="date")
        if is_year:
            marks.update(_months_in_digits(words, first, numbers))
    return dict(sorted(marks.items()))


def _months_in_digits(words: Words, year: int, numbers: Marks) -> Marks:
    """The month of 2020-03-04, or either number that may be the month of 03/04/2020."""
    found = {}
    for start, places in ((year, [year + 1]), (year - 2, [year - 2, year - 1])):
        if words.before(start + 1) == words.before(start + 2) in ("/", "-"):
            for mark in (numbers[place] for place in places if place in numbers):
                months = {_MONTH_NUMBERS[sense] for sense in mark.senses if sense in _MONTH_NUMBERS}
                found[mark.first] = replace(mark, kind="date", senses=mark.senses | months)
    return found


def is_named(words: Words, mark: Mark) -> bool:
    """Whether it is a month or a day by name, as against a number."""
    return words.keys[mark.first] in _MONTHS or words.keys[mark.first] in _DAYS


def _is_date(words: Words, place: int) -> bool:
    key, before = words.keys[place], words.key(place - 1)
    if key in _DAYS:
        return False
    if words.before(place + 1) in (" ", ". ") and words.key(place + 1)[:1].isdigit():
        return True
    inside = words.before(place) in (" ", "-") and len(key) + (key == "may") > 3
    return inside and (before in _BEFORE_A_MONTH or words.written(place).istitle())
