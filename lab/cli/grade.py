"""`lab grade`"""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from lab.cli import common, file_options, rewriter_grades

if TYPE_CHECKING:
    from lab.grading.results import GradeReport


@file_options.expanded
def grade(
    split: Annotated[str, Argument(metavar="SET/dev|SET/test")],
    detector: Annotated[
        str | None, Option(help="A name or digest. For a rewriter, the second opinion. [default: starter]")
    ] = None,
    scores: Annotated[str | None, Option(metavar="FILE", help="Grade these ids and scores instead.")] = None,
    rewriter: Annotated[str | None, Option(help="Grade this rewriter on the split's AI texts.")] = None,
    rewrites: Annotated[str | None, Option(metavar="FILE", help="Grade these rewrites of them instead.")] = None,
    slices: common.Slices = None,
    fpr: Annotated[list[float] | None, Option(help="A false-alarm rate to report besides 0.01 and 0.05.")] = None,
    attacks: Annotated[bool, Option("--attacks", help="Also grade under ten rule-based attacks.")] = False,
    attack: Annotated[list[str] | None, Option(metavar="NAME", help="Or under just this one.")] = None,
    reason: Annotated[str | None, Option(help="Why the same weights need a second look at a test split.")] = None,
    no_cache: common.NoCache = False,
    threshold: Annotated[float | None, Option(help="With --scores: the probability that flags. [default: 0.5]")] = None,
    score_column: common.ScoreColumn = None,
    scale: common.ScoreScale = None,
    score_of: common.ScoreOwner = None,
    guard: Annotated[
        list[str] | None, Option(metavar="NAME", help="With --rewriter. [default: meaning and readability]")
    ] = None,
    chooser: Annotated[
        str | None, Option(help="The detector of a rewriter that chooses by the lowest score. [default: starter]")
    ] = None,
    seed: Annotated[int | None, Option(min=0, max=2**32 - 1, help="With --rewriter. [default: 0]")] = None,
    recheck: Annotated[
        int | None, Option(min=0, help="Candidates to judge for each guard's certificate; 0 for none. [default: 200]")
    ] = None,
    judge: Annotated[
        list[str] | None, Option(metavar="NAME", help="Of rewrites. [default: meaning-judge, and that of readability]")
    ] = None,
    fact_judge: Annotated[
        list[str] | None, Option(metavar="MODEL@URL", help="A language model to check facts. Name two or more.")
    ] = None,
    *,
    pairs: file_options.Pairs,
    read: file_options.ReadPairs,
    scheduler: common.Scheduler = None,
    as_json: common.Json = False,
) -> None:
    """Grade a detector or a rewriter on a frozen split. A test split is graded once."""
    with common.session(as_json, scheduler) as session:
        from lab.grading.foreign import ScoresFile
        from lab.grading.grade import GradeOptions, grade
        from labcore.engine.errors import BadInput

        if scores and detector:
            raise BadInput("give --detector or --scores, not both")
        if sum(each is not None for each in (scores, rewriter, rewrites)) > 1:
            raise BadInput("give just one of --scores, --rewriter and --rewrites")
        subject = rewriter if rewrites is None else rewrites
        _only_with("--scores", scores, threshold=threshold, score_column=score_column, scale=scale, score_of=score_of)
        _only_with("--scores or --rewrites", scores or rewrites, **asdict(read))
        _only_with("--rewrites", rewrites, **asdict(pairs))
        _only_with("--rewriter", rewriter, guard=guard, chooser=chooser, seed=seed, recheck=recheck)
        _only_with("--rewriter or --rewrites", subject, judge=judge, fact_judge=fact_judge)
        _only_with("a detector's grade", subject is None, fpr=fpr, attacks=attacks or None, attack=attack)
        if subject is not None:
            from lab.grading.rewrites.foreign import RewritesFile
            from lab.grading.rewrites.grade import RewriterOptions, grade_rewriter

            report = grade_rewriter(
                session.home,
                split,
                RewritesFile(rewrites, read, pairs) if rewrites else subject,
                detector or session.default_detector,
                RewriterOptions(
                    guards=guard or RewriterOptions.guards,
                    chooser=chooser or session.default_detector,
                    seed=seed or 0,
                    judges=judge or (),
                    fact_judges=fact_judge or (),
                    recheck=RewriterOptions.recheck if recheck is None else recheck,
                    slices=slices or (),
                    reason=reason,
                    cache=not no_cache,
                ),
                command=session.command,
                track=common.track,
            )
            session.show(report, rewriter_grades.render_grade)
            return
        foreign = ScoresFile(scores, threshold, score_column, scale, score_of, read) if scores else None
        options = GradeOptions(slices or (), fpr or (), attacks or attack or False, reason, cache=not no_cache)
        system = foreign or detector or session.default_detector
        session.show(grade(session.home, split, system, options, command=session.command, track=common.track), render)


def _only_with(needed: str, is_there: object, **options: object) -> None:
    from labcore.engine.errors import BadInput

    if not is_there and (given := [name for name, value in options.items() if value is not None]):
        raise BadInput(f"--{given[0].replace('_', '-')} goes with {needed}")


def render(report: GradeReport) -> str:
    from lab.grading.figures import percent

    figures: list[list[Any]] = [
        ["AUROC", report.auroc],
        ["AUPR", report.aupr],
        *([f"AI caught at {percent(each.false_alarms)} false alarms", each.rate] for each in report.caught),
        ["human texts in the ai band", report.false_alarms],
        ["AI texts in the ai band", report.ai_flagged],
        ["correct", report.correct],
        ["calibration error", report.calibration_error],
        *([f"edits: {name}", figure] for name, figure in (report.edits.table() if report.edits else ())),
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
        common.render_looks(report.looks) if report.systems_seen else "",
        f"Run {report.run}. Report: {report.report}",
    ]
    return "\n\n".join(filter(None, blocks))
