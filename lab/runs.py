"""Showing a run of any kind again."""

from collections.abc import Callable

from lab.distil.results import Distilled
from lab.grading.compare import ComparisonReport, show_comparison
from lab.grading.grade import show_grade
from lab.grading.results import GradeReport
from lab.grading.rewrites.compare import COMPARISON, RewriterComparisonReport, show_rewriter_comparison
from lab.grading.rewrites.grade import show_rewriter_grade
from lab.grading.rewrites.results import GRADE, RewriterReport
from lab.parity.report import ParityReport
from lab.style.results import StyleReport
from lab.training.rewriter.results import TrainedRewriter
from labcore.engine.errors import Unavailable
from labcore.store.home import Home
from labcore.store.runs import RunHeader, Runs

Result = (
    GradeReport
    | ComparisonReport
    | RewriterReport
    | RewriterComparisonReport
    | Distilled
    | ParityReport
    | StyleReport
    | TrainedRewriter
)


class ShownRun(RunHeader):
    result: Result


def show_run(home: Home, reference: str) -> ShownRun:
    run = Runs(home).open(reference)
    results: dict[str, Callable[[], Result]] = {
        "grade": lambda: show_grade(home, run.id, stored=True),
        "comparison": lambda: show_comparison(home, run.id),
        GRADE: lambda: show_rewriter_grade(home, run.id, stored=True),
        COMPARISON: lambda: show_rewriter_comparison(home, run.id),
        "distillation": lambda: Distilled.model_validate(run.result),
        "parity": lambda: ParityReport.model_validate(run.result),
        "style": lambda: StyleReport.model_validate(run.result | {"run": run.id}),
        "rewriter-training": lambda: TrainedRewriter.model_validate(run.result | {"run": run.id}),
    }
    if run.kind not in results:
        raise Unavailable(f'run {run.id} is of the kind "{run.kind}", which takes a later paritylab')
    return ShownRun(**dict(run.header), result=results[run.kind]())
