"""What a distillation may be told."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class DistilOptions:
    catch: float = 0.9
    budget: float | None = None  # milliseconds a pair; if None, 100 for each 120 words of source
    judge: str | None = None
    labels: str | None = None  # a column that stands in for the judge
    students: Sequence[str] = ()  # stored guards; the built-in student, if none
    fine_tune: bool = True
    quantise: bool = True
    seed: int = 0
    cache: bool = True
