"""How `lab grade` and `lab compare` show a rewriter."""

from typing import TYPE_CHECKING, Any

from lab.cli import common

if TYPE_CHECKING:
    from lab.grading.rewrites.certificates import Recheck
    from lab.grading.rewrites.compare import RewriterComparisonReport
    from lab.grading.rewrites.fact_judges import FactFigures
    from lab.grading.rewrites.results import RewriterReport
    from labcore.stats.paired import Paired


def render_grade(report: RewriterReport) -> str:
    facts = report.fact_judges
    figures: list[list[Any]] = [
        ["paragraphs", "all served", "changed alone"],
        ["changed, and meaning kept", report.changed_and_kept, ""],
        ["changed", report.changed, ""],
        ["meaning kept", report.meaning_kept, report.meaning_kept_changed],
        ["reads no worse", report.readable, report.readable_changed],
        ["facts kept, by rule", report.facts_kept, report.facts_kept_changed],
        *([["facts kept, by the judges", facts.kept, facts.kept_changed]] if facts else []),
        ["a qualifier dropped", "", report.qualifier_dropped_changed],
        ["mean reuse", report.reuse, report.reuse_changed],
    ]
    unchanged = [[f"  {reason[:70]}", rate] for reason, rate in report.why_unchanged.items()]
    bands: list[list[Any]] = [
        [f"texts in the human band of {report.detector}, before", report.human_band_before],
        ["after", report.human_band_after],
        ["came into it, changed and with their meaning", report.reached_human_band],
        ["mean change in log-odds", f"{report.log_odds_change:+.2f}"],
    ]
    blocks = [
        common.printable(f"{report.rewriter} ({report.digest[:12]}) on {report.set}/{report.split}: ")
        + f"{report.paragraphs:,} paragraphs of {report.human_band_before.total:,} AI texts, with 95% intervals",
        common.table(figures, "  ", left=3),
        common.table([["left unchanged", report.unchanged], *unchanged], "  ", left=2),
        common.table(bands, "  ", left=2),
        _render_fact_judges(facts) if facts else "",
        "\n".join(map(_render_recheck, report.certificates)),
        "\n".join(map(common.printable, report.notes)),
        common.render_looks(report.looks) if report.systems_seen else "",
        f"Room to move: {report.xray}" if report.xray else "",
        f"Run {report.run}. Report: {report.report}",
    ]
    return "\n\n".join(filter(None, blocks))


def render_comparison(report: RewriterComparisonReport) -> str:
    def line(name: str, test: Paired) -> list[Any]:
        return [name.replace("_", " "), f"{test.difference:+.1%}", test.rows, test.only_a, test.only_b]

    tests = {
        "changed, and meaning kept": report,
        "changed": report.changed,
        **{f"where both changed: {name}": test for name, test in report.both_changed.items()},
        # Against a copy, these would say only that doing nothing breaks nothing.
        **{f"all served: {name}": test for name, test in report.served.items() if report.both_changed},
        "texts in the human band": report.human_band,
        "came into it with their meaning": report.reached_human_band,
    }
    rows = [line(name, test) for name, test in tests.items() if test]
    rows.append(["mean reuse", f"{report.reuse_difference:+.3f}", report.rows, "", ""])
    if report.log_odds_difference and report.human_band:
        rows.append(["mean log-odds", f"{report.log_odds_difference:+.2f}", report.human_band.rows, "", ""])
    sides = [
        common.printable(
            f"{letter}: {side.rewriter} (run {side.run}), changed with meaning kept: {side.changed_and_kept}"
        )
        + ". It changed nothing." * (not side.changed.hits)
        for letter, side in (("A", report.a), ("B", report.b))
    ]
    outcome = (
        f"On {report.split}, {report.rows:,} paragraphs: only A did so on {report.only_a:,}, and only B on "
        f"{report.only_b:,} (exact McNemar, p = {report.p_value:.2g})."
    )
    caution = ["A copy is perfect over all served paragraphs, so those rows bound harm and show no win."]
    blocks = [
        "\n".join([*sides, outcome, _verdict(report)]),
        common.table([["B less A", "with its 95% interval", "of", "only A", "only B"], *rows], "  ", left=2),
        "\n".join([*caution * bool(report.both_changed), *report.notes]),
        common.render_looks(report.looks) if report.looks else "",
        f"Run {report.run}. The paragraphs that changed sides: {report.changes}",
    ]
    return "\n\n".join(filter(None, blocks))


def _verdict(report: RewriterComparisonReport) -> str:
    if report.regressions:
        return f"B is significantly worse: {'; '.join(report.regressions)}."
    if report.significant:
        return "B changes significantly more paragraphs with their meaning kept."
    if report.texts_to_tell:
        return (
            f"This set is too small to tell. A difference of this size takes about {report.texts_to_tell:,} paragraphs."
        )
    return "This set shows no difference in that. The interval says how large a one it could have missed."


def _render_fact_judges(facts: FactFigures) -> str:
    rows: list[list[Any]] = [
        ["two fact judges report an error", facts.errors],
        *([f"  {kind}, of changed paragraphs", rate] for kind, rate in facts.errors_changed.items() if rate.hits),
        ["undecided, and not counted as kept", facts.undecided],
    ]
    for name, own in facts.judges.items():
        rows += [[f"{name} reports an error", own.reported], ["  unreadable answers", own.unreadable]]
        rows += [["  the first", own.first_unreadable]] if own.first_unreadable else []
    return common.table(rows, "  ", left=2)


def _render_recheck(found: Recheck) -> str:
    promise = f" to catch {found.promised:.0%}" if found.promised else ""
    needed = f" (it takes {found.failures_needed:,})" if found.failures_needed else ""
    facts = [
        f"{found.judged:,} of {found.candidates:,} candidates judged{'' if found.same_judge else ', by another judge'}",
        f"{found.unread:,} unread" if found.unread else "",
        f"failures caught: {found.catch}" if found.catch else "none failed",
        f"sound ones rejected: {found.false_reject}" if found.false_reject else "",
    ]
    return f"The certificate of {found.guard}{promise}: {found.verdict}{needed}\n  {'; '.join(filter(None, facts))}"
