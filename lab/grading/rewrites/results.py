"""A rewriter's grade, as it is stored and as it is shown."""

from pathlib import Path

from lab.grading.rewrites.certificates import Recheck
from lab.grading.rewrites.fact_judges import FactFigures
from lab.grading.rewrites.figures import Figures, Judged
from labcore.engine.errors import BadInput
from labcore.store.home import Home
from labcore.store.runs import Run, Runs
from testsets.ledger import Look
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


class RewriterReport(RewriterGrade):
    run: str
    stored: bool  # an earlier run, returned in place of a second look
    rows: Path
    report: Path
    pairs: Path | None  # the changed paragraphs that no check faults
    xray: str | None  # the command that takes them
    systems_seen: int | None  # on a test split
    looks: list[Look]


def open_rewriter_grade(home: Home, reference: str) -> tuple[Run, RewriterGrade, list[Judged]]:
    runs = Runs(home)
    run = runs.open(reference)
    if run.kind != GRADE:
        raise BadInput(f"run {run.id} is a {run.kind}, not a {GRADE}")
    rows = [Judged.model_validate_json(line) for line in runs.rows_path(run).read_bytes().splitlines()]
    return run, RewriterGrade.model_validate(run.result), rows
