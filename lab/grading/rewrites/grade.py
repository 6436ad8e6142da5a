"""Grading a rewriter on a split's AI texts. A test split is graded once.

report = grade_rewriter(home, "essays/dev", "round-two", detector="roberta-openai")
print(report.changed_and_kept, report.meaning_kept_changed)
"""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from guards.reuse import reuse
from guards.settings import GuardSpec
from lab.files.output import write_rows
from lab.grading.figures import slices
from lab.grading.rewrites.certificates import Recheck, recheck
from lab.grading.rewrites.fact_judges import FactFigures, fact_figures
from lab.grading.rewrites.figures import Figures, Judged, Scanned
from lab.grading.rewrites.foreign import Foreign, RewritesFile
from lab.grading.rewrites.independence import check_second_opinion, check_unseen, prose
from lab.grading.rewrites.panel import Panel
from lab.grading.rewrites.results import GRADE, RewriterGrade, RewriterReport, open_rewriter_grade
from lab.grading.rewrites.systems import Answer, Guarded
from lab.grading.splits import FrozenSplit
from lab.grading.systems import Stored
from lab.models.catalogue import find_model
from lab.reports.rewrites import write_report
from labcore.engine.errors import BadInput, Unavailable
from labcore.store.home import Home
from labcore.store.progress import Tracker, untracked
from labcore.store.runs import Run, Runs
from labcore.store.starters import GUARDS
from testsets.examples import fingerprint
from testsets.frozen import Row, some_ids
from testsets.sampling import Split

_PAIRS = {"id": str, "source_text": str, "rewrite": str, "label": str, "group": str}


@dataclass(frozen=True)
class RewriterOptions:
    guards: Sequence[str] = GUARDS
    chooser: str = "starter"  # for a rewriter that chooses by the lowest score
    seed: int = 0
    judges: Sequence[str] = ()  # in place of the usual one of their task
    fact_judges: Sequence[str] = ()
    recheck: int = 200  # candidates to judge for each guard
    slices: Sequence[str] = ()
    reason: str | None = None
    cache: bool = True


def grade_rewriter(
    home: Home,
    reference: str,
    rewriter: str | RewritesFile,
    detector: str = "starter",
    options: RewriterOptions | None = None,
    *,
    command: str | None = None,
    track: Tracker = untracked,
) -> RewriterReport:
    """`detector` is the second opinion, so it must have had no part in training or in choosing."""
    options = options or RewriterOptions()
    split = FrozenSplit.open(home, reference, "rewriter")
    rows, notes = _texts_to_rewrite(split)
    sliced = slices(rows, options.slices)
    system: Guarded | Foreign
    if isinstance(rewriter, str):
        system = Guarded(home, rewriter, options.guards, options.chooser, options.seed, options.cache)
    else:
        system = Foreign(home, rewriter, rows)
    second = Stored(home, detector, find_model(home, detector).require("detector"), options.cache, track)
    notes += [*check_second_opinion(second, system.maker, rows), *check_unseen(system.maker, rows, split)]
    notes += split.check_overlaps()
    panel = Panel(home, options.judges, options.fact_judges, options.cache, track)

    def grading(before_visible: Callable[[Run], None]) -> str:
        answers = system.answers(rows, track)
        texts = _judged(rows, answers, panel, second)
        judged = [each for own in texts for each in own]
        figures, facts = Figures.of(judged), _fact_figures(panel, judged, split.name)
        certificates = _rechecked(home, list(system.guards), answers, panel, options)
        result = RewriterGrade(
            **dict(figures),
            rewriter=system.maker.name,
            digest=system.digest,
            guards=system.guards,
            seed=system.seed,
            detector=detector,
            judges=panel.names,
            set=split.frozen.name,
            split=split.name,
            content=split.content,
            notes=[*_notes_on(figures, judged), *notes, *panel.notes, *system.notes],
            slices={
                column: {value: Figures.of([x for i in places for x in texts[i]]) for value, places in values.items()}
                for column, values in sliced.items()
            },
            fact_judges=facts,
            certificates=certificates,
        )
        digests = {"rewriter": system.digest, "weights": system.weights, "detector": second.digest}
        digests |= {f"judge of {task}": judge.bundle.digest for task, judge in panel.judges.items()}
        digests["set"] = split.frozen.digest
        title = f"{system.maker.name} on {split}"
        return Runs(home).record(GRADE, title, command, digests, result, judged, before_visible).id

    run, stored = split.grade(system.maker.name, system.system, system.weights, options.reason, grading)
    return show_rewriter_grade(home, run, stored, split)


