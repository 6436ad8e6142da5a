"""`lab parity`"""

import os
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from lab.cli import common, file_options
from lab.parity.options import ParityOptions
from serving.options import API_KEY_VARIABLE

if TYPE_CHECKING:
    from lab.parity.report import Counts, ParityReport

_SHOWN = 5


@file_options.expanded
def parity(
    log: Annotated[str, Argument(metavar="LOG", help="Texts and the scores that production gave them, in any format.")],
    detector: common.DetectorName = None,
    url: Annotated[str | None, Option(help="Replay against a service on loopback instead.")] = None,
    fast: Annotated[bool, Option("--fast", help="Also report the fast path against the exact one.")] = False,
    tolerance: Annotated[float | None, Option(help="Accept this difference, in log-odds, beyond rounding.")] = None,
    min_gated: Annotated[float, Option(help="The share of the log that must be gated.")] = ParityOptions.min_gated,
    stale_before: Annotated[str | None, Option(metavar="DATE", help="Excuse records from before this.")] = None,
    stale_out: Annotated[Path | None, Option(help="Write the stale texts here, to be scanned again.")] = None,
    score_column: common.ScoreColumn = None,
    scale: common.ScoreScale = None,
    rounded_down: Annotated[bool, Option("--rounded-down", help="Production cut its scores, as floor does.")] = False,
    score_of: common.ScoreOwner = None,
    time_column: Annotated[str | None, Option(help="[default: time, timestamp or date]")] = None,
    *,
    read: file_options.Read,
    scheduler: common.Scheduler = None,
    as_json: common.Json = False,
) -> None:
    """Replay production's log, and say whether the lab matches it.

    If it does not, find the cause and exit 1.
    """
    with common.session(as_json, scheduler) as session:
        from lab.parity.replay import replay

        report = replay(
            session.home,
            log,
            detector or (session.default_detector if url is None else None),
            url=url,
            api_key=os.environ.get(API_KEY_VARIABLE),
            fast=fast,
            options=ParityOptions(
                tolerance, min_gated, stale_before, stale_out, score_column, time_column, scale, rounded_down, score_of
            ),
            read=read,
            command=session.command,
            track=common.track,
        )
        session.show(report, render)
    raise Exit(0 if report.passed else 1)


def render(report: ParityReport) -> str:
    verdict = "PASSED" if report.passed else f"FAILED: {', and '.join([str(report.cause), *report.further_causes])}"
    groups = {"one window": report.single_window, "several windows": report.multi_window}
    groups |= {f"stale: {reason}": counts for reason, counts in report.stale_reasons.items()}
    heading = ["", "records", "matched", "same bits", "at 0 or 1", "flips", "largest difference"]
    blocks = [
        f"Parity {verdict}\n  detector {report.digest[:12]}; {report.read_as}\n"
        f"  gated {report.gated:,} of {report.records:,}; matched {report.match_rate or 'none'}",
        common.table([heading, *(_row(name, counts) for name, counts in groups.items())], "  "),
    ]
    if report.other_pipelines:
        blocks.append(f"  {report.other_pipelines:,} more are from pipelines that never ran this detector.")
    if report.unusable:
        blocks.append(
            "\n    ".join([f"  {report.unusable:,} could not be replayed:", *report.unusable_examples[:_SHOWN]])
        )
    if report.mismatches:
        blocks.append(_mismatches(report))
    if fast := report.fast:
        blocks.append(
            f"  Fast path ({fast.route}) against the exact one: largest difference {fast.max_difference:.2g}, "
            f"{fast.flips} flips, {fast.rescored:,} of {fast.texts:,} rescored exactly"
        )
    if report.explanation:
        blocks.append(textwrap.fill(report.explanation, 100, break_on_hyphens=False))
    if fix := report.fix:
        blocks.append(f"The corrected settings are written. Run this, then replay with --detector {fix.detector}:")
        blocks[-1] += f"\n  {fix.command}"
    return "\n\n".join(blocks)


def _row(name: str, counts: Counts) -> list[Any]:
    numbers = (counts.records, counts.matched, counts.bit_identical, counts.saturated, counts.flips)
    return [name, *(f"{number:,}" for number in numbers), f"{counts.max_difference:.2g}"]


def _mismatches(report: ParityReport) -> str:
    rows = [
        [
            f"{each.where}, id {str(each.id)[:34]}",
            f"{each.recorded:.6g} {each.recorded_band or ''}".strip(),
            f"{each.log_odds:.6g}",
            f"{each.probability:.6f}",
            each.band,
        ]
        for each in report.mismatches[:_SHOWN]
    ]
    return common.table([["furthest off", "recorded", "lab's log-odds", "probability", "band"], *rows], "  ")
