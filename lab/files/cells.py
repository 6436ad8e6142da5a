"""Numbers and dates, as people and programs write them."""

import re
import unicodedata
from collections import defaultdict
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal, InvalidOperation
from functools import cache, partial
from zoneinfo import ZoneInfo, available_timezones

from dateutil import parser

from labcore.engine.errors import BadInput

_NO_VALUE = {"", "none", "null", "n/a", "na", "-", "#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?"}
_YEAR_FIRST = re.compile(r"\s*\d{4}")
_COUNTED = re.compile(r"(?!(19|20)\d{10}(\d\d)?$)(\d{5}|\d{9,})(\.\d+)?")  # but not 202601020930
# dateutil reads GMT+2 as POSIX does, two hours behind. JavaScript, Google's exports and people mean two ahead.
_BEFORE_OFFSET = re.compile(r"\b(?:GMT|UTC)\s*(?=[+-]\d)")


def is_missing(value: object) -> bool:
    return value is None or (isinstance(value, str) and value.strip().casefold() in _NO_VALUE)


def parse_score(value: object) -> Decimal:
    """A score, with the digits that it was written with. None reaches 1,000, so a comma is a decimal one."""
    text = unicodedata.normalize("NFKC", str(value)).strip().replace("\u2212", "-").replace(",", ".")
    try:
        number = Decimal(text.removesuffix("%").strip())
    except InvalidOperation:
        number = Decimal("NaN")
    if not number.is_finite() or abs(number) >= 1000:
        raise BadInput(f'"{str(value)[:40]}" is not a score')
    return number / 100 if text.endswith("%") else number


def parse_time(value: object, day_first: bool | None = None) -> datetime:
    """A moment, in UTC unless it gives an offset or a zone. Numbers are Unix time, or a spreadsheet's count of days."""
    text = value.isoformat() if isinstance(value, date) else str(value).strip()
    try:
        moment = _from_number(float(text)) if _COUNTED.fullmatch(text) else _read(text, day_first)
    except ValueError, OverflowError:
        raise BadInput(f'"{text[:40]}" is not a date') from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def day_comes_first(value: object) -> bool | None:
    """The order that a date such as 25/03/2026 shows, if it shows one."""
    parts = re.match(r"\s*(\d\d?)[/.-](\d\d?)[/.-]\d", str(value))
    return None if not parts else True if int(parts[1]) > 12 else False if int(parts[2]) > 12 else None


def _from_number(number: float) -> datetime:
    if number < 100_000:
        number = (number - 25_569) * 86_400  # spreadsheets count from 30 December 1899
    while number > 1e11:
        number /= 1000
    return datetime.fromtimestamp(number, UTC)


def _read(text: str, day_first: bool | None) -> datetime:
    orders = [False] if _YEAR_FIRST.match(text) else [True, False] if day_first is None else [day_first]
    # A part that is left out takes the default's value, which shows as a difference between the two.
    defaults = datetime(2000, 1, 1), datetime(2001, 3, 2)  # noqa: DTZ001
    bare = _BEFORE_OFFSET.sub("", text)
    parse = partial(parser.parse, bare, tzinfos=_offset)
    readings = [{parse(default=default, dayfirst=order) for default in defaults} for order in orders]
    if len(readings[0]) > 1:
        raise ValueError(text)
    if readings[0] != readings[-1]:
        raise BadInput(f'"{text}" could have the day or the month first. Write dates as 2026-12-31.')
    return readings[0].pop()


def _offset(name: str | None, given: int | None) -> int | None:
    """In seconds. Left to itself, dateutil drops a zone's name unless it is this machine's."""
    if given is not None or name is None:
        return given
    if len(offsets := _offsets_by_name().get(name, set())) != 1:
        doubt = "names more than one time zone" if offsets else "is not a time zone that is known here"
        raise BadInput(f'"{name}" {doubt}. Write the offset instead, as in 2026-12-31 09:00 -05:00.')
    return next(iter(offsets))


@cache
def _offsets_by_name() -> dict[str | None, set[int]]:
    offsets, now = defaultdict(set), datetime.now(UTC)
    for zone in available_timezones():
        for month in (1, 7):  # for summer time, in either hemisphere
            local = now.replace(month=month, day=1).astimezone(ZoneInfo(zone))
            offsets[local.tzname()].add(round((local.utcoffset() or timedelta()).total_seconds()))
    return offsets
