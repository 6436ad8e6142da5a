"""`lab score`"""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from lab.cli import common, file_options

if TYPE_CHECKING:
    from lab.scoring import ScoreSummary


@file_options.expanded
def score(
    file: common.FileArgument,
    out: common.OutPath,
    detector: common.DetectorName = None,
    fast: Annotated[
        bool, Option("--fast", help="Use lower precision, and rescore exactly near a band's edge.")
    ] = False,
    no_cache: common.NoCache = False,
    *,
    read: file_options.Read,
    scheduler: common.Scheduler = None,
    as_json: common.Json = False,
) -> None:
    """Score every text in a file. Run it again to resume."""
    with common.session(as_json, scheduler) as session:
        from lab.scoring import score_file

        summary = score_file(
            session.home,
            file,
            out,
            detector or session.default_detector,
            fast=fast,
            cache=not no_cache,
            read=read,
            track=common.track,
        )
        if summary.errors:
            common.warn(f"{summary.errors:,} not scored; the first is {summary.first_error}")
        session.show(summary, _render)


def _render(summary: ScoreSummary) -> str:
    bands = ", ".join(f"{summary.bands.get(band, 0):,} {band}" for band in ("human", "mixed", "ai"))
    lines = [
        f"Scored {summary.rows - summary.errors:,} of {summary.rows:,} with {summary.digest[:12]}: {bands}.",
        *(f"Marked {caution}: {count:,}." for caution, count in summary.cautions.items()),
    ]
    if (fast := summary.fast) and fast.route != "exact":
        lines.append(
            f"Fast path ({fast.route}), largest measured error {fast.error:.2g} in log-odds: "
            f"{fast.rescored:,} within {fast.margin:.2g} of a band's edge were rescored exactly."
        )
    return "\n".join([*lines, f"Wrote {summary.out}"])
