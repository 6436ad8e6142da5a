"""A grade, as it is stored and as it is shown."""

from pathlib import Path

from lab.grading.edits import EditFigures
from lab.grading.figures import Figures, Graded
from labcore.engine.errors import BadInput
from labcore.engine.values import Value
from labcore.stats.rates import Estimate, Rate
from labcore.store.home import Home
from labcore.store.runs import Run, Runs
from testsets.ledger import Look
from testsets.sampling import Split


class UnderAttack(Value):
    changed: int  # texts that the attack found something to change in
    auroc: Estimate | None
    auroc_change: Estimate | None
    false_alarms: Rate | None
    ai_flagged: Rate | None


class Grade(Figures):
    detector: str
    digest: str
    set: str
    split: Split
    content: str
    notes: list[str]
    slices: dict[str, dict[str, Figures]]
    attacks: dict[str, UnderAttack]
    aupr: Estimate | None = None
    edits: EditFigures | None = None


class GradeReport(Grade):
    run: str
    stored: bool  # an earlier run, returned in place of a second look
    rows: Path
    report: Path
    systems_seen: int | None  # on a test split
    looks: list[Look]


def open_grade(home: Home, reference: str) -> tuple[Run, Grade, list[Graded]]:
    runs = Runs(home)
    run = runs.open(reference)
    if run.kind != "grade":
        raise BadInput(f"run {run.id} is a {run.kind}, not a grade")
    rows = [Graded.model_validate_json(line) for line in runs.rows_path(run).read_bytes().splitlines()]
    return run, Grade.model_validate(run.result), rows
