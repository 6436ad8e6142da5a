"""The report of a rewriter's grade."""

from collections.abc import Sequence

from lab.grading.rewrites.figures import Judged
from lab.grading.rewrites.results import RewriterReport
from lab.reports.diff import Edit, word_diff
from lab.reports.page import write_page
from labcore.store.runs import Run

_EXAMPLES = 12
_MOST_WORDS = 1_000


def write_report(report: RewriterReport, run: Run, judged: Sequence[Judged]) -> None:
    edited = {(row.source_text, row.rewrite): row for row in judged if row.source_text != row.rewrite}.values()
    faulted = sorted((row for row in edited if not row.is_faultless), key=lambda row: row.meaning_kept)
    clean = [row for row in edited if row.changed and row.is_faultless]
    examples = {"Rewrites that a check faults": _shown(faulted), "Rewrites that none does": _shown(clean)}
    counts = dict(zip(examples, (len(faulted), len(clean)), strict=True))
    write_page(report.report, "rewrites.html", grade=report, run=run, examples=examples, counts=counts)


def _shown(rows: Sequence[Judged]) -> list[tuple[Judged, list[Edit]]]:
    return [(row, list(word_diff(_opening(row.source_text), _opening(row.rewrite)))) for row in rows[:_EXAMPLES]]


def _opening(text: str) -> str:
    words = text.split()
    return " ".join(words[:_MOST_WORDS]) + " [the rest is in the run's rows]" * (len(words) > _MOST_WORDS)
