"""Two rewriters' grades of the same paragraphs, side by side. Returning the input wins nothing here."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from lab.grading.rewrites.figures import FURTHEST, Judged, mean, one_for_each_text, rate, reached_human
from lab.grading.rewrites.results import RewriterGrade, open_rewriter_grade
from labcore.engine.errors import BadInput
from labcore.engine.values import Value
from labcore.stats.paired import Paired
from labcore.stats.rates import Estimate, Rate
from labcore.store.home import Home
from labcore.store.runs import Run, Runs
from testsets.ledger import Look
from testsets.sets import Sets

COMPARISON = "rewriter comparison"

Pairs = Sequence[tuple[Judged, Judged]]
Check = Callable[[Judged], bool | None]

_CHECKS: dict[str, Check] = {
    "meaning_kept": lambda row: row.meaning_kept,
    "readable": lambda row: row.readable,
    "facts_kept": lambda row: row.facts_kept,
    "qualifiers_kept": lambda row: row.qualifiers_kept,
    "fact_judges_kept": lambda row: row.fact_judges_kept,
}


class Change(Value):
    """A paragraph that just one of the two changed with its meaning kept."""

    id: str | int
    paragraph: int
    only: str
    source_text: str
    rewrite_a: str
    rewrite_b: str


class Side(Value):
    run: str
    rewriter: str
    digest: str
    guards: list[str]
    changed: Rate
    changed_and_kept: Rate


class RewriterComparison(Paired):
    """The inherited fields are of the main outcome: a paragraph was changed, and kept its meaning."""

    a: Side
    b: Side
    split: str
    changed: Paired
    both_changed: dict[str, Paired]  # each check, among the paragraphs that both changed
    served: dict[str, Paired]  # and among all, where a copy is perfect: it bounds harm, and cannot show a win
    reuse_difference: Estimate
    human_band: Paired | None  # of texts
    reached_human_band: Paired | None
    log_odds_difference: Estimate | None
    regressions: list[str]
    notes: list[str]


class RewriterComparisonReport(RewriterComparison):
    run: str
    changes: Path
    systems_seen: int | None
    looks: list[Look]


def compare_rewriters(home: Home, run_a: str, run_b: str, *, command: str | None = None) -> RewriterComparisonReport:
    """Differences are B's figure less A's, so A is the one to beat."""
    (first, grade_a, a), (second, grade_b, b) = open_rewriter_grade(home, run_a), open_rewriter_grade(home, run_b)
    pairs = paired_rows(first, a, second, b)
    if first.digests["judge of meaning"] != second.digests["judge of meaning"]:
        raise BadInput("these runs had different judges of meaning, so they cannot be compared. Grade both with one.")
    unlike = _unlike(first, grade_a, second, grade_b)
    checks = {name: check for name, check in _CHECKS.items() if name not in unlike}
    main, served = _paired(pairs, lambda row: row.changed_and_kept), _each(pairs, checks)
    assert main
    texts = [] if "detector" in unlike else list(zip(*map(one_for_each_text, zip(*pairs, strict=True)), strict=True))
    reached = [reached_human(a), reached_human(b)]
    began_outside = [pair for pair in texts if reached[0][pair[0].fingerprint] is not None]
    result = RewriterComparison(
        **dict(main),
        a=_side(first, grade_a),
        b=_side(second, grade_b),
        split=f"{grade_a.set}/{grade_a.split}",
        changed=_paired(pairs, lambda row: row.changed),
        both_changed=_each([(x, y) for x, y in pairs if x.changed and y.changed], checks),
        served=served,
        reuse_difference=mean(a, (y.reuse - x.reuse for x, y in pairs), -1, 1),
        human_band=_paired(texts, lambda row: row.text.band_after == "human"),
        reached_human_band=_paired(began_outside, *(lambda row, own=own: own[row.fingerprint] for own in reached)),
        log_odds_difference=mean(
            [x for x, _ in texts], (y.text.change - x.text.change for x, y in texts), -FURTHEST, FURTHEST
        ),
        regressions=["fewer paragraphs changed with their meaning kept"] * _is_worse(main)
        + [
            f"less often {name.replace('_', ' ')}"
            for name, test in served.items()
            if _is_worse(test) and _is_worse_when_changing(a, b, checks[name])
        ],
        notes=list(unlike.values()),
    )
    changes = [
        Change(
            **x.model_dump(include={"id", "paragraph", "source_text"}),
            only="a" if x.changed_and_kept else "b",
            rewrite_a=x.rewrite,
            rewrite_b=y.rewrite,
        )
        for x, y in pairs
        if x.changed_and_kept != y.changed_and_kept
    ]
    title = f"{grade_a.rewriter} and {grade_b.rewriter} on {result.split}"
    digests = {"a": grade_a.digest, "b": grade_b.digest, "set": first.digests["set"]}
    return show_rewriter_comparison(home, Runs(home).record(COMPARISON, title, command, digests, result, changes).id)


def show_rewriter_comparison(home: Home, reference: str) -> RewriterComparisonReport:
    run = Runs(home).open(reference)
    frozen, split = Sets(home).open_split(run.result["split"])
    looks = replace(Sets(home).ledger(frozen), kind="rewriter").looks() if split == "test" else []
    changes = Runs(home).rows_path(run)
    return RewriterComparisonReport(
        **run.result, run=run.id, changes=changes, systems_seen=len(looks) or None, looks=looks
    )


def paired_rows(first: Run, a: Sequence[Judged], second: Run, b: Sequence[Judged]) -> Pairs:
    others = {row.key: row for row in b}
    if others.keys() != {row.key for row in a}:
        raise BadInput(
            f"these runs graded different paragraphs ({first.title}; {second.title}), so they cannot be paired\n"
            "Grade both rewriters on one split."
        )
    return [(row, others[row.key]) for row in a]


def _unlike(first: Run, a: RewriterGrade, second: Run, b: RewriterGrade) -> dict[str, str]:
    """What the two runs measured with different instruments, and the note that says so."""
    fact_judges = [set(each.fact_judges.judges) if each.fact_judges else None for each in (a, b)]
    differs = {
        ("readable", "judge of readability"): len({run.digests.get("judge of readability") for run in (first, second)})
        > 1,
        ("detector", "second detector"): first.digests["detector"] != second.digests["detector"],
        ("fact_judges_kept", "fact judges"): fact_judges[0] != fact_judges[1],
    }
    return {
        name: f"The runs did not have the same {what}, so those figures are not compared."
        for (name, what), differ in differs.items()
        if differ
    }


def _side(run: Run, grade: RewriterGrade) -> Side:
    shared = {name: getattr(grade, name) for name in ("rewriter", "digest", "changed", "changed_and_kept")}
    return Side(run=run.id, guards=sorted(set(grade.guards.values())), **shared)


def _each(pairs: Pairs, checks: dict[str, Check]) -> dict[str, Paired]:
    return {name: test for name, check in checks.items() if (test := _paired(pairs, check))}


def _paired(pairs: Pairs, check: Check, check_b: Check | None = None) -> Paired | None:
    answers = [(check(x), (check_b or check)(y), x.cluster) for x, y in pairs]
    known = [each for each in answers if None not in each]
    return Paired.of(*zip(*known, strict=True)) if known else None


def _is_worse(test: Paired) -> bool:
    return test.only_a > test.only_b and test.significant


def _is_worse_when_changing(a: Sequence[Judged], b: Sequence[Judged], check: Check) -> bool:
    """Whoever changes less does less harm, so B's own edits must fail more often too (by Newcombe's interval)."""
    old = rate((row for row in a if row.changed), check)
    new = rate((row for row in b if row.rewrite != row.source_text), check)
    return bool(old and new and old.value - new.value > math.hypot(old.value - old.low, new.high - new.value))
