"""The labels of the training texts, and how they are dealt into folds and parts."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from labcore.engine.errors import BadInput
from labcore.stats.resampling import Floats
from testsets.examples import LABELS

FOLDS = 5
_TENTHS = 10

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Labels:
    is_ai: Mask
    clusters: NDArray[np.str_]
    seed: int = 0

    @property
    def folds(self) -> NDArray[np.intp]:
        return self.dealt(FOLDS)

    @cached_property
    def balance(self) -> Floats:
        """A weight for each text, with a mean of 1, by which both labels weigh the same."""
        share = float(self.is_ai.mean())
        return np.where(self.is_ai, 0.5 / share, 0.5 / (1 - share)).astype(np.float64)

    def require(self, least: int) -> None:
        for label, side in zip(LABELS, (~self.is_ai, self.is_ai), strict=True):
            if (count := len(set(self.clusters[side]))) < least:
                raise BadInput(f"training takes {least} or more independent {label} texts, and there are {count}")

    def dealt(self, folds: int) -> NDArray[np.intp]:
        """Whole clusters, dealt round within each label, so that every fold has both."""
        names = sorted(set(self.clusters), key=lambda name: hashlib.sha256(f"{self.seed} {name}".encode()).digest())
        with_human = set(self.clusters[~self.is_ai])
        fold = {name: turn % folds for turn, name in enumerate(sorted(names, key=lambda name: name in with_human))}
        return np.array([fold[name] for name in self.clusters])


@dataclass(frozen=True)
class Parts:
    """For a model that is fitted once. The texts that stop its training are not those that set its bands."""

    train: Mask
    dev: Mask
    held_out: Mask

    @classmethod
    def of(cls, labels: Labels) -> Self:
        labels.require(_TENTHS)
        tenth = labels.dealt(_TENTHS)
        return cls(tenth > 2, tenth == 0, (tenth == 1) | (tenth == 2))
