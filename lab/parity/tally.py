"""Counting outcomes, and keeping enough of them to diagnose from, in bounded memory."""

import math
import zlib
from bisect import insort
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from lab.parity.report import Counts
from lab.parity.rounding import Interval
from lab.parity.rules import Outcome
from labcore.engine.scale import Band
from labcore.engine.scope import OUT_OF_SCOPE

_EXAMPLES = 10
_SAMPLE = {False: 16, True: 6}  # of single-window and of longer texts
_POINTS = 50_000
_COSTLY_CHARACTERS = 10_000


def _counted(counts: Counts, outcome: Outcome) -> Counts:
    one = Counts(
        records=1,
        bit_identical=outcome.identical,
        matched=outcome.matched,
        saturated=outcome.matched and outcome.record.recorded.saturated,
        flips=outcome.flipped,
        max_difference=outcome.difference,
    )
    return total([counts, one])


def total(parts: Iterable[Counts]) -> Counts:
    rows = [dict(part) for part in parts] or [dict(Counts())]
    return Counts(**{key: (max if key == "max_difference" else sum)(row[key] for row in rows) for key in rows[0]})


@dataclass(frozen=True, slots=True)
class Point:
    lab: float
    recorded: Interval
    matched: bool


@dataclass
class Evidence:
    """A fair sample of texts that matched and that did not, and the numbers of many more."""

    counts: dict[bool, Counts] = field(default_factory=lambda: {False: Counts(), True: Counts()})
    points: list[Point] = field(default_factory=list)
    band_ranges: dict[Band, Interval] = field(default_factory=dict)
    _samples: dict[tuple[bool, bool], list[Outcome]] = field(default_factory=lambda: defaultdict(list))

    def add(self, outcome: Outcome) -> None:
        self.counts[outcome.long] = _counted(self.counts[outcome.long], outcome)
        kept = self._samples[outcome.matched, outcome.long]
        insort(kept, outcome, key=_priority)
        del kept[_SAMPLE[outcome.long] :]
        record, lab = outcome.record, outcome.score.log_odds
        if not outcome.long and len(self.points) < _POINTS:
            self.points.append(Point(lab, record.recorded, outcome.matched))
        if record.band and OUT_OF_SCOPE.isdisjoint(outcome.score.cautions):
            seen = self.band_ranges.get(record.band, Interval(math.inf, -math.inf))
            self.band_ranges[record.band] = Interval(min(seen.low, lab), max(seen.high, lab))

    @property
    def total(self) -> Counts:
        return total(self.counts.values())

    def sample(self, matched: bool) -> list[Outcome]:
        """The most telling and the cheapest to score come first."""
        both = [*self._samples[matched, False], *self._samples[matched, True]]
        return sorted(both, key=lambda each: (each.long, each.record.recorded.saturated, len(each.record.text)))


def _priority(outcome: Outcome) -> tuple[int, bool, int]:
    text = outcome.record.text
    return len(text) // _COSTLY_CHARACTERS, outcome.record.recorded.saturated, zlib.crc32(text.encode())


@dataclass
class Tally:
    gated: Evidence = field(default_factory=Evidence)
    stale: dict[str, Evidence] = field(default_factory=lambda: defaultdict(Evidence))
    worst: list[Outcome] = field(default_factory=list)
    other_pipelines: int = 0
    unusable: int = 0
    unusable_examples: list[str] = field(default_factory=list)

    def add(self, outcome: Outcome) -> None:
        (self.stale[outcome.stale] if outcome.stale else self.gated).add(outcome)
        if not outcome.stale and (outcome.flipped or not outcome.matched):
            insort(self.worst, outcome, key=lambda each: -each.difference)
            del self.worst[_EXAMPLES:]

    def skip(self, reason: str) -> None:
        self.unusable += 1
        self.unusable_examples = [*self.unusable_examples, reason][:_EXAMPLES]

    @property
    def stale_records(self) -> int:
        return sum(evidence.total.records for evidence in self.stale.values())

    @property
    def records(self) -> int:
        """Those that were this detector's to score."""
        return self.gated.total.records + self.stale_records + self.unusable
