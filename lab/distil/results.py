"""What a distillation found."""

from pathlib import Path

from guards.settings import Task
from lab.files.table import Id
from labcore.engine.values import Value
from labcore.stats.rates import Rate


class Student(Value):
    """A candidate on the split that chooses, at the threshold that reaches the catch rate there."""

    name: str
    digest: str  # of its model, before a head or a threshold
    catch: Rate | None
    false_reject: Rate | None
    milliseconds: float


class Outcome(Value):
    """The chosen guard on one pair of the split that certifies."""

    id: Id
    failed: bool
    counted: bool  # its source's one failure
    rejected: bool
    by_rule: bool


class Distilled(Value):
    name: str
    digest: str
    task: Task
    judge: str
    model_labelled: bool
    certified: bool
    wanted: float
    catch: Rate | None  # its bounds are one-sided
    false_reject: Rate | None
    caught_by_facts: Rate | None
    rejected_by_facts: Rate | None
    more_pairs_needed: int | None
    milliseconds: float
    budget: float
    threshold: float
    chosen: Student
    students: list[Student]
    pairs: dict[str, int]  # in each split
    notes: list[str]
    report: Path
