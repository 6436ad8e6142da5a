"""The figures of a grade, for a split or a slice of it."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Self

from lab.files.rows import column_key
from lab.grading.systems import Answer
from labcore.engine.errors import BadInput
from labcore.engine.scale import Band
from labcore.engine.scope import Caution
from labcore.engine.values import Value
from labcore.stats import ranking
from labcore.stats.budgets import texts_needed
from labcore.stats.ranking import Scored
from labcore.stats.rates import Estimate, Rate
from testsets.examples import Label, fingerprint
from testsets.frozen import Row
from testsets.sampling import LENGTHS

USUAL_RATES = (0.01, 0.05)
_MOST_VALUES_UNASKED = 25
_MOST_VALUES = 200


class Graded(Value):
    id: str | int
    label: Label
    log_odds: float
    band: Band
    correct: bool
    cautions: tuple[Caution, ...]
    cluster: str
    fingerprint: str

    @classmethod
    def of(cls, row: Row, answer: Answer) -> Self:
        return cls(
            id=row.id,
            label=row.label,
            log_odds=answer.log_odds,
            band=answer.band,
            correct=(answer.band == "ai") == (row.label == "ai"),
            cautions=answer.cautions,
            cluster=row.cluster,
            fingerprint=fingerprint(row.text),
        )


class Caught(Value):
    """AI texts caught at a false-alarm rate. `note` says why the figure is absent or weak."""

    false_alarms: float
    rate: Rate | None
    note: str | None


class Figures(Value):
    texts: int
    auroc: Estimate | None
    caught: list[Caught]
    false_alarms: Rate | None  # human texts in the AI band
    ai_flagged: Rate | None  # AI texts in it
    correct: Rate
    calibration_error: Estimate | None

    @classmethod
    def of(cls, rows: Sequence[Graded], rates: Sequence[float]) -> Self:
        scored = as_scored(rows)
        both = len({row.label for row in rows}) == 2
        return cls(
            texts=len(rows),
            auroc=ranking.auroc(scored) if both else None,
            caught=[_caught(scored, rate) for rate in rates] if both else [],
            false_alarms=flagged(rows, "human"),
            ai_flagged=flagged(rows, "ai"),
            correct=Rate.among([row.correct for row in rows], scored.group),
            calibration_error=ranking.calibration_error(scored) if both else None,
        )


def as_scored(rows: Sequence[Graded]) -> Scored:
    return Scored.of([r.log_odds for r in rows], [r.label == "ai" for r in rows], [r.cluster for r in rows])


def flagged(rows: Sequence[Graded], label: Label) -> Rate | None:
    side = [row for row in rows if row.label == label]
    return Rate.among([row.band == "ai" for row in side], [row.cluster for row in side]) if side else None


def percent(rate: float) -> str:
    return f"{100 * rate:g}%"


def _caught(scored: Scored, rate: float) -> Caught:
    humans = int((~scored.is_ai).sum())
    allowed = math.floor(rate * humans + 1e-9)
    if not allowed:
        note = (
            f"too small: {humans:,} human texts cannot show a rate of {percent(rate)}; it takes {math.ceil(1 / rate):,}"
        )
        return Caught(false_alarms=rate, rate=None, note=note)
    caught, alarms = ranking.catch(scored, rate)
    notes = []
    if alarms < allowed:
        notes.append(
            f"too tied: equal scores allow no threshold at {percent(rate)}, so this is at {alarms / humans:.2%}"
        )
    if (independent := len(set(scored.group[~scored.is_ai]))) < texts_needed(rate):
        notes.append(
            f"too small to certify {percent(rate)}: {independent:,} independent human texts of {texts_needed(rate):,}"
        )
    return Caught(false_alarms=rate, rate=caught, note="; ".join(notes) or None)


def slices(rows: Sequence[Row], asked: Sequence[str]) -> dict[str, dict[str, list[int]]]:
    """The rows of each value of each column: length, those asked for, and any other with few values."""
    present = list(dict.fromkeys(key for row in rows for key in row.columns))
    wanted = ["length", *map(column_key, asked)]
    if absent := [key for key in wanted if key not in present]:
        raise BadInput(f"the set has no column {', '.join(absent)}. It has: {', '.join(present)}")
    found = {key: values_of(rows, key) for key in dict.fromkeys([*wanted, *sorted(present)])}
    if crowded := [key for key in wanted if len(found[key]) > _MOST_VALUES]:
        raise BadInput(
            f"{crowded[0]} has {len(found[crowded[0]]):,} values, and a column to slice by {_MOST_VALUES} at most"
        )
    few = min(_MOST_VALUES_UNASKED, len(rows) // 4)
    return {key: values for key, values in found.items() if key in wanted or 1 < len(values) <= few}


def values_of(rows: Sequence[Row], column: str) -> dict[str, list[int]]:
    """Values that differ only in case or outer spaces are one, under its first spelling in order."""
    places: dict[str, list[int]] = defaultdict(list)
    spellings: dict[str, str] = {}
    for place, row in enumerate(rows):
        value = str(row.columns.get(column, "(none)")).strip()
        spellings[value.casefold()] = min(value, spellings.get(value.casefold(), value))
        places[value.casefold()].append(place)
    order = [key for key in LENGTHS if key in places] if column == "length" else sorted(places)
    return {spellings[key]: places[key] for key in order}
