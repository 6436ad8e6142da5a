"""Folders for work in hand. Each has a lock beside it, by which the next command tells that its owner was killed."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def scratch(home: Path) -> Iterator[Path]:
    from filelock import FileLock  # slow to import, and only writers need it

    root = home / "scratch"
    root.mkdir(parents=True, exist_ok=True)
    for left in {entry.with_suffix(".lock") for entry in root.iterdir()}:
        with suppress(OSError), FileLock(left, timeout=0):  # it is in use, or another user's
            _clear(left)
    with FileLock(lock := root / f"{uuid.uuid4().hex}.lock"):
        (folder := lock.with_suffix("")).mkdir()
        try:
            yield folder
        finally:
            _clear(lock)


def _clear(lock: Path) -> None:
    shutil.rmtree(lock.with_suffix(""), ignore_errors=True)
    lock.unlink(missing_ok=True)
