"""A linear head on a frozen backbone.

    raw score = bias + sum over the window's tokens of (activations . weights + offset) / (tokens + prior)

The activations are those of the feed-forward blocks in the last layers kept. The prior counts as that many neutral
tokens, which draws the noisy mean of a short text toward no opinion.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file

HEAD = "head.safetensors"


@dataclass(frozen=True)
class Head:
    depth: int
    weights: NDArray[np.float32]  # a row for each layer read, the deepest last
    offset: float
    bias: float
    prior: float

    @classmethod
    def read(cls, path: Path) -> Self:
        stored = load_file(path)
        weights = stored.pop("weights")
        return cls(weights=weights, **{name: value.item() for name, value in stored.items()})

    def write(self, path: Path) -> None:
        save_file({name: np.asarray(value) for name, value in vars(self).items()}, path)
