from datetime import UTC, datetime
from decimal import Decimal

import pytest

from lab.files.cells import parse_score, parse_time
from lab.parity.rounding import as_rounded
from labcore.engine.errors import BadInput


@pytest.mark.parametrize("written", [0.125, "0.125", "0,125", " 1.25E-1 ", "12,5 %", "０.１２５"])
def test_a_score_reads_however_it_is_spelt(written):
    assert parse_score(written) == Decimal("0.125")


@pytest.mark.parametrize("written", ["high", float("nan"), "inf", "1,234.5", True])
def test_what_is_not_a_score_is_refused(written):
    with pytest.raises(BadInput):
        parse_score(written)


@pytest.mark.parametrize(
    ("value", "meant"), [(0.12300000339746475, "0.123"), (1 - 0.9998, "0.0002"), (0.123 * 100, "12.3"), (87.0, "87")]
)
def test_binary_noise_does_not_pass_for_precision(value, meant):
    assert str(as_rounded(parse_score(value))) == meant


@pytest.mark.parametrize(
    "written",
    [
        "2026-03-25",
        "2026-03-25T05:30:00+05:30",
        "Wed Mar 25 2026 05:30:00 GMT+0530",
        "2026/03/24 7:00:00 PM GMT-5",
        "2026-03-25 02:00 UTC +02:00",
        "2026/03/25",
        "25.03.2026",
        "3/25/2026",
        "25 March 2026",
        "20260325",
        "202603250000",
        20260325000000,
        1774396800,
        1774396800000,
        46106,
    ],
)
def test_a_date_reads_however_it_is_spelt(written):
    assert parse_time(written) == datetime(2026, 3, 25, tzinfo=UTC)


@pytest.mark.parametrize(
    "written",
    ["24 March 2026 7:00 PM EST", "2026-03-24 17:00 PDT", "2026-03-25 01:00 CET", "2026-03-24 18:00 -0600 (CST)"],
)
def test_a_zones_name_gives_its_offset(written):
    assert parse_time(written) == datetime(2026, 3, 25, tzinfo=UTC)


@pytest.mark.parametrize(("zone", "cause"), [("CST", "more than one"), ("IST", "more than one"), ("QQT", "not a time")])
def test_a_zone_in_doubt_is_not_taken_for_utc(zone, cause):
    with pytest.raises(BadInput, match=cause):
        parse_time(f"2026-03-25 09:00 {zone}")


def test_an_ambiguous_or_partial_date_is_not_guessed():
    with pytest.raises(BadInput, match="day or the month"):
        parse_time("01/02/2026")
    with pytest.raises(BadInput, match="not a date"):
        parse_time("March 2026")
    assert parse_time("01/02/2026", day_first=True).month == 2
