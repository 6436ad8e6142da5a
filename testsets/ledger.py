"""Every look at a test split. It goes by content and digests, so no renaming resets it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal

from labcore.engine.errors import Refused, Unavailable
from labcore.engine.values import Value
from labcore.store.atomic import write_text
from labcore.store.home import Home
from labcore.store.names import locked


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

    @property
    def _path(self) -> Path:
        return self.home.path / "ledger" / self.content

    def looks(self) -> list[Look]:
        return sorted(map(_read, self._path.glob("[!.]*.json")), key=lambda look: look.time)

    @contextmanager
    def turn(self, digest: str, weights: str, reason: str | None) -> Iterator[Look | None]:
        """Wait for other graders, then give this digest's earlier look if there is one. Refuses a second try."""
        with locked(self._path / ".lock"):
            looks = self.looks()
            own = next((look for look in looks if look.digest == digest), None)
            sibling = next((look for look in looks if look.weights == weights), None)
            if sibling and not own and not reason:
                raise Refused(
                    f'these weights were graded on this test split on {sibling.time:%Y-%m-%d}, as "{sibling.name}" '
                    f"with other settings (run {sibling.run})\n"
                    "A second look would tune to the test. Use the dev split, or give a --reason, which every "
                    "later report on this split will show."
                )
            yield own

    def record(self, look: Look) -> None:
        """Call it during a turn, before any result can be seen."""
        write_text(self._path / f"{look.digest}.json", look.model_dump_json(indent=2) + "\n")


def _read(file: Path) -> Look:
    try:
        return Look.model_validate_json(file.read_bytes())
    except ValueError:
        raise Unavailable(f"the ledger entry {file} is damaged, or from a later paritylab. Restore it.") from None
