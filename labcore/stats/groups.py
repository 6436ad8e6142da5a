"""Rows by group."""

from collections import defaultdict
from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray


def grouped[Item](items: Iterable[Item], name_of: Callable[[Item], str]) -> dict[str, list[Item]]:
    """In the order of their names."""
    found: defaultdict[str, list[Item]] = defaultdict(list)
    for item in items:
        found[name_of(item)].append(item)
    return dict(sorted(found.items()))


def numbered(names: ArrayLike) -> NDArray[np.intp]:
    return np.unique(names, return_inverse=True)[1]
