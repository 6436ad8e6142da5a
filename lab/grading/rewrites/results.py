"""A rewriter's grade, as it is stored and as it is shown."""

from pathlib import Path

from lab.grading.rewrites.certificates import Recheck
from lab.grading.rewrites.fact_judges import FactFigures
from lab.grading.rewrites.figures import Figures, Judged
from lab.grading.shown import ShownGrade, open_run
from labcore.store.home import Home
from labcore.store.runs import Run
from testsets.sampling import Split

GRADE = "rewriter grade"


class RewriterGrade(Figures):
    rewriter: str
    digest: str  # the bundle's, or that of a file's rewrites
    guards: dict[str, str]
    seed: int | None
    detector: str  # the second opinion
    judges: dict[str, str]  # their names, by task
    set: str
    split: Split
    content: str
    notes: list[str]
    slices: dict[str, dict[str, Figures]]
    fact_judges: FactFigures | None
    certificates: list[Recheck]


class RewriterReport(ShownGrade, RewriterGrade):
    pairs: Path | None = None  # the changed paragraphs that no check faults
    xray: str | None = None  # the command that takes them


def open_rewriter_grade(home: Home, reference: str) -> tuple[Run, RewriterGrade, list[Judged]]:
    return open_run(home, reference, GRADE, RewriterGrade, Judged)
