"""Names that point at digests."""

import json
import re
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from labcore.engine.errors import BadInput, Unavailable
from labcore.store.atomic import write_text

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}")


def check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise BadInput(f'"{name}" cannot be a name: use up to 100 letters, digits, dots, dashes and underscores')


def locked(path: Path) -> AbstractContextManager[object]:
    """Held by one process at a time, and let go if that process dies."""
    from filelock import FileLock  # slow to import, and only writers need it

    path.parent.mkdir(parents=True, exist_ok=True)
    return FileLock(path)


@dataclass(frozen=True)
class Names:
    path: Path
    advice: str = "Choose another name, or pass --replace."

    def all(self) -> list[str]:
        return sorted(file.stem for file in self.path.glob("*.json") if _NAME.fullmatch(file.stem))

    def digest(self, name: str) -> str | None:
        file = self.path / f"{name}.json"
        if not _NAME.fullmatch(name) or not file.exists():
            return None
        try:
            return str(json.loads(file.read_bytes())["digest"])
        except (ValueError, KeyError, TypeError):
            raise Unavailable(f"{file} is damaged. Restore it, or delete it and add {name} again.") from None

    def point(self, name: str, digest: str, replace: bool) -> None:
        check_name(name)
        with locked(self.path / ".lock"):
            if not replace and (current := self.digest(name)) not in (None, digest):
                raise BadInput(f'"{name}" already names {str(current)[:12]}, and this is {digest[:12]}\n{self.advice}')
            write_text(self.path / f"{name}.json", json.dumps({"format": 1, "digest": digest}) + "\n")
