"""Two grades of the same texts, side by side.

comparison = compare(home, old_run, new_run)
print(comparison.only_a, comparison.only_b, comparison.p_value)
"""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from statsmodels.stats.multitest import multipletests

from lab.files.options import ReadOptions
from lab.files.table import open_table
from lab.grading.figures import Graded, as_scored, slices
from lab.grading.results import Grade, open_grade
from lab.grading.rewrites.results import GRADE
from lab.grading.shown import ShownComparison
from lab.scoring import Scorer
from labcore.engine.detector import Score
from labcore.engine.errors import BadInput
from labcore.engine.scale import Band
from labcore.engine.values import Value
from labcore.stats.paired import Paired
from labcore.stats.ranking import paired_difference
from labcore.stats.rates import Estimate, Rate
from labcore.store.home import Home
from labcore.store.progress import Tracker, untracked
from labcore.store.runs import Runs
from testsets.examples import LABELS, Label, fingerprint
from testsets.sets import Sets


class Change(Value):
    """A text that one run got right and the other wrong."""

    id: str | int
    label: Label
    band_a: Band
    band_b: Band
    log_odds_a: float
    log_odds_b: float


class SliceChange(Paired):
    adjusted_p_value: float  # by Holm's method, for the number of slices looked at
    ids_only_a: list[str | int]
    ids_only_b: list[str | int]


class CatchChange(Value):
    false_alarms: float
    difference: Estimate


class BandChanges(Value):
    changed: Rate
    moves: dict[str, int]  # such as "human to ai"
    unscored: int


class Comparison(Paired):
    run_a: str
    run_b: str
    detector_a: str
    detector_b: str
    split: str
    auroc_difference: Estimate | None
    catch_differences: list[CatchChange]
    slices: dict[str, dict[str, SliceChange]]
    regressions: list[str]
    log: BandChanges | None


class ComparisonReport(ShownComparison, Comparison):
    pass


def compare(
    home: Home,
    run_a: str,
    run_b: str,
    *,
    columns: Sequence[str] = (),
    log: str | Path | None = None,
    read: ReadOptions | None = None,
    command: str | None = None,
    track: Tracker = untracked,
) -> ComparisonReport:
    """Differences are B's figure less A's, so A is the one to beat."""
    (first, grade_a, a), (second, grade_b, unordered) = open_grade(home, run_a), open_grade(home, run_b)
    if grade_a.content != grade_b.content:
        raise BadInput(
            f"these runs graded different texts ({first.title}; {second.title}), so they cannot be paired\n"
            "Grade both detectors on one split."
        )
    Sets(home).open(grade_b.set)  # only A's rows are read, but a changed set voids either grade
    rows = Sets(home).open(grade_a.set).rows(grade_a.split)
    by_text = {row.fingerprint: row for row in unordered}
    b = [by_text[fingerprint(row.text)] for row in rows]

    sides = {label: [i for i, row in enumerate(rows) if row.label == label] for label in LABELS}
    by_label = {"label": {str(label): places for label, places in sides.items() if places}}
    sliced = _slices(a, b, by_label | slices(rows, [*grade_a.slices, *columns]))
    overall, (auroc, catches) = _paired(a, b), _ranking(a, b, grade_a)
    result = Comparison(
        **dict(overall),
        run_a=first.id,
        run_b=second.id,
        detector_a=grade_a.detector,
        detector_b=grade_b.detector,
        split=f"{grade_a.set}/{grade_a.split}",
        auroc_difference=auroc,
        catch_differences=catches,
        slices=sliced,
        regressions=_regressions(overall, sliced["label"].get("human"), auroc),
        log=_band_changes(home, grade_a, grade_b, log, read, track) if log else None,
    )
    changes = [
        Change(id=x.id, label=x.label, band_a=x.band, band_b=y.band, log_odds_a=x.log_odds, log_odds_b=y.log_odds)
        for x, y in zip(a, b, strict=True)
        if x.correct != y.correct
    ]
    title = f"{grade_a.detector} and {grade_b.detector} on {result.split}"
    digests = {"a": grade_a.digest, "b": grade_b.digest, "set": first.digests["set"]}
    return show_comparison(home, Runs(home).record("comparison", title, command, digests, result, changes).id)


