"""Grading a detector on a split. A test split is graded once.

report = grade(home, "essays/test", "candidate")
print(report.auroc)
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from lab.files.rows import column_key
from lab.grading.attacks import ATTACKS, attacked
from lab.grading.edits import EditFigures
from lab.grading.figures import USUAL_RATES, Figures, Graded, as_scored, flagged, slices
from lab.grading.foreign import Foreign, ScoresFile
from lab.grading.results import Grade, GradeReport, UnderAttack, open_grade
from lab.grading.splits import FrozenSplit
from lab.grading.systems import Stored
from lab.models.catalogue import find_model
from lab.reports.grade import write_report
from labcore.engine.errors import BadInput
from labcore.stats import ranking
from labcore.store.home import Home
from labcore.store.progress import Tracker, untracked
from labcore.store.runs import Run, Runs
from testsets.examples import fingerprint
from testsets.frozen import Row, some_ids

_FEW_GROUPS = 20


@dataclass(frozen=True)
class GradeOptions:
    slices: Sequence[str] = ()
    rates: Sequence[float] = ()  # false-alarm rates besides the usual two
    attacks: bool | Sequence[str] = False  # all of them, or those named
    reason: str | None = None
    cache: bool = True


def grade(
    home: Home,
    reference: str,
    detector: str | ScoresFile = "starter",
    options: GradeOptions | None = None,
    *,
    command: str | None = None,
    track: Tracker = untracked,
) -> GradeReport:
    options = options or GradeOptions()
    split = FrozenSplit.open(home, reference, "detector")
    _check(options, detector, split.rows)
    system: Stored | Foreign
    if isinstance(detector, str):
        system = Stored(home, detector, find_model(home, detector), options.cache, track)
    else:
        system = Foreign(detector, split)
    notes = [*system.notes, *_check_unseen(system, split), *split.check_overlaps()]

    def grading(before_visible: Callable[[Run], None]) -> str:
        result, graded = _measure(system, split, options, notes)
        digests = {"detector": system.digest, "weights": system.weights, "set": split.frozen.digest}
        title = f"{system.name} on {split}"
        return Runs(home).record("grade", title, command, digests, result, graded, before_visible).id

    run, stored = split.grade(system.name, system.digest, system.weights, options.reason, grading)
    return show_grade(home, run, stored, split)


def show_grade(home: Home, reference: str, stored: bool = False, split: FrozenSplit | None = None) -> GradeReport:
    """A stored grade, with its HTML report written afresh. `split` is the one that was asked for, or else its own."""
    run, result, graded = open_grade(home, reference)
    split = split or FrozenSplit.open(home, f"{result.set}/{result.split}", "detector")
    report, graded = GradeReport.on(split, run, graded, stored)
    write_report(report, run, graded, split.rows)
    return report


def _check(options: GradeOptions, detector: str | ScoresFile, rows: Sequence[Row]) -> None:
    if options.attacks and not isinstance(detector, str):
        raise BadInput("--attacks needs a detector that the lab can run, not --scores")
    if not all(0 < rate <= 0.5 for rate in options.rates):
        raise BadInput("--fpr is a rate above 0 and up to 0.5, such as 0.001")
    slices(rows, options.slices)
    _attacks(options)


def _attacks(options: GradeOptions) -> list[str]:
    if isinstance(options.attacks, bool):
        return list(ATTACKS) if options.attacks else []
    known = {column_key(name): name for name in ATTACKS}
    if unknown := [name for name in options.attacks if column_key(name) not in known]:
        raise BadInput(f'there is no attack "{unknown[0]}". There are: {", ".join(ATTACKS)}')
    return [known[column_key(name)] for name in options.attacks]


def _edit_figures(rows: Sequence[Row], graded: Sequence[Graded], notes: list[str]) -> EditFigures | None:
    try:
        return EditFigures.of(as_scored(graded), [row.example().magnitude for row in rows])
    except BadInput as error:  # the column may be about something else
        notes.append(f"There are no figures for edits, since {error}.")
        return None


def _check_unseen(system: Stored | Foreign, split: FrozenSplit) -> list[str]:
    tuned = system.tuning.seen
    if not (seen := [row.id for row in split.rows if fingerprint(row.text) in tuned]):
        return []
    finding = f"{system.name} was tuned on {len(seen):,} rows of {split} ({some_ids(seen)})"
    return [split.flattered(finding, exclude=f"its files, or {system.name} itself")]


def _measure(
    system: Stored | Foreign, split: FrozenSplit, options: GradeOptions, notes: Sequence[str]
) -> tuple[Grade, list[Graded]]:
    rows = split.rows
    graded = list(map(Graded.of, rows, system.answers(rows), strict=True))
    rates = sorted({*USUAL_RATES, *options.rates})
    figures = Figures.of(graded, rates)
    notes = [*notes, *_notes_on(figures, graded)]
    attacks = {name: _attack(name, system, rows, graded) for name in _attacks(options) if isinstance(system, Stored)}
    result = Grade(
        **dict(figures),
        detector=system.name,
        digest=system.digest,
        set=split.frozen.name,
        split=split.name,
        content=split.content,
        slices={
            column: {value: Figures.of([graded[i] for i in places], rates) for value, places in values.items()}
            for column, values in slices(rows, options.slices).items()
        },
        attacks=attacks,
        aupr=ranking.aupr(as_scored(graded)),
        edits=_edit_figures(rows, graded, notes),
        notes=notes,
    )
    return result, graded


def _notes_on(figures: Figures, graded: Sequence[Graded]) -> list[str]:
    notes = []
    if figures.auroc is None:
        notes.append(f"Every text is labelled {graded[0].label}, so there is no AUROC, catch or calibration error.")
    elif figures.auroc.high < 0.5:
        notes.append("The AUROC is below chance. The AI label may be read the wrong way round.")
    if cautioned := sum(bool(row.cautions) for row in graded):
        kinds = ", ".join(sorted({caution for row in graded for caution in row.cautions}))
        notes.append(f"{cautioned:,} of the texts carry a caution ({kinds}), and count like the rest.")
    if (groups := len({row.cluster for row in graded})) < min(_FEW_GROUPS, len(graded)):
        notes.append(f"The texts fall into only {groups} independent groups, so the intervals are wide and rough.")
    return notes


def _attack(name: str, system: Stored, rows: Sequence[Row], clean: Sequence[Graded]) -> UnderAttack:
    edited = [replace(row, text=attacked(name, row.text)) for row in rows]
    # Where normalisation undoes an attack, the model would be asked what it has answered already.
    new = [place for place, (a, b) in enumerate(zip(rows, edited, strict=True)) if not system.reads_alike(a, b)]
    answers = dict(zip(new, system.answers([edited[place] for place in new], f"Attack: {name}"), strict=True))
    graded = [Graded.of(rows[place], answers[place]) if place in answers else each for place, each in enumerate(clean)]
    before, after = as_scored(clean), as_scored(graded)
    both = before.fewest_groups > 0
    return UnderAttack(
        changed=sum(a.text != b.text for a, b in zip(rows, edited, strict=True)),
        auroc=ranking.auroc(after) if both else None,
        auroc_change=ranking.paired_difference(before, before.area, after.area) if both else None,
        false_alarms=flagged(graded, "human"),
        ai_flagged=flagged(graded, "ai"),
    )
