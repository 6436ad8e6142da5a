"""Writes that appear whole or not at all, and one at a time."""

import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft to write, which takes the place of `path` if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex[:8]}.{path.name}")
    try:
        draft.touch()
        if path.exists():
            shutil.copymode(path, draft)
        yield draft
        _flush(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


def move_in(draft: Path, place: Path) -> None:
    """Put a finished folder in its place."""
    for file in draft.rglob("*"):
        if file.is_file():
            _flush(file)
    place.parent.mkdir(parents=True, exist_ok=True)
    draft.rename(place)


def locked(path: Path) -> AbstractContextManager[object]:
    """Held by one process at a time, and let go if that process dies."""
    from filelock import FileLock  # slow to import, and only writers need it

    path.parent.mkdir(parents=True, exist_ok=True)
    return FileLock(path)


def _flush(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file.fileno())


def share(folder: Path, names: Iterable[str], draft: Path) -> None:
    """Put files that never change into a draft, without copying them where the file system has hard links."""
    draft.mkdir(exist_ok=True)
    for name in names:
        (draft / name).parent.mkdir(exist_ok=True)
        try:
            (draft / name).hardlink_to(folder / name)
        except OSError:
            shutil.copyfile(folder / name, draft / name)
