"""How long work reports its progress, without knowing who is listening."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

Progress = Callable[[int], None]
"""Told how many more items are done."""

Tracker = Callable[[str, int], AbstractContextManager[Progress]]
"""Begins a step, given its name and how many items it has."""


def no_progress(done: int) -> None:
    pass


def untracked(step: str, total: int) -> AbstractContextManager[Progress]:
    return nullcontext(no_progress)
