"""What was found in each paragraph, and the figures that sum it up."""

from collections.abc import Callable, Iterable, Sequence
from typing import Literal, Self

import numpy as np

from labcore.engine.scale import Band
from labcore.engine.values import Value
from labcore.stats.groups import grouped
from labcore.stats.rates import Estimate, Rate
from labcore.stats.resampling import estimate

FactVerdict = Literal["kept", "error", "undecided"]
FURTHEST = 100.0  # in log-odds, for an interval that nothing bounds


class Scanned(Value):
    """The second detector on a whole text, before and after it was rewritten."""

    band_before: Band
    band_after: Band
    change: float  # in log-odds


class Judged(Value):
    """One paragraph of prose, as it was served."""

    id: str | int  # its text's
    fingerprint: str  # likewise
    paragraph: int
    cluster: str
    source_text: str
    rewrite: str
    whole: bool  # the two texts above are whole, since their paragraphs did not line up
    changed: bool
    why_unchanged: str | None
    meaning_kept: bool
    readable: bool | None
    facts_kept: bool
    qualifiers_kept: bool
    fact_judges: FactVerdict | None
    reuse: float
    findings: tuple[str, ...]
    text: Scanned

    @property
    def key(self) -> tuple[str, int]:
        return self.fingerprint, self.paragraph

    @property
    def changed_and_kept(self) -> bool:
        """The main outcome, which neither a copy nor a free invention reaches."""
        return self.changed and self.meaning_kept

    @property
    def fact_judges_kept(self) -> bool | None:
        return None if self.fact_judges is None else self.fact_judges == "kept"

    @property
    def is_faultless(self) -> bool:
        checks = self.meaning_kept, self.readable, self.facts_kept, self.qualifiers_kept, self.fact_judges_kept
        return False not in checks


class Figures(Value):
    """A name that ends in `_changed` is among changed paragraphs alone, and null if there are none."""

    paragraphs: int
    changed_and_kept: Rate
    changed: Rate
    unchanged: Rate
    why_unchanged: dict[str, Rate]
    meaning_kept: Rate
    meaning_kept_changed: Rate | None
    readable: Rate | None
    readable_changed: Rate | None
    facts_kept: Rate
    facts_kept_changed: Rate | None
    qualifier_dropped_changed: Rate | None
    reuse: Estimate
    reuse_changed: Estimate | None
    # Of texts, since a user scans the whole.
    human_band_before: Rate
    human_band_after: Rate
    reached_human_band: Rate | None  # changed and with its meaning, among those that began outside it
    log_odds_change: Estimate

    @classmethod
    def of(cls, rows: Sequence[Judged]) -> Self:
        changed, texts, reached = [row for row in rows if row.changed], one_for_each_text(rows), reached_human(rows)
        reasons = {
            reason: Rate.among([row.why_unchanged == reason for row in rows], [row.cluster for row in rows])
            for reason in sorted({row.why_unchanged for row in rows if row.why_unchanged})
        }
        return cls(
            paragraphs=len(rows),
            changed_and_kept=rate(rows, lambda row: row.changed_and_kept),
            changed=rate(rows, lambda row: row.changed),
            unchanged=rate(rows, lambda row: not row.changed),
            why_unchanged=dict(sorted(reasons.items(), key=lambda each: -each[1].hits)),
            meaning_kept=rate(rows, lambda row: row.meaning_kept),
            meaning_kept_changed=rate(changed, lambda row: row.meaning_kept),
            readable=rate(rows, lambda row: row.readable),
            readable_changed=rate(changed, lambda row: row.readable),
            facts_kept=rate(rows, lambda row: row.facts_kept),
            facts_kept_changed=rate(changed, lambda row: row.facts_kept),
            qualifier_dropped_changed=rate(changed, lambda row: not row.qualifiers_kept),
            reuse=mean(rows, (row.reuse for row in rows), 0, 1),
            reuse_changed=mean(changed, (row.reuse for row in changed), 0, 1),
            human_band_before=rate(texts, lambda row: row.text.band_before == "human"),
            human_band_after=rate(texts, lambda row: row.text.band_after == "human"),
            reached_human_band=rate(texts, lambda row: reached[row.fingerprint]),
            log_odds_change=mean(texts, (row.text.change for row in texts), -FURTHEST, FURTHEST),
        )


def rate(rows: Iterable[Judged], hit: Callable[[Judged], bool | None]) -> Rate | None:
    """Among the rows that have an answer, if any has."""
    known = [(answer, row.cluster) for row in rows if (answer := hit(row)) is not None]
    return Rate.among(*zip(*known, strict=True)) if known else None


def mean(rows: Sequence[Judged], values: Iterable[float], least: float, most: float) -> Estimate | None:
    if not rows:
        return None
    numbers = np.fromiter(values, float)
    found = estimate([row.cluster for row in rows], lambda own: float(own @ numbers / own.sum()), least, most)
    return found or Estimate(value=numbers.mean(), low=least, high=most)


def one_for_each_text(rows: Iterable[Judged]) -> list[Judged]:
    return list({row.fingerprint: row for row in rows}.values())


def reached_human(rows: Iterable[Judged]) -> dict[str, bool | None]:
    """For each text, whether it came into the human band honestly. None if it began there."""
    return {
        text: None
        if own[0].text.band_before == "human"
        else own[0].text.band_after == "human"
        and any(row.changed for row in own)
        and all(row.meaning_kept for row in own)
        for text, own in grouped(rows, lambda row: row.fingerprint).items()
    }
