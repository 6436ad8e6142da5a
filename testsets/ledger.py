"""Every look at a test split. It goes by content and digests, so no renaming resets it."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal

from labcore.engine.errors import Refused, Unavailable
from labcore.engine.values import Value
from labcore.store.atomic import locked, write_text
from labcore.store.home import Home
from labcore.store.runs import Run, Runs

Kind = Literal["detector", "rewriter"]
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
    content: str
    kind: Kind = "detector"


@dataclass(frozen=True)
class Ledger:
    """The looks at one split, and at its kin: other test splits with much the same rows."""

    home: Home
    content: str
    kin: tuple[str, ...] = ()
    kind: Kind = "detector"

    def looks(self) -> list[Look]:
        """One for each system of this kind."""
        return [look for look in self.every_look() if look.kind == self.kind]

    def every_look(self) -> list[Look]:
        return list({look.digest: look for look in self._entries()}.values())

    def once(self, name: str, digest: str, weights: str, reason: str | None, grade: Grading) -> tuple[str, bool]:
        """The run that grades this digest, and whether it was there already. Graders take turns."""
        shared = self.home.shared
        with (
            locked(self._path.parent / ".lock"),
            shared.claimed(self._path.parent / ".claim") if shared else nullcontext(),
        ):
            looks = self.looks()
            own = next((look for look in looks if look.digest == digest), None)
            here = (look.run for look in self._entries() if (look.digest, look.content) == (digest, self.content))
            if stored := next(filter(Runs(self.home).has, here), None):
                return stored, True
            reason = own.reason if own else (reason or "").strip() or None
            if not (own or reason) and (sibling := next((look for look in looks if look.weights == weights), None)):
                raise Refused(
                    f'these weights were graded on this test split on {sibling.time:%Y-%m-%d}, as "{sibling.name}" '
                    f"with other settings (run {sibling.run})\n"
                    "A second look would tune to the test. Use the dev split, or give a --reason, which every "
                    "later report on this split will show."
                )

            def announce(run: Run) -> None:
                look = Look(
                    digest=digest,
                    weights=weights,
                    name=name,
                    run=run.id,
                    time=run.time,
                    reason=reason,
                    content=self.content,
                    kind=self.kind,
                )
                write_text(self._path / f"{run.id}.pending", look.model_dump_json(indent=2) + "\n")

            run = grade(announce)
            (self._path / f"{run}.pending").rename(self._path / f"{run}.json")
            self._exchange(self._path)
            return run, False

    @property
    def _path(self) -> Path:
        return self.home.path / "ledger" / self.content

    def _exchange(self, folder: Path) -> None:
        """Bring this home and the team's store to the same looks, those from before there was a store included."""
        if shared := self.home.shared:
            theirs = set(shared.names_in(folder))
            for file in _look_files(folder):
                if f"{file.stem}.json" not in theirs and Runs(self.home).has(file.stem):
                    Runs(self.home).publish(file.stem)
                    shared.write(file.with_suffix(".json"), file.read_bytes())
            for file in (folder / name for name in theirs):
                if not file.exists() and (content := shared.read(file)):
                    write_text(file, content.decode(errors="replace"))

    def _entries(self) -> list[Look]:
        """In order. One left pending by a crash counts only if its run came to be seen."""
        folders = [self._path.with_name(content) for content in (self.content, *self.kin)]
        for folder in folders:
            self._exchange(folder)
        looks = []
        for file in (file for folder in folders for file in _look_files(folder)):
            try:
                look = Look.model_validate_json(file.read_bytes())
            except FileNotFoundError:  # pending a moment ago
                continue
            except ValueError:
                raise Unavailable(f"the ledger entry {file} is damaged, or from a later paritylab") from None
            if file.suffix == ".json" or Runs(self.home).has(look.run):
                looks.append(look)
        return sorted(looks, key=lambda look: look.time)


def _look_files(folder: Path) -> Iterator[Path]:
    """Pending ones first, so that one which is renamed meanwhile is still found. A dot marks a draft."""
    for state in ("pending", "json"):
        yield from folder.glob(f"[!.]*.{state}")
