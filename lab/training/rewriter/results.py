"""What training a rewriter finds."""

from pathlib import Path
from typing import Literal, get_args

from lab.training.rewriter.options import RewardKind, Stage
from labcore.engine.values import Value
from labcore.stats.rates import Estimate, Rate

Cause = Literal[
    "no draft",
    "no counterpart",
    "does not fit",
    "reuse",
    "one to one",
    "format",
    "not like AI",
    "facts",
    "repeat",
    "meaning",
    "readability",
]
CAUSES: tuple[Cause, ...] = get_args(Cause)


class Yield(Value):
    accepted: Rate
    rejected: dict[Cause, Rate]  # by the first check that failed
    accepted_if_reordered: Rate | None


class Rung(Value):
    """A checkpoint, on the dev split. The first is the starting rewriter, which has no stage."""

    stage: Stage | None
    step: int
    reward: Estimate
    gain: Estimate  # on the first rung's, paired by draft
    passed: Rate  # of samples: changed by a tenth, and past every guard
    any_passed: Rate  # of drafts
    copied: Rate

    @property
    def label(self) -> str:
        return f"{self.stage} {self.step}" if self.stage else "start"


class Training(Value):
    name: str
    digest: str
    path: Path
    reward: RewardKind
    unit: str
    seed: int
    gate: Yield
    pairs: dict[Literal["train", "dev"], int]
    ladder: tuple[Rung, ...]
    chosen: str  # a rung's label
    detectors: tuple[str, ...]  # the weights of each that this run, or one before it, saw


class TrainedRewriter(Training):
    run: str


class PairRow(Value):
    id: str
    draft: str
    target: str
    reordered: bool
    rejected: Cause | None
    part: Literal["train", "dev"] | None
