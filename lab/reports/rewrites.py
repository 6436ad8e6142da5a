"""The report of a rewriter's grade."""

from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher

from lab.grading.rewrites.figures import Judged
from lab.grading.rewrites.results import RewriterReport
from lab.reports.page import write_page
from labcore.store.runs import Run

_EXAMPLES = 12
_MOST_WORDS = 1_000

Marked = list[tuple[str, bool]]
"""Runs of words, and whether the other text lacks them."""


def write_report(report: RewriterReport, run: Run, judged: Sequence[Judged]) -> None:
    edited = {(row.source_text, row.rewrite): row for row in judged if row.source_text != row.rewrite}.values()
    faulted = sorted((row for row in edited if not row.is_faultless), key=lambda row: row.meaning_kept)
    clean = [row for row in edited if row.changed and row.is_faultless]
    examples = {"Rewrites that a check faults": _shown(faulted), "Rewrites that none does": _shown(clean)}
    counts = dict(zip(examples, (len(faulted), len(clean)), strict=True))
    write_page(report.report, "rewrites.html", grade=report, run=run, examples=examples, counts=counts)


def _shown(rows: Sequence[Judged]) -> list[tuple[Judged, Iterable[Marked]]]:
    return [(row, _marked(row.source_text, row.rewrite)) for row in rows[:_EXAMPLES]]


def _marked(source: str, rewrite: str) -> tuple[Marked, Marked]:
    old, new = (_first_words(text) for text in (source, rewrite))
    edits = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    return (
        [(" ".join(old[start:end]), kind != "equal") for kind, start, end, _, _ in edits if end > start],
        [(" ".join(new[start:end]), kind != "equal") for kind, _, _, start, end in edits if end > start],
    )


def _first_words(text: str) -> list[str]:
    words = text.split()
    return words[:_MOST_WORDS] + ["[the rest is in the run's rows]"] * (len(words) > _MOST_WORDS)
