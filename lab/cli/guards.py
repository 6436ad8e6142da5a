"""`lab distil`, `lab guard check` and `lab audit`"""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Exit, Option

from lab.cli import common, file_options
from lab.distil.options import DistilOptions
from labcore.store.starters import GUARDS

if TYPE_CHECKING:
    from lab.distil.audit import Audit
    from lab.distil.checking import CheckSummary
    from lab.distil.results import Distilled

app = common.group("Check rewrites against their sources.")

Labels = Annotated[str | None, Option(metavar="COLUMN", help="Your own labels: true for a good rewrite.")]


@file_options.expanded
def distil(
    task: Annotated[Literal["meaning", "readability"], Argument()],
    file: common.FileArgument,
    name: common.NewName,
    catch: Annotated[float, Option(help="The share of failures to catch, with 95% confidence.")] = DistilOptions.catch,
    budget: Annotated[float | None, Option(help="Milliseconds a pair. [default: 100 for each 120 words]")] = None,
    judge: Annotated[str | None, Option(help="[default: meaning-judge, or your one judge of readability]")] = None,
    labels: Labels = None,
    student: Annotated[list[str] | None, Option(metavar="NAME...", help="Stored guards to start from.")] = None,
    fine_tune: Annotated[bool, Option(help="Try each student fine-tuned on the judge's soft labels.")] = True,
    quantise: Annotated[bool, Option(help="Try each student in int8.")] = True,
    seed: common.Seed = DistilOptions.seed,
    replace: common.Replace = False,
    no_cache: common.NoCache = False,
    *,
    pairs: file_options.Pairs,
    read: file_options.ReadPairs,
    scheduler: common.Scheduler = None,
    as_json: common.Json = False,
) -> None:
    """Distil a slow judge into a fast guard, with a certified catch rate. Run it again to resume."""
    with common.session(as_json, scheduler) as session:
        from lab.distil.distil import distil

        distilled = distil(
            session.home,
            task,
            file,
            name,
            DistilOptions(catch, budget, judge, labels, student or (), fine_tune, quantise, seed, not no_cache),
            read=read,
            columns=pairs,
            replace=replace,
            command=session.command,
            track=common.track,
        )
        session.show(distilled, render_distilled)
    raise Exit(0 if distilled.certified else 1)


@app.command()
@file_options.expanded
def check(
    file: common.FileArgument,
    out: common.OutPath,
    guard: common.Guards = None,
    no_cache: common.NoCache = False,
    *,
    pairs: file_options.Pairs,
    read: file_options.ReadPairs,
    scheduler: common.Scheduler = None,
    as_json: common.Json = False,
) -> None:
    """Run guards on every pair in a file. Run it again to resume."""
    with common.session(as_json, scheduler) as session:
        from lab.distil.checking import check_file

        summary = check_file(
            session.home,
            file,
            out,
            guard or GUARDS,
            cache=not no_cache,
            read=read,
            columns=pairs,
            track=common.track,
        )
        if summary.errors:
            common.warn(f"{summary.errors:,} not checked; the first is {summary.first_error}")
        session.show(summary, _render_check)


@file_options.expanded
def audit(
    name: Annotated[str, Argument(help="A judge or a guard.")],
    file: common.FileArgument,
    labels: Labels = None,
    sample: Annotated[int, Option(min=0, help="Labelled pairs to try.")] = 300,
    planted: Annotated[int, Option(min=0, help="Sources to plant each kind of change in.")] = 30,
    seed: common.Seed = 0,
    no_cache: common.NoCache = False,
    *,
    pairs: file_options.Pairs,
    read: file_options.ReadRows,
    scheduler: common.Scheduler = None,
    as_json: common.Json = False,
) -> None:
    """Measure a judge or a guard against labelled pairs, and against planted changes."""
    with common.session(as_json, scheduler) as session:
        from lab.distil.audit import audit

        found = audit(
            session.home,
            name,
            file,
            labels=labels,
            sample=sample,
            planted=planted,
            seed=seed,
            read=read,
            columns=pairs,
            cache=not no_cache,
            track=common.track,
        )
        session.show(found, _render_audit)


def render_distilled(found: Distilled) -> str:
    students = [
        [f"{'*' if each == found.chosen else ' '} {each.name}", each.false_reject, f"{each.milliseconds:.0f}"]
        for each in found.students
    ]
    figures: list[list[Any]] = [
        ["failures caught, one a source", found.catch],
        ["good rewrites rejected", found.false_reject],
    ]
    if found.task == "meaning":
        figures += [
            ["failures caught by facts", found.caught_by_facts],
            ["good rejected by facts", found.rejected_by_facts],
        ]
    labelled = "model-labelled by" if found.model_labelled else "labelled in"
    bound = f"it catches at least {found.catch.low:.1%}, with 95% confidence" if found.catch else "it has no bound"
    return "\n".join(
        [
            common.table([["  student", f"rejected at {found.wanted:.0%} or more caught", "ms"], *students], left=2),
            f"\nOn {found.pairs['certify']:,} other pairs, {labelled} {common.printable(found.judge)}:",
            common.table([*figures, ["time for a pair", f"{found.milliseconds:.0f} ms"]], "  ", left=2),
            f"\n{found.name} {found.digest[:12]} is {'certified' if found.certified else 'NOT certified'}: {bound}.",
            *map(common.printable, found.notes),
            f"Report: {found.report}",
        ]
    )


def _render_check(summary: CheckSummary) -> str:
    reasons = (
        f"  {name}: " + (", ".join(f"{count:,} {kind}" for kind, count in kinds.items()) or "no objection")
        for name, kinds in summary.rejected.items()
    )
    return "\n".join([f"Passed: {summary.passed}", *reasons, f"Wrote {summary.out}"])


def _render_audit(found: Audit) -> str:
    rows: list[list[Any]] = [["labelled failures caught", found.catch], ["labelled good rejected", found.false_reject]]
    rows += [[f"planted: {kind}", caught] for kind, caught in found.planted.items()]
    return "\n".join(
        [f"{found.name} {found.digest[:12]}", common.table(rows, "  ", left=2), *map(common.printable, found.notes)]
    )
