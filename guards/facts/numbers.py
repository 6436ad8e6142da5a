"""The numbers of a text, by value, whether in digits or in words."""

import re
from decimal import Context, Decimal

from guards.facts.marks import Mark, Marks
from guards.facts.units import CURRENCIES, unit_at
from guards.facts.words import Words, listed


def _counted(words: str, start: int = 0, step: int = 1) -> dict[str, int]:
    return {word: start + step * place for place, word in enumerate(words.split())}


_CARDINALS = _counted(
    """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen
    eighteen nineteen"""
) | _counted("twenty thirty forty fifty sixty seventy eighty ninety", 20, 10)
_ORDINALS = (
    {f"{word}th": value for word, value in _CARDINALS.items()}
    | _counted("twentieth thirtieth fortieth fiftieth sixtieth seventieth eightieth ninetieth", 20, 10)
    | {"first": 1, "second": 2, "third": 3, "fifth": 5, "eighth": 8, "ninth": 9, "twelfth": 12, "hundredth": 100}
)
_SMALL = (
    _CARDINALS | _ORDINALS | _counted("twenties thirties forties fifties sixties seventies eighties nineties", 20, 10)
)
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_SHORT_SCALES = {"k": 10**3, "m": 10**6, "mn": 10**6, "b": 10**9, "bn": 10**9, "tn": 10**12}
_PARTS = {"half": 2, "third": 3, "quarter": 4, "fourth": 4, "fifth": 5, "tenth": 10}
_VAGUE = listed("dozens hundreds thousands millions billions trillions")
# These are as often pronouns, links between sentences or figures of speech.
_LOOSE = listed("one first second zero")
_IMPLIED = {
    word: value
    for value, words in {
        "1": "single once firstly sole another",
        "2": "both twice double doubled pair couple duo dual secondly twofold",
        "3": "triple tripled thrice trio thirdly threefold",
        "10": "decade tenfold",
        "100": "century",
        "0.5": "half halved",
        "0.25": "quarter",
    }.items()
    for word in words.split()
} | {word: str(value) for word, value in _counted("ii iii iv v vi vii viii ix x xi xii", 2).items()}
_PERIODS = listed("minute hour day week month year")
_CITING = listed("p pp no vol ch fig eq art sec i ii iii iv v vi vii viii ix x")
_STARTS = {*_SMALL, *_SCALES, *_VAGUE, *_IMPLIED}
_DIGITS = re.compile(r"-?(?:\d{1,24}(?:\.\d{1,24})?|\.\d{1,24})")
_FRACTION = re.compile(r"(?<!/)[1-9][/\u2044][2-9](?![\w/]|[.,:]\d)")
_TIME = re.compile(r"\d\d?:\d\d")
_EXACT = Context(prec=80)


def read_numbers(words: Words) -> Marks:
    marks: Marks = {}
    end = 0
    for first, key in enumerate(words.keys):
        if first >= end and (key in _STARTS or key[-1].isdigit()):
            marks[first] = mark = _number(words, first)
            end = mark.end + mark.margins[1]
        elif first >= end and key in ("a", "an") and (unit := words.joined(first + 1)) in _PERIODS:
            marks[first] = Mark("number", first, first + 1, frozenset({"1"}), False, unit, (0, 1))
    return marks


def digits(words: Words, mark: Mark) -> list[str]:
    """A number as written, without its "million" or "bn"."""
    return [key for key in words.keys[mark.first : mark.end] if key not in _SCALES and key not in _SHORT_SCALES]


def _number(words: Words, first: int) -> Mark:
    key = words.keys[first]
    currency = _currency(words, first)
    value, end = _value(words, first)
    if value is None:  # a time, a version, or too long to be an amount
        senses = {_IMPLIED.get(key) or key.replace(",", "").lstrip("0").removesuffix(":00")}
        if _TIME.fullmatch(key):  # 14:30 is also written 1430 and 14.30
            senses |= {_shown(Decimal(key.replace(":", mark))) for mark in ("", ".")}
    else:
        senses = {_shown(value), *map(_shown, _other_readings(words, first, end, value))}
        if (short := words.joined(end)) in _SHORT_SCALES and (currency or not words.before(end) or len(short) > 1):
            scaled = _shown(_EXACT.multiply(value, _SHORT_SCALES[short]))
            # "5m" alone may be five metres.
            is_scale = currency or short != "m" or words.key(end + 1).removesuffix("s") in CURRENCIES
            senses, end = ({scaled}, end + 1) if is_scale else ({scaled, *senses}, end)
    counts = key not in _ORDINALS and (value is not None or key not in _IMPLIED)
    if words.joined(end) in ("st", "nd", "rd", "th", "s") and key[-1].isdigit() and not words.before(end):
        end, counts = end + 1, False
    unit, length = unit_at(words, end) if words.joined(end) and counts else ("", 0)
    repeats = key == "two" and words.key(first - 1) in ("the", "these", "those")
    loose = end == first + 1 and (key in _IMPLIED or ((key in _LOOSE or repeats) and unit in ("", "day")))
    firm = not (loose or _numbers_a_list(words, first)) or (key == "half" and words.joined(end) in ("of", "the"))
    if unit == "decade" and value is not None:
        senses, unit = {_shown(value * 10)}, "year"
    margins = (bool(currency), length if unit == currency or not currency else 0)
    return Mark("number", first, end, frozenset(senses), firm, currency or unit, margins)


