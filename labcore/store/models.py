"""Bundles, kept by digest and found by name."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from labcore.engine.bundle import Bundle
from labcore.engine.errors import Unavailable
from labcore.store.atomic import locked, move_in
from labcore.store.names import Names
from labcore.store.shared import Shared


@dataclass(frozen=True)
class Models:
    path: Path
    shared: Shared | None = None

    @property
    def names(self) -> Names:
        return Names(self.path / "names", self.shared, _verify)

    def find(self, name_or_digest: str) -> Bundle | None:
        """The bundle with this name, or with a digest that starts with these 12 or more digits."""
        digest = self.names.digest(name_or_digest)
        if digest is None and re.fullmatch(r"[0-9a-f]{12,64}", name_or_digest):
            digest = next((folder.name for folder in self.path.glob(f"{name_or_digest}*")), None)
            theirs = self.shared.names_in(self.path) if self.shared and not digest else []
            digest = digest or next((each for each in theirs if each.startswith(name_or_digest)), None)
        if digest is None:
            return None
        if self.shared:
            self.shared.fetch(self.path / digest, _verify)
        return _opened(self.path / digest)

    def publish(self, digest: str) -> None:
        if self.shared:
            self.shared.send(self.path / digest, _verify)

    def keep(self, draft: Bundle) -> Bundle:
        """Move a new bundle in. If a copy is there already it stays, unless it is damaged."""
        place = self.path / draft.digest
        with locked(self.path / ".lock"):
            if not _sound(place):
                shutil.rmtree(place, ignore_errors=True)
                move_in(draft.path, place)
        return Bundle.open(place)


def _opened(folder: Path) -> Bundle:
    bundle = Bundle.open(folder)
    if bundle.digest != folder.name:
        raise Unavailable(f"{folder} now holds another bundle, {bundle.digest[:12]}. Add the model again.")
    return bundle


def _verify(folder: Path) -> None:
    bundle = _opened(folder)
    bundle.verify()
    bundle.verified_source()


def _sound(place: Path) -> bool:
    try:
        _verify(place)
    except Unavailable:
        return False
    return True
