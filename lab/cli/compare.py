"""`lab compare`"""

from dataclasses import astuple
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from lab.cli import common, file_options, rewriter_grades

if TYPE_CHECKING:
    from lab.grading.compare import ComparisonReport


@file_options.expanded
def compare(
    run_a: Annotated[str, Argument(help="The grade to beat.")],
    run_b: Annotated[str, Argument(help="The new one.")],
    fail_on_regression: Annotated[
        bool, Option("--fail-on-regression", help="Exit 1 if B is significantly worse.")
    ] = False,
    slices: common.Slices = None,
    log: Annotated[str | None, Option(metavar="FILE", help="Unlabelled texts, to count the bands that change.")] = None,
    *,
    read: file_options.ReadTexts,
    as_json: common.Json = False,
) -> None:
    """Compare two detectors' grades of the same texts, or two rewriters'."""
    with common.session(as_json) as session:
        from lab.grading.compare import are_rewriters, compare
        from labcore.engine.errors import BadInput

        if are_rewriters(session.home, run_a, run_b):
            from lab.grading.rewrites.compare import compare_rewriters

            if slices or log or any(astuple(read)):
                raise BadInput("--slice, --log and the options for reading it are for detectors' grades")
            found = compare_rewriters(session.home, run_a, run_b, command=session.command)
            session.show(found, rewriter_grades.render_comparison)
            raise Exit(1 if fail_on_regression and found.regressions else 0)
        report = compare(
            session.home,
            run_a,
            run_b,
            columns=slices or (),
            log=log,
            read=read,
            command=session.command,
            track=common.track,
        )
        session.show(report, render)
    raise Exit(1 if fail_on_regression and report.regressions else 0)


def render(report: ComparisonReport) -> str:
    from lab.grading.figures import percent

    differences: list[list[Any]] = [
        ["share correct", report.difference],
        ["AUROC", report.auroc_difference],
        *([f"AI caught at {percent(c.false_alarms)} false alarms", c.difference] for c in report.catch_differences),
    ]
    by_slice = [
        [f"{column}={value[:40]}", each.rows, each.only_a, each.only_b, f"{each.adjusted_p_value:.2g}"]
        for column, values in report.slices.items()
        for value, each in values.items()
    ]
    blocks = [
        f"A: {report.detector_a} (run {report.run_a})\nB: {report.detector_b} (run {report.run_b})\n"
        f"On {report.split}, {report.rows:,} texts: only A was right on {report.only_a:,}, and only B on "
        f"{report.only_b:,} (exact McNemar, p = {report.p_value:.2g}).\n{_verdict(report)}",
        common.table([["B less A", "with its 95% interval"], *differences], "  ", left=2),
        common.table([["slice", "texts", "only A", "only B", "p (Holm)"], *by_slice], "  "),
    ]
    if log := report.log:
        moves = "".join(f"\n  {move}: {count:,}" for move, count in log.moves.items())
        blocks.append(f"In the log, the band changes for {log.changed}; {log.unscored:,} could not be scored.{moves}")
    if report.looks:
        blocks.append(common.render_looks(report.looks))
    return "\n\n".join([*blocks, f"Run {report.run}. The texts that changed sides: {report.changes}"])


def _verdict(report: ComparisonReport) -> str:
    if report.regressions:
        return f"B is significantly worse, with {' and '.join(report.regressions)}."
    if report.significant:
        return "B gets significantly more texts right."
    if report.texts_to_tell:
        return f"This set is too small to tell. A difference of this size takes about {report.texts_to_tell:,} texts."
    return "This set shows no difference in texts right. The interval says how large a one it could have missed."
