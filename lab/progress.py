"""How long work reports its progress, without knowing who is listening."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from labcore.store.bulk import Progress, no_progress

Tracker = Callable[[str, int], AbstractContextManager[Progress]]
"""Begins a step, given its name and how many items it has."""


def untracked(step: str, total: int) -> AbstractContextManager[Progress]:
    return nullcontext(no_progress)
