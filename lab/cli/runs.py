"""`lab runs`"""

from typing import TYPE_CHECKING, Annotated

from typer import Argument

from lab.cli import common, compare, grade, guards, parity, rewriter_grades, style, train_rewriter

if TYPE_CHECKING:
    from lab.runs import ShownRun
    from labcore.store.runs import RunListing


def runs(
    words: Annotated[list[str] | None, Argument(metavar="[list | show RUN]", help="`show` may be left out.")] = None,
    as_json: common.Json = False,
) -> None:
    """List the runs, or show one with its digests, versions and command."""
    with common.session(as_json) as session:
        from labcore.engine.errors import BadInput
        from labcore.store.runs import Runs

        match words or []:
            case [] | ["list"]:
                session.show(Runs(session.home).listing(), _render_listing)
            case ["show", run] | [run]:
                from lab.runs import show_run  # which takes seconds, since it knows every kind of result

                session.show(show_run(session.home, run), _render)
            case _:
                raise BadInput("name one run to show, or none to list them")


def _render_listing(listing: RunListing) -> str:
    rows = [[run.id, f"{run.time:%Y-%m-%d %H:%M}", run.kind, run.title] for run in listing.runs]
    return common.table([["run", "time (UTC)", "kind", ""], *rows], left=4)


def _render(run: ShownRun) -> str:
    from lab.distil.results import Distilled
    from lab.grading.results import GradeReport
    from lab.grading.rewrites.compare import RewriterComparisonReport
    from lab.grading.rewrites.results import RewriterReport
    from lab.parity.report import ParityReport
    from lab.style.results import StyleReport
    from lab.training.rewriter.results import TrainedRewriter

    match run.result:
        case GradeReport():
            result = grade.render(run.result)
        case RewriterReport():
            result = rewriter_grades.render_grade(run.result)
        case RewriterComparisonReport():
            result = rewriter_grades.render_comparison(run.result)
        case Distilled():
            result = guards.render_distilled(run.result)
        case ParityReport():
            result = parity.render(run.result)
        case StyleReport():
            result = style.render(run.result)
        case TrainedRewriter():
            result = train_rewriter.render(run.result)
        case _:
            result = compare.render(run.result)
    facts = {"time": f"{run.time:%Y-%m-%d %H:%M} UTC", "command": run.command, **run.digests, **run.versions}
    return f"{result}\n\n{common.table([list(fact) for fact in facts.items()], '  ', left=2)}"
