"""A split as something to grade on, with the rules that keep a test split from being tuned to."""

import logging
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from labcore.engine.errors import Refused
from labcore.store.home import Home
from testsets.frozen import FrozenSet, Row
from testsets.ledger import Grading, Kind, Ledger, Look
from testsets.sampling import Split
from testsets.sets import Sets

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class FrozenSplit:
    home: Home
    frozen: FrozenSet
    name: Split
    kind: Kind  # detectors' looks and rewriters' are counted apart

    @classmethod
    def open(cls, home: Home, reference: str, kind: Kind) -> Self:
        return cls(home, *Sets(home).open_split(reference), kind)

    def __str__(self) -> str:
        return f"{self.frozen.name}/{self.name}"

    @cached_property
    def rows(self) -> list[Row]:
        return self.frozen.rows(self.name)

    @property
    def content(self) -> str:
        return self.frozen.manifest.splits[self.name].content

    def looks(self) -> list[Look]:
        return self._ledger().looks() if self.name == "test" else []

    def grade(self, name: str, digest: str, weights: str, reason: str | None, grading: Grading) -> tuple[str, bool]:
        """The run, and whether it is an earlier one: a test split is graded once."""
        if self.name == "dev":
            return grading(lambda run: None), False
        run, stored = self._ledger().once(name, digest, weights, reason, grading)
        if stored:
            log.warning("This has been graded on this split. Here is that run, whatever options are given now.")
        return run, stored

    def flattered(self, finding: str, exclude: str) -> str:
        """The note for a model that was tuned on these rows. A test split refuses it."""
        if self.name == "test":
            raise Refused(f"{finding}\nIts grade would flatter it. Build a set that excludes {exclude}.")
        return f"{finding}, so these figures flatter it."

    def check_overlaps(self) -> list[str]:
        """A note for each other test split that has some of these rows."""
        notes = []
        for overlap in Sets(self.home).overlaps(self.frozen, self.name):
            notes.append(finding := f"{overlap.rows:,} of these rows are in the test split of {overlap.name} too.")
            if self.name == "dev" and overlap.much_the_same:
                advice = f"Grading them freely would tune to it. Build with --exclude {overlap.name}/test."
                raise Refused(f"{finding}\n{advice}")
        return notes

    def _ledger(self) -> Ledger:
        return replace(Sets(self.home).ledger(self.frozen), kind=self.kind)
