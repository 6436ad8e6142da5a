"""What a replay found."""

from pathlib import Path
from typing import Literal

from labcore.engine.scale import Band
from labcore.engine.values import Value
from labcore.stats.rates import Rate

Cause = Literal[
    "flipped label",
    "truncation",
    "another window policy",
    "normalisation",
    "another scale",
    "other bands",
    "reduced precision or an approximate activation",
    "different weights",
    "isolated records",
    "another runtime",
    "too little evidence",
    "flips within the tolerance",
    "the fast path",
]


class Counts(Value):
    records: int = 0
    bit_identical: int = 0
    matched: int = 0
    saturated: int = 0  # matched, but recorded as 0 or 1
    flips: int = 0
    max_difference: float = 0.0


class Mismatch(Value):
    id: str | int
    where: str
    recorded: float
    log_odds: float
    probability: float
    difference: float
    recorded_band: Band | None
    band: Band


class Fix(Value):
    detector: str
    settings: Path
    command: str


class FastComparison(Value):
    route: str
    texts: int
    rescored: int
    margin: float
    max_difference: float
    flips: int


class ParityReport(Value):
    passed: bool
    digest: str
    read_as: str
    allowance: float
    records: int
    gated: int
    matched: int
    bit_identical: int
    saturated: int
    flips: int
    max_difference: float
    match_rate: Rate | None
    single_window: Counts
    multi_window: Counts
    stale: int
    stale_reasons: dict[str, Counts]
    other_pipelines: int  # their records, which are not among `records`
    unusable: int
    unusable_examples: list[str]
    mismatches: list[Mismatch]
    fast: FastComparison | None
    cause: Cause | None
    further_causes: list[Cause]
    explanation: str | None
    fix: Fix | None