def show_rewriter_grade(
    home: Home, reference: str, stored: bool = False, split: FrozenSplit | None = None
) -> RewriterReport:
    """A stored grade, with its report and pairs written afresh. `split` is the one asked for, or else its own."""
    run, result, judged = open_rewriter_grade(home, reference)
    split = split or FrozenSplit.open(home, f"{result.set}/{result.split}", "rewriter")
    report, judged = RewriterReport.on(split, run, judged, stored)
    clean = {(row.source_text, row.rewrite): row for row in judged if row.changed and row.is_faultless}.values()
    pairs = report.report.with_suffix(".pairs.jsonl")
    if clean:
        report = report.model_copy(update={"pairs": pairs, "xray": _room_to_move(run, pairs)})
    write_report(report, run, judged)
    if clean:  # after the report, which makes their folder
        marked = (dict(row, id=f"{row.id}#{row.paragraph}", label="ai", group=row.cluster) for row in clean)
        write_rows(pairs, _PAIRS, marked)
    return report


def _room_to_move(run: Run, pairs: Path) -> str:
    command = ["lab", "xray", pairs, "--text-column", "source_text", "--rewrites", pairs, "--steps", "room"]
    return shlex.join(map(str, [*command, "--detector", run.digests["detector"][:12], "--out", f"room-{run.id}"]))


def _texts_to_rewrite(split: FrozenSplit) -> tuple[list[Row], list[str]]:
    ai = [row for row in split.rows if row.label == "ai"]
    bare = [row.id for row in ai if not prose(row.text)]
    if len(bare) == len(ai):
        raise BadInput(f"{split} has no AI text with a paragraph of prose, so there is nothing to rewrite")
    note = f"{len(bare):,} AI texts hold no paragraph of prose, and are left out ({some_ids(bare)})."
    return [row for row in ai if row.id not in bare], [note] * bool(bare)


def _judged(rows: Sequence[Row], answers: Sequence[Answer], panel: Panel, second: Stored) -> list[list[Judged]]:
    """Each text's paragraphs."""
    opinions = panel.opinions([(each.source, each.rewrite) for answer in answers for each in answer.paragraphs])
    rewritten = [replace(row, text=answer.text) for row, answer in zip(rows, answers, strict=True)]
    scores = second.scores(rows), second.scores(rewritten, "Scoring the rewrites")
    return [
        [
            Judged(
                id=row.id,
                fingerprint=fingerprint(row.text),
                paragraph=number,
                cluster=row.cluster,
                source_text=each.source,
                rewrite=each.rewrite,
                whole=each.whole,
                changed=each.why_unchanged is None,
                why_unchanged=each.why_unchanged,
                reuse=reuse(each.source, each.rewrite),
                text=Scanned(band_before=before.band, band_after=after.band, change=after.log_odds - before.log_odds),
                **vars(opinions[each.source, each.rewrite]),
            )
            for number, each in enumerate(answer.paragraphs, 1)
        ]
        for row, answer, before, after in zip(rows, answers, *scores, strict=True)
    ]


def _fact_figures(panel: Panel, judged: Sequence[Judged], split: Split) -> FactFigures | None:
    if not panel.fact_judges:
        return None
    figures = fact_figures(panel.fact_judges.names, panel.said, judged)
    for name, own in figures.judges.items():
        if split == "test" and own.unreadable.value == 1:
            raise Unavailable(
                f"none of the {own.unreadable.total:,} answers of {name} can be read: {own.first_unreadable!r}"
                "\nThe look at the test split was not used. Try the judge on the dev split first."
            )
    return figures


def _rechecked(
    home: Home, guards: Sequence[str], answers: Sequence[Answer], panel: Panel, options: RewriterOptions
) -> list[Recheck]:
    candidates, found = [each for answer in answers for each in answer.candidates], []
    for guard in guards if options.recheck else ():
        task = find_model(home, guard).spec_of("guard", GuardSpec).signature.task
        if judge := panel.judges.get(task):
            found.append(recheck(home, guard, judge, candidates, options.recheck, options.seed, options.cache))
            judge.unload()
        else:
            panel.notes.append(f"Without that judge, the certificate of {guard} is not checked again.")
    return found


def _notes_on(figures: Figures, judged: Sequence[Judged]) -> list[str]:
    notes = []
    if not figures.changed.hits:
        notes.append("No paragraph was changed. A copy keeps its meaning and its facts, so those figures show nothing.")
    if whole := list(dict.fromkeys(row.id for row in judged if row.whole)):
        notes.append(
            f"In {len(whole):,} texts ({some_ids(whole)}), paragraphs were merged, split, added or dropped, or more "
            "than prose was reworded. Each of those was judged whole, and its paragraphs share the verdict."
        )
    return notes
