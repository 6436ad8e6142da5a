"""What training may be told."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from lab import starter

Tune = Literal["head", "lora", "full"]


@dataclass(frozen=True, kw_only=True)
class BackboneOptions:
    backbone: str = starter.BACKBONE
    revision: str | None = None
    layers: int | None = None  # all of them, unless the job has its own default
    tune: Tune = "head"
    epochs: float | None = None
    learning_rate: float | None = None
    rate: float | None = None  # the false-alarm budget of the bands
    settings: Path | None = None
    seed: int = 0


@dataclass(frozen=True, kw_only=True)
class TrainOptions(BackboneOptions):
    regularisation: float | None = None
    leave_out: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class EditOptions(BackboneOptions):
    embedder: str = "minilm"


@dataclass(frozen=True)
class JudgeOptions:
    backbone: str = starter.BACKBONE
    revision: str | None = None
    epochs: float = 3
    learning_rate: float = 3e-5
    seed: int = 0
