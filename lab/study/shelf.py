"""Where studies were written, so that they can be found again. The reports stay in their own folders."""

from pathlib import Path
from typing import Literal

from labcore.engine.values import Value, hash_json
from labcore.store.atomic import write_text
from labcore.store.home import Home


class Shelved(Value):
    format: Literal[1] = 1
    folder: Path


def shelve(home: Home, folder: Path) -> None:
    write_text(_shelf(home) / f"{hash_json(str(folder))[:12]}.json", Shelved(folder=folder).model_dump_json() + "\n")


def shelved(home: Home) -> dict[str, Path]:
    """Each folder by its id, the latest first."""
    files = sorted(_shelf(home).glob("[0-9a-f]*.json"), key=lambda file: -file.stat().st_mtime)
    return {file.stem: Shelved.model_validate_json(file.read_bytes()).folder for file in files}


def _shelf(home: Home) -> Path:
    return home.path / "studies"
