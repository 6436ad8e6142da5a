"""A whole X-ray, from a file to a report.

study = run_study(home, "paragraphs.csv", "xray")
print(study.verdict, study.report)
"""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, replace
from pathlib import Path

from lab.files.options import LabelOptions, PairOptions, ReadOptions
from lab.files.pairs import Pair, open_pairs
from lab.models.catalogue import find_model
from lab.reports.xray import write_report
from lab.study.corpus import Corpus, Entry, read_corpus
from lab.study.folder import Folder
from lab.study.instruments import Instruments
from lab.study.options import STEPS, Step, StudyOptions
from lab.study.results import Cohort, Study
from lab.study.shelf import shelve
from lab.study.steps import Steps
from labcore.engine.detector import Failure
from labcore.engine.errors import BadInput
from labcore.engine.scope import is_foreign
from labcore.engine.values import hash_json
from labcore.stats.groups import grouped
from labcore.store.atomic import locked, write_text
from labcore.store.home import Home
from labcore.store.progress import Tracker, untracked
from labcore.store.toml import read_value
from xray.grammar import Checker, NotInstalled, open_checker
from xray.paragraphs import Paragraph
from xray.plan import Change, Plan, Registration
from xray.verdict import Findings, apply_rules, conclude

log = logging.getLogger(__name__)


def run_study(
    home: Home,
    file: str | Path,
    out: str | Path,
    detector: str = "starter",
    options: StudyOptions | None = None,
    *,
    read: ReadOptions | None = None,
    labels: LabelOptions | None = None,
    pairs: PairOptions | None = None,
    track: Tracker = untracked,
) -> Study:
    """Write a report and its rows into the folder `out`. Run again after an interruption, it goes on where it was."""
    options, folder = options or StudyOptions(), Folder(Path(out).absolute())
    plan, asked = read_value(options.plan, Plan) if options.plan else Plan(), _asked(options)
    folder.check(file, options.rewrites)
    kept = {step: size for step, size in folder.earlier_samples().items() if step not in asked}
    options = replace(options, samples=replace(options.samples, **kept))
    corpus, rewrites = read_corpus(file, options, read, labels or LabelOptions()), _rewrites(options, read, pairs)
    bundle = find_model(home, detector).require("detector")
    notes, intent = list(corpus.notes), Registration.of(plan, corpus.columns, asdict(options.samples))

    def register(has_results: bool) -> Registration:
        plans = home.path / "plans"
        with locked(plans / ".lock"):
            return intent.enter(
                [plans / f"{hash_json([bundle.digest, corpus.digest])}.json", folder.registration], has_results
            )

    with folder.lock(home), _checker(home, options, plan, corpus, notes) as checker:
        registered = register(has_results=False)
        instruments = Instruments(home, bundle, cache=options.cache, track=track)
        if instruments.closed and (skipped := [step for step in asked if step in ("gradients", "inside")]):
            if not (asked := [step for step in asked if step not in skipped]):
                raise BadInput(instruments.closed)
            notes.append(f"Not run: {' and '.join(skipped)}. {instruments.closed}")
        steps = Steps(instruments, checker, plan, options, folder, _scored(corpus, instruments, notes), rewrites, notes)
        inputs, found = _take_over(folder, steps, asked), {}
        for number, step in enumerate(inputs, 1):
            log.info("Step %d of %d: %s", number, len(inputs), step)
            found[step] = getattr(steps, step)()
            registered = register(has_results=True)
        instruments.unload()
        study = _judged(Findings(**found), registered, registered.changes(intent), steps, detector, inputs)
        write_report(study, steps.drawn)
        write_text(folder.summary, study.model_dump_json(indent=1) + "\n")
        shelve(home, folder.path)
    return study


def _asked(options: StudyOptions) -> list[Step]:
    named = {name.strip().casefold() for name in options.steps} - {""}
    if unknown := named - set(STEPS):
        raise BadInput(f"there is no step {', '.join(sorted(unknown))}. The steps are {', '.join(STEPS)}.")
    if "room" in named and not options.rewrites:
        raise BadInput("the room step needs a file of rewrites. Name it with --rewrites.")
    return [step for step in STEPS if (bool(options.rewrites) if step == "room" else not named or step in named)]


