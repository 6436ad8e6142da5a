"""What a replay may be told."""

from dataclasses import dataclass
from pathlib import Path

from lab.files.options import Scale, ScoreOf

# Two fp32 runtimes differ by about 1e-5 in log-odds. Half precision differs by 1e-3 or more.
RUNTIME_ALLOWANCE = 1e-4


@dataclass(frozen=True)
class ParityOptions:
    tolerance: float | None = None
    min_gated: float = 0.9
    stale_before: str | None = None
    stale_out: Path | None = None
    score_column: str | None = None
    time_column: str | None = None
    scale: Scale | None = None
    rounded_down: bool = False
    score_of: ScoreOf | None = None
