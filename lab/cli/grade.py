"""`lab grade`"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from lab.cli import common
from lab.files.options import ReadOptions

if TYPE_CHECKING:
    from lab.grading.results import GradeReport
    from testsets.ledger import Look

Slices = Annotated[list[str] | None, Option("--slice", help="Also slice by this column, however many values it has.")]


def grade(
    split: Annotated[str, Argument(metavar="SET/dev|SET/test")],
    detector: common.DetectorName = None,
    scores: Annotated[str | None, Option(metavar="FILE", help="Grade these ids and scores instead.")] = None,
    slices: Slices = None,
    fpr: Annotated[list[float] | None, Option(help="A false-alarm rate to report besides 0.01 and 0.05.")] = None,
    attacks: Annotated[bool, Option("--attacks", help="Also grade under ten rule-based attacks.")] = False,
    reason: Annotated[str | None, Option(help="Why the same weights need a second look at a test split.")] = None,
    no_cache: common.NoCache = False,
    threshold: Annotated[float | None, Option(help="With --scores: the probability that flags. [default: 0.5]")] = None,
    score_column: common.ScoreColumn = None,
    scale: common.ScoreScale = None,
    score_of: common.ScoreOwner = None,
    id_column: common.IdColumn = None,
    encoding: common.Encoding = None,
    sheet: common.Sheet = None,
    as_json: common.Json = False,
) -> None:
    """Grade a detector on a frozen split. A test split is graded once."""
    with common.session(as_json) as session:
        from lab.grading.foreign import ScoresFile
        from lab.grading.grade import GradeOptions, grade
        from labcore.engine.errors import BadInput

        if scores and detector:
            raise BadInput("give --detector or --scores, not both")
        if not scores and {threshold, score_column, scale, score_of, id_column, encoding, sheet} != {None}:
            raise BadInput("--threshold and the options for reading a file go with --scores")
        read = ReadOptions(id_column=id_column, encoding=encoding, sheet=sheet)
        foreign = ScoresFile(scores, threshold, score_column, scale, score_of, read) if scores else None
        options = GradeOptions(slices or (), fpr or (), attacks, reason, cache=not no_cache)
        system = foreign or detector or session.default_detector
        session.show(grade(session.home, split, system, options, command=session.command, track=common.track), render)


def render(report: "GradeReport") -> str:
    from lab.grading.figures import percent

    figures: list[list[Any]] = [
        ["AUROC", report.auroc],
        *([f"AI caught at {percent(each.false_alarms)} false alarms", each.rate] for each in report.caught),
        ["human texts in the ai band", report.false_alarms],
        ["AI texts in the ai band", report.ai_flagged],
        ["correct", report.correct],
        ["calibration error", report.calibration_error],
    ]
    bands = ["human in the ai band", "AI in the ai band"]
    by_slice = [
        [f"{column}={value[:40]}", each.auroc, each.false_alarms, each.ai_flagged]
        for column, values in report.slices.items()
        for value, each in values.items()
    ]
    by_attack = [[name, each.auroc_change, each.false_alarms, each.ai_flagged] for name, each in report.attacks.items()]
    notes = [*report.notes, *(f"At {percent(c.false_alarms)}, {c.note}." for c in report.caught if c.note)]
    blocks = [
        f"{report.detector} ({report.digest[:12]}) on {report.set}/{report.split}: "
        f"{report.texts:,} texts, with 95% intervals",
        common.table(figures, "  ", left=2),
        common.table([["slice", "AUROC", *bands], *by_slice], "  ", left=4),
        common.table([["attack", "change in AUROC", *bands], *by_attack], "  ", left=4) if by_attack else "",
        "\n".join(map(common.printable, notes)),
        render_looks(report.looks) if report.systems_seen else "",
        f"Run {report.run}. Report: {report.report}",
    ]
    return "\n\n".join(filter(None, blocks))


def render_looks(looks: Sequence["Look"]) -> str:
    names = f" ({', '.join(look.name for look in looks)})" if looks else ""
    reasons = [f"  {look.name} was graded with a reason: {look.reason}" for look in looks if look.reason]
    return "\n".join(map(common.printable, [f"Systems that have seen the test split: {len(looks)}{names}", *reasons]))
