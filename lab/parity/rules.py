"""When a record matches, when it flips a band, and when it is stale."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal, get_args

from lab.parity.log import Record
from lab.parity.options import RUNTIME_ALLOWANCE
from labcore.engine.detector import Provenance, Score
from labcore.engine.scale import Band, Bands

Stale = Literal["other weights", "another window policy", "before the cut-off"]

_ORDER: tuple[Band, ...] = get_args(Band)


@dataclass(frozen=True)
class Outcome:
    record: Record
    score: Score
    matched: bool
    identical: bool
    difference: float  # in log-odds, beyond the record's rounding
    flipped: bool
    stale: Stale | None

    @property
    def long(self) -> bool:
        return spans_windows(self.record, self.score)


@dataclass(frozen=True)
class Rules:
    provenance: Provenance
    bands: Bands
    in_log_odds: bool
    tolerance: float | None = None
    cut_off: datetime | None = None

    def outcome(self, record: Record, score: Score) -> Outcome:
        return Outcome(
            record,
            score,
            matched=self.matches(record, score),
            identical=self._identical(record, score),
            difference=self.difference(record, score.log_odds),
            flipped=self._flipped(record, score),
            stale=self._stale(record, score),
        )

    def owes_same_bits(self, record: Record) -> bool:
        ours = record.provenance.get("runtime") == self.provenance.runtime
        return self.in_log_odds and ours and record.provenance.get("cpu") == self.provenance.cpu

    def matches(self, record: Record, score: Score) -> bool:
        if self.owes_same_bits(record) and not self.tolerance:
            return self._identical(record, score)
        return record.coherent and self.difference(record, score.log_odds) <= self.allowance

    @property
    def allowance(self) -> float:
        return RUNTIME_ALLOWANCE if self.tolerance is None else self.tolerance

    def difference(self, record: Record, log_odds: float) -> float:
        if self.owes_same_bits(record):
            return abs(float(record.number) - log_odds)
        return record.recorded.distance(log_odds)

    def _identical(self, record: Record, score: Score) -> bool:
        same_windows = record.windows in ((), tuple(window.log_odds for window in score.windows))
        return self.in_log_odds and record.coherent and float(record.number) == score.log_odds and same_windows

    def _flipped(self, record: Record, score: Score) -> bool:
        """A tolerance excuses no flip. Another runtime's last digits, right on an edge, do."""
        slack = 0.0 if self.owes_same_bits(record) else RUNTIME_ALLOWANCE
        if record.band:
            return record.band != score.band and self.bands.distance_to_edge(score.log_odds) >= slack
        ends = record.recorded.low - slack, record.recorded.high + slack
        lowest, highest = (self.bands.of(end, score.cautions) for end in ends)
        return not _ORDER.index(lowest) <= _ORDER.index(score.band) <= _ORDER.index(highest)

    def names_other(self, record: Record, part: str) -> bool:
        ours: str = getattr(self.provenance, f"digest_{part}")
        return record.provenance.get(f"digest_{part}", ours) != ours

    def _stale(self, record: Record, score: Score) -> Stale | None:
        if self.names_other(record, "weights"):
            return "other weights"
        if self.names_other(record, "windows") and spans_windows(record, score):
            return "another window policy"
        if self.cut_off and record.time and record.time < self.cut_off:
            return "before the cut-off"
        return None


def spans_windows(record: Record, score: Score) -> bool:
    """Whether the text is longer than one window, there or here."""
    return len(record.windows) > 1 or record.truncated or len(score.windows) > 1 or "truncated" in score.cautions