def are_rewriters(home: Home, run_a: str, run_b: str) -> bool:
    """Whether these are rewriters' grades, which `compare_rewriters` takes."""
    kinds = {run.kind: run for run in map(Runs(home).open, (run_a, run_b))}
    if kinds.keys() == {"grade", GRADE}:
        raise BadInput(
            f"run {kinds['grade'].id} graded a detector, and run {kinds[GRADE].id} a rewriter\n"
            "Compare two detectors, or two rewriters. `lab runs` lists each run's kind."
        )
    return GRADE in kinds


def show_comparison(home: Home, reference: str) -> ComparisonReport:
    return ComparisonReport.open(home, reference, "detector")


def _paired(a: Sequence[Graded], b: Sequence[Graded]) -> Paired:
    return Paired.of([row.correct for row in a], [row.correct for row in b], [row.cluster for row in a])


def _slices(
    a: Sequence[Graded], b: Sequence[Graded], columns: dict[str, dict[str, list[int]]]
) -> dict[str, dict[str, SliceChange]]:
    places = {(column, value): each for column, values in columns.items() for value, each in values.items()}
    tests = {key: _paired([a[i] for i in each], [b[i] for i in each]) for key, each in places.items()}
    adjusted = multipletests([test.p_value for test in tests.values()], method="holm")[1]
    found: dict[str, dict[str, SliceChange]] = {column: {} for column in columns}
    for ((column, value), test), p_value in zip(tests.items(), adjusted, strict=True):
        found[column][value] = SliceChange(
            **dict(test),
            adjusted_p_value=p_value,
            ids_only_a=[a[i].id for i in places[column, value] if a[i].correct > b[i].correct],
            ids_only_b=[a[i].id for i in places[column, value] if b[i].correct > a[i].correct],
        )
    return found


def _ranking(a: Sequence[Graded], b: Sequence[Graded], grade: Grade) -> tuple[Estimate | None, list[CatchChange]]:
    """Differences that no choice of threshold can make or hide."""
    if grade.auroc is None:
        return None, []
    first, second = as_scored(a), as_scored(b)
    catches = []
    for rate in (each.false_alarms for each in grade.caught if each.rate):
        caught = (partial(scored.caught, false_alarms=rate) for scored in (first, second))
        catches.append(CatchChange(false_alarms=rate, difference=paired_difference(first, *caught)))
    return paired_difference(first, first.area, second.area), catches


def _regressions(overall: Paired, humans: Paired | None, auroc: Estimate | None) -> list[str]:
    findings = {
        "fewer texts right": overall.b_is_worse,
        "more false alarms": humans is not None and humans.b_is_worse,
        "a lower AUROC": auroc is not None and auroc.high < 0,
    }
    return [finding for finding, found in findings.items() if found]


def _band_changes(
    home: Home, grade_a: Grade, grade_b: Grade, log: str | Path, read: ReadOptions | None, track: Tracker
) -> BandChanges:
    scorers = []
    for grade in (grade_a, grade_b):
        if (bundle := home.models.find(grade.digest)) is None:
            raise BadInput(f"--log needs both detectors in the lab, and {grade.detector} is not")
        scorers.append(Scorer(home, bundle))
    moves: Counter[tuple[Band, Band]] = Counter()
    with open_table(log, read) as table, track("Scoring the log", table.size) as progress:
        old = scorers[0].stream(table.texts(), lambda text: text.text)
        for (_, before), after in scorers[1].stream(old, lambda pair: pair[0].text, progress):
            if isinstance(before, Score) and isinstance(after, Score):
                moves[before.band, after.band] += 1
    if not moves:
        raise BadInput(f"no row of {table.name} could be scored")
    changed = {f"{before} to {after}": count for (before, after), count in moves.most_common() if before != after}
    rate = Rate.of(sum(changed.values()), moves.total())
    return BandChanges(changed=rate, moves=changed, unscored=table.size - moves.total())
