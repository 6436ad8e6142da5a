"""Names that point at digests."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from labcore.engine.errors import BadInput, Unavailable
from labcore.store.atomic import locked, write_text
from labcore.store.shared import Shared

NAME = r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}"
_NAME = re.compile(NAME)


def check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise BadInput(f'"{name}" cannot be a name: use up to 100 letters, digits, dots, dashes and underscores')


@dataclass(frozen=True)
class Names:
    """In a folder beside the things that they name. With a shared store, the team's names come first."""

    path: Path
    shared: Shared | None
    verify: Callable[[Path], object]  # a folder, before it goes to the team
    advice: str = "Choose another name, or pass --replace."

    def all(self) -> list[str]:
        files = {
            *(file.name for file in self.path.glob("*")),
            *(self.shared.names_in(self.path) if self.shared else ()),
        }
        return sorted(name for file in files if (name := file.removesuffix(".json")) != file and _NAME.fullmatch(name))

    def digest(self, name: str) -> str | None:
        if not _NAME.fullmatch(name):
            return None
        file = self.path / f"{name}.json"
        content = self.shared and self.shared.read(file)
        if content is None and not file.exists():
            return None
        with suppress(ValueError, KeyError, TypeError):
            if re.fullmatch("[0-9a-f]{64}", digest := json.loads(content or file.read_bytes())["digest"]):
                return str(digest)
        raise Unavailable(f"{file} is damaged. Restore it, or delete it and add {name} again.")

    def point(self, name: str, digest: str, replace: bool, private: bool = False) -> None:
        """A name that is not private goes to the shared store, after what it names."""
        check_name(name)
        file, content = self.path / f"{name}.json", json.dumps({"format": 1, "digest": digest}) + "\n"
        with locked(self.path / ".lock"):
            if not replace and (current := self.digest(name)) not in (None, digest):
                raise BadInput(f'"{name}" already names {str(current)[:12]}, and this is {digest[:12]}\n{self.advice}')
            write_text(file, content)
            if self.shared and not private:
                is_repeat = self.shared.read(file) == content.encode()  # as after a message that it is damaged
                self.shared.send(self.path.parent / digest, self.verify, again=is_repeat)
                self.shared.write(file, content.encode())
