"""What training a detector may be told."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from lab import starter


@dataclass(frozen=True)
class TrainOptions:
    backbone: str = starter.BACKBONE
    revision: str | None = None
    layers: int = 6
    regularisation: float = 0.3
    rate: float | None = None  # the false-alarm budget of the bands
    leave_out: Sequence[str] = ()
    settings: Path | None = None
    seed: int = 0


@dataclass(frozen=True)
class JudgeOptions:
    backbone: str = starter.BACKBONE
    revision: str | None = None
    epochs: float = 3
    learning_rate: float = 3e-5
    seed: int = 0
