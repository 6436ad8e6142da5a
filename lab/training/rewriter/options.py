"""What training a rewriter may be told."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, get_args

from lab.files.options import LabelOptions
from labcore.store.starters import GUARDS, REWRITER

Stage = Literal["sft", "dpo", "grpo"]
STAGES: tuple[Stage, ...] = get_args(Stage)
RewardKind = Literal["blind", "detector"]


@dataclass(frozen=True)
class Columns:
    draft: str | None = None
    target: str | None = None
    labels: LabelOptions = field(default_factory=LabelOptions)


@dataclass(frozen=True)
class DraftOptions:
    drafter: str | None = None  # the starting rewriter, unless one is named
    attempts: int = 2
    reordered: float = 0.3


@dataclass(frozen=True)
class GateOptions:
    most_reuse: float = 0.7
    margin: float = 0.5  # how far under each guard's threshold a pair's risk must be


@dataclass(frozen=True)
class Plan:
    """Of one stage. A step takes `batch` pairs."""

    steps: int | None  # None is one pass over the pairs
    learning_rate: float
    batch: int
    rung_every: int | None = None  # None is at the end alone


@dataclass(frozen=True)
class RewriterOptions:
    start: str = REWRITER
    settings: Path | None = None
    stages: tuple[Stage, ...] = STAGES
    reward: RewardKind = "blind"
    detector: str | None = None
    guards: tuple[str, ...] = GUARDS
    drafting: DraftOptions = DraftOptions()
    gate: GateOptions = GateOptions()
    sft: Plan = Plan(None, 5e-4, 16)
    dpo: Plan = Plan(25, 1e-4, 8)
    grpo: Plan = Plan(100, 1e-4, 4, 25)
    samples: int = 8  # of each draft, in DPO and GRPO
    rank: int = 16
    dev: int = 100  # pairs, at most
    seed: int = 0

    def plan(self, stage: Stage) -> Plan:
        plan: Plan = getattr(self, stage)
        return plan
