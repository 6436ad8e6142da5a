"""Every look at a test split. It goes by content and digests, so no renaming resets it."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal

from labcore.engine.errors import Refused, Unavailable
from labcore.engine.values import Value
from labcore.store.atomic import write_text
from labcore.store.home import Home
from labcore.store.names import locked
from labcore.store.runs import Run, Runs

Grading = Callable[[Callable[[Run], None]], str]
"""Grades, calls back just before the run can be seen, and gives the run's id."""


class Look(Value):
    format: Literal[1] = 1
    digest: str
    weights: str
    name: str
    run: str
    time: datetime
    reason: str | None


@dataclass(frozen=True)
class Ledger:
    """The looks at one split."""

    home: Home
    content: str

    def looks(self) -> list[Look]:
        """One for each system. An entry left pending by a crash counts only if its run came to be seen."""
        pending = [look for look in self._entries("pending") if Runs(self.home).has(look.run)]
        in_order = sorted([*pending, *self._entries("json")], key=lambda look: look.time)
        return list({look.digest: look for look in in_order}.values())

    def once(self, name: str, digest: str, weights: str, reason: str | None, grade: Grading) -> tuple[str, bool]:
        """The run that grades this digest, and whether it was there already. Graders take turns."""
        with locked(self._path / ".lock"):
            looks = self.looks()
            own = next((look for look in looks if look.digest == digest), None)
            if own and Runs(self.home).has(own.run):
                return own.run, True
            reason = own.reason if own else (reason or "").strip() or None
            if not (own or reason) and (sibling := next((look for look in looks if look.weights == weights), None)):
                raise Refused(
                    f'these weights were graded on this test split on {sibling.time:%Y-%m-%d}, as "{sibling.name}" '
                    f"with other settings (run {sibling.run})\n"
                    "A second look would tune to the test. Use the dev split, or give a --reason, which every "
                    "later report on this split will show."
                )

            def announce(run: Run) -> None:
                look = Look(digest=digest, weights=weights, name=name, run=run.id, time=run.time, reason=reason)
                write_text(self._path / f"{run.id}.pending", look.model_dump_json(indent=2) + "\n")

            run = grade(announce)
            (self._path / f"{run}.pending").rename(self._path / f"{run}.json")
            return run, False

    @property
    def _path(self) -> Path:
        return self.home.path / "ledger" / self.content

    def _entries(self, state: str) -> list[Look]:
        looks = []
        for file in self._path.glob(f"[!.]*.{state}"):
            try:
                looks.append(Look.model_validate_json(file.read_bytes()))
            except FileNotFoundError:  # pending a moment ago
                continue
            except ValueError:
                raise Unavailable(f"the ledger entry {file} is damaged, or from a later paritylab") from None
        return looks