def _rewrites(options: StudyOptions, read: ReadOptions | None, pairs: PairOptions | None) -> list[Pair]:
    if not options.rewrites:
        return []
    with open_pairs(options.rewrites, ReadOptions(encoding=read.encoding if read else None), pairs) as found:
        rewrites = list(found)
    if not any(pair.source.strip() and pair.rewrite.strip() for pair in rewrites):
        raise BadInput(f"no row of {options.rewrites} has both a source and a rewrite")
    return rewrites


@contextmanager
def _checker(
    home: Home, options: StudyOptions, plan: Plan, corpus: Corpus, notes: list[str]
) -> Iterator[Checker | None]:
    with ExitStack() as stack:
        checker, reason = None, "LanguageTool was switched off."
        foreign = sum(is_foreign(entry.text) for entry in corpus.entries) if plan.language.startswith("en") else 0
        if 2 * foreign > len(corpus.entries):
            reason = f"Most of the texts are not in the plan's language, {plan.language}."
        elif options.languagetool != "off":
            try:
                checker = stack.enter_context(open_checker(home, options.languagetool, plan.language))
            except NotInstalled as missing:
                reason = str(missing)
        if checker is None:
            notes.append(f"Errors are unconfirmed, so the verdict is undecided. {reason}")
        elif foreign:
            notes.append(
                f"{foreign:,} texts are not in {plan.language}, so what LanguageTool finds in them means little."
            )
        yield checker


def _scored(corpus: Corpus, instruments: Instruments, notes: list[str]) -> list[tuple[Entry, Paragraph | Failure]]:
    scores = instruments.score([entry.text for entry in corpus.entries])
    rows = [(entry, entry.scored(score)) for entry, score in zip(corpus.entries, scores, strict=True)]
    failures = [paragraph.error for _, paragraph in rows if isinstance(paragraph, Failure)]
    if len(failures) == len(rows):
        raise BadInput(f"no row of {corpus.name} could be scored\n  {failures[0]}")
    if failures:
        notes.append(f"{len(failures):,} of {len(rows):,} rows were left out. The first is {failures[0]}")
    return rows


def _take_over(folder: Folder, steps: Steps, asked: Sequence[Step]) -> dict[Step, str]:
    """The steps to run, with their inputs: those asked for, and those in the folder that are still current."""
    now, earlier = steps.inputs(), folder.earlier_inputs()
    chosen = {
        step: now[step] for step in STEPS if step in asked or (steps.options.cache and earlier.get(step) == now[step])
    }
    if dropped := [step for step in earlier if step not in chosen]:
        log.warning("The folder's earlier %s had other inputs, and will not be in this report.", ", ".join(dropped))
    if any(chosen.get(step) != earlier[step] for step in STEPS if step in earlier) or not earlier:
        folder.clear()
    return chosen


def _judged(
    findings: Findings,
    registered: Registration,
    changes: list[Change],
    steps: Steps,
    detector: str,
    inputs: dict[Step, str],
) -> Study:
    checked = steps.checker is not None
    tests = apply_rules(steps.plan, findings, checked, changes)
    hidden = any(change.hides_verdict for change in changes)
    return Study(
        **dict(findings),
        verdict=conclude(tests),
        tests=tests,
        exploratory=changes,
        verdict_as_registered=None if hidden else conclude(apply_rules(registered.plan, findings, checked)),
        plan=steps.plan,
        registered=registered,
        report=steps.folder.report,
        steps=list(inputs),
        samples=steps.options.samples,
        inputs=inputs,
        detector=detector,
        digest=steps.instruments.scorer.bundle.digest,
        language_model=steps.language_model.digest if findings.perplexity or findings.room else None,
        languagetool=steps.checker.version if steps.checker else None,
        paragraphs=len(steps.paragraphs),
        left_out=len(steps.rows) - len(steps.paragraphs),
        cohorts=[Cohort.of(name, own) for name, own in grouped(steps.paragraphs, lambda p: p.cohort).items()],
        notes=steps.notes,
    )
