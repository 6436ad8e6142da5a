"""A grade, as it is stored and as it is shown."""

from lab.grading.edits import EditFigures
from lab.grading.figures import Figures, Graded
from lab.grading.shown import ShownGrade, open_run
from labcore.engine.values import Value
from labcore.stats.rates import Estimate, Rate
from labcore.store.home import Home
from labcore.store.runs import Run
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


class GradeReport(ShownGrade, Grade):
    pass


def open_grade(home: Home, reference: str) -> tuple[Run, Grade, list[Graded]]:
    return open_run(home, reference, "grade", Grade, Graded)
