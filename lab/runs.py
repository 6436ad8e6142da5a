"""Looking back at runs."""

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
from labcore.engine.values import Value
from labcore.store.home import Home
from labcore.store.runs import RunHeader, Runs

_AS_STORED: dict[str, type[Distilled | ParityReport]] = {"distillation": Distilled, "parity": ParityReport}
_WITH_ITS_ID: dict[str, type[StyleReport | TrainedRewriter]] = {
    "style": StyleReport,
    "rewriter-training": TrainedRewriter,
}


class RunListing(Value):
    runs: list[RunHeader]


class ShownRun(RunHeader):
    result: (
        GradeReport
        | ComparisonReport
        | RewriterReport
        | RewriterComparisonReport
        | Distilled
        | ParityReport
        | StyleReport
        | TrainedRewriter
    )


def list_runs(home: Home) -> RunListing:
    return RunListing(runs=[run.header for run in Runs(home).all()])


def show_run(home: Home, reference: str) -> ShownRun:
    run = Runs(home).open(reference)
    if run.kind in _AS_STORED:
        return ShownRun(**dict(run.header), result=_AS_STORED[run.kind].model_validate(run.result))
    if run.kind in _WITH_ITS_ID:
        return ShownRun(**dict(run.header), result=_WITH_ITS_ID[run.kind].model_validate(run.result | {"run": run.id}))
    if run.kind == GRADE:
        return ShownRun(**dict(run.header), result=show_rewriter_grade(home, run.id, stored=True))
    if run.kind == COMPARISON:
        return ShownRun(**dict(run.header), result=show_rewriter_comparison(home, run.id))
    result = show_grade(home, run.id, stored=True) if run.kind == "grade" else show_comparison(home, run.id)
    return ShownRun(**dict(run.header), result=result)
