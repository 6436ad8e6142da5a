"""`lab rewrite`"""

import math
from typing import TYPE_CHECKING, Annotated

from typer import Option

from lab.cli import common, file_options
from labcore.store.starters import GUARDS, REWRITER

if TYPE_CHECKING:
    from lab.rewriting import RewriteSummary


@file_options.expanded
def rewrite(
    file: common.FileArgument,
    out: common.OutPath,
    rewriter: Annotated[str | None, Option(help="A rewriter's name or digest. [default: starter-rewriter]")] = None,
    guard: common.Guards = None,
    detector: Annotated[str | None, Option(help="For a rewriter that chooses by the lowest score.")] = None,
    seed: common.Seed = 0,
    seconds: Annotated[float | None, Option(min=0, help="The time for one text. [default: no limit]")] = None,
    no_cache: common.NoCache = False,
    *,
    read: file_options.Read,
    scheduler: common.Scheduler = None,
    as_json: common.Json = False,
) -> None:
    """Rewrite each paragraph behind the guards, or leave it as it is."""
    with common.session(as_json, scheduler) as session:
        from lab.rewriting import rewrite_file

        summary = rewrite_file(
            session.home,
            file,
            out,
            rewriter or REWRITER,
            guard or GUARDS,
            detector or session.default_detector,
            seed=seed,
            seconds=math.inf if seconds is None else seconds,
            cache=not no_cache,
            read=read,
            track=common.track,
        )
        session.show(summary, _render)


def _render(summary: RewriteSummary) -> str:
    outcomes = ", ".join(f"{count:,} {outcome}" for outcome, count in summary.paragraphs.items())
    lines = [
        f"Wrote {summary.rows:,} rows to {summary.out}, of which {summary.changed:,} changed.",
        f"  paragraphs: {outcomes}",
    ]
    if summary.errors:
        lines.append(f"  {summary.errors:,} could not be rewritten. The first: {summary.first_error}")
    return "\n".join(map(common.printable, lines))
