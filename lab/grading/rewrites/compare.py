"""Two rewriters' grades of the same paragraphs, side by side. Returning the input wins nothing here."""

import math
from collections.abc import Callable, Sequence

from lab.grading.rewrites.figures import FURTHEST, Judged, mean, rate, reached_human
from lab.grading.rewrites.results import RewriterGrade, open_rewriter_grade
from lab.grading.shown import ShownComparison
from labcore.engine.errors import BadInput
from labcore.engine.values import Value
from labcore.stats.paired import Paired
from labcore.stats.rates import Estimate, Rate
from labcore.store.home import Home
from labcore.store.runs import Run, Runs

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


class RewriterComparisonReport(ShownComparison, RewriterComparison):
    pass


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
    texts = [] if "detector" in unlike else list({x.fingerprint: (x, y) for x, y in pairs}.values())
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
        reached_human_band=_reached_human(texts, a, b),
        log_odds_difference=mean(
            [x for x, _ in texts], (y.text.change - x.text.change for x, y in texts), -FURTHEST, FURTHEST
        ),
        regressions=_regressions(main, served, a, b),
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
    return RewriterComparisonReport.open(home, reference, "rewriter")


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
    old, new = _instruments(first, a), _instruments(second, b)
    return {
        figure: f"The runs did not have the same {what}, so those figures are not compared."
        for figure, (what, own) in old.items()
        if (what, own) != new[figure]
    }


def _instruments(run: Run, grade: RewriterGrade) -> dict[str, tuple[str, object]]:
    return {
        "readable": ("judge of readability", run.digests.get("judge of readability")),
        "detector": ("second detector", run.digests["detector"]),
        "fact_judges_kept": ("fact judges", grade.fact_judges and set(grade.fact_judges.judges)),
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


def _reached_human(texts: Pairs, a: Sequence[Judged], b: Sequence[Judged]) -> Paired | None:
    by_a, by_b = reached_human(a), reached_human(b)
    return _paired(texts, lambda row: by_a[row.fingerprint], lambda row: by_b[row.fingerprint])


def _regressions(main: Paired, served: dict[str, Paired], a: Sequence[Judged], b: Sequence[Judged]) -> list[str]:
    worse = [name for name, test in served.items() if test.b_is_worse and _is_worse_when_changing(a, b, _CHECKS[name])]
    fewer = ["fewer paragraphs changed with their meaning kept"] if main.b_is_worse else []
    return fewer + [f"less often {name.replace('_', ' ')}" for name in worse]


def _is_worse_when_changing(a: Sequence[Judged], b: Sequence[Judged], check: Check) -> bool:
    """Whoever changes less does less harm, so B's own edits must fail more often too (by Newcombe's interval)."""
    old = rate((row for row in a if row.changed), check)
    new = rate((row for row in b if row.rewrite != row.source_text), check)
    return bool(old and new and old.value - new.value > math.hypot(old.value - old.low, new.high - new.value))