def _currency(words: Words, first: int) -> str:
    sign, after = words.key(first - 1), words.key(first + 1)
    in_formula = sign == "$" and not words.before(first + 1) and after not in _SHORT_SCALES and after not in _SCALES
    return CURRENCIES.get(sign, "") if len(sign) < 4 and words.joined(first) and not in_formula else ""


def _value(words: Words, first: int) -> tuple[Decimal | None, int]:
    key, end = words.keys[first], first + 1
    if key == "half" and words.joined(end) == "a" and words.joined(end + 1) in _SCALES:
        return Decimal(_SCALES[words.keys[end + 1]]) / 2, end + 2
    if _FRACTION.match(words.text, words.spans[first][0]) and words.key(end).isdecimal():
        return round(Decimal(key) / Decimal(words.keys[end]), 6), end + 1
    if _FRACTION.fullmatch(key):  # a fraction in one character
        return round(Decimal(key[0]) / Decimal(key[2]), 6), end
    if _DIGITS.fullmatch(plain := key.replace(",", "")):
        group = Decimal(plain)
    elif key in _SMALL or key in _SCALES:
        group = Decimal(_SMALL.get(key) or _SCALES.get(key, 0))
    else:
        return None, end
    total, last, spelt = Decimal(0), key, key.isalpha()
    while end < first + 16 and (word := words.joined(end)) and last not in _ORDINALS:
        step = word == "and" and last in _SCALES and not _starts_another(words, end + 1, _SCALES[last])
        word = words.joined(end + 1) if step else word
        if word in _SCALES and not step:
            group *= _SCALES[word]
        elif words.keys[end : end + 3] == ["and", "a", "half"]:
            group, end = group + Decimal("0.5"), end + 2
        elif spelt and word == "point" and _CARDINALS.get(words.joined(end + 1), 10) < 10:
            group, end = group + Decimal(_CARDINALS[words.keys[end + 1]]) / 10, end + 1
        elif spelt and word.removesuffix("s") in _PARTS and group < _PARTS[word.removesuffix("s")]:
            return round(group / _PARTS[word.removesuffix("s")], 6), end + 1
        elif spelt and word in _SMALL and (last in _SCALES or (_SMALL.get(last, 0) >= 20 and _SMALL[word] < 10)):
            total, group = (total + group, Decimal(0)) if _SCALES.get(last, 0) > 100 else (total, group)
            group += _SMALL[word]
        elif spelt and word in _CARDINALS and last in ("nineteen", "twenty") and end == first + 1:  # a year
            group = group * 100 + _CARDINALS[word]
        else:
            break
        last, end = word, end + 1 + step
    return _EXACT.add(total, group), end


def _starts_another(words: Words, place: int, scale: int) -> bool:
    """As in "between two million and three million"."""
    return _SCALES.get(words.key(place + 1), 0) >= scale


def _other_readings(words: Words, first: int, end: int, value: Decimal) -> list[Decimal]:
    key, readings = words.keys[first], []
    upper = end + (words.key(end) in ("to", "and", "or"))
    upper += words.key(upper) in CURRENCIES
    if end == first + 1 and words.key(upper + 1) in _SCALES:  # "5 to 10 million"
        readings.append(value * _SCALES[words.keys[upper + 1]])
    if len(key) == 2 and len(year := words.key(first - 1)) == 4 and year.isdecimal():  # "2019-20"
        readings.append(int(year) // 100 * 100 + value)
    if key.endswith("ties") or (len(key) == 2 and (words.key(end) == "s" or words.before(first)[-1:] in "'\u2019")):
        readings += [1900 + value, 2000 + value]
    if key in _PARTS and words.key(first - 1) == "a" and end == first + 1:
        readings.append(round(Decimal(1) / _PARTS[key], 6))
    return readings


def _numbers_a_list(words: Words, place: int) -> bool:
    if len(words.keys[place]) > 2 or not words.keys[place].isdigit():
        return False
    start, end = words.spans[place]
    before, after = words.before(place), words.text[end : end + 2]
    after_a_stop = bool({*".:;!?"} & {*before}) and not before.endswith(".") and words.key(place - 1) not in _CITING
    opens = "\n" in before or after_a_stop
    return (after[:1] == ")" and (opens or words.text[start - 1] in "( ")) or (opens and after[:1] == ".")


def _shown(value: Decimal) -> str:
    return f"{_EXACT.normalize(value):f}"
