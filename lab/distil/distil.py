"""From real rewrite pairs to the cheapest guard that catches what a judge would.

distilled = distil(home, "meaning", "pairs.csv", "meaning-v2")
print(distilled.certified, distilled.false_reject)
"""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from guards.loading import load_guard
from guards.settings import RULES, Certificate, GuardSettings, GuardSpec, Task
from lab.distil.certify import Certified, certify
from lab.distil.labelled import Labelled, Splits, digest_of, label
from lab.distil.options import DistilOptions
from lab.distil.results import Distilled
from lab.distil.students import Candidate, candidates, choose
from lab.distil.trials import milliseconds, observe, rate
from lab.files.options import PairOptions, ReadOptions
from lab.files.pairs import open_pairs
from lab.judges.finding import find_judge
from lab.judges.judge import Judge
from lab.models import making
from lab.models.catalogue import check_before_training, find_model
from lab.reports.distil import write_report
from labcore.engine.bundle import Bundle
from labcore.engine.errors import BadInput
from labcore.stats.certificates import failures_needed
from labcore.store.home import Home
from labcore.store.progress import Tracker, untracked
from labcore.store.runs import Runs

_MILLISECONDS_A_WORD = 100 / 120
_NEARLY_ALL = 0.8


def distil(
    home: Home,
    task: Task,
    file: str | Path,
    name: str,
    options: DistilOptions | None = None,
    *,
    read: ReadOptions | None = None,
    columns: PairOptions | None = None,
    replace: bool = False,
    command: str | None = None,
    track: Tracker = untracked,
) -> Distilled:
    """The guard is stored whether or not it is certified. Run again after an interruption, it goes on where it was."""
    options = options or DistilOptions()
    _check(options)
    check_before_training(home, name, replace or _is_uncertified(home.models.find(name)))
    left_out: list[str] = []
    with open_pairs(file, read, columns) as pairs:
        judge_name, judge = _judge(home, task, options, track)
        students = {each: _student(home, task, each) for each in options.students or [f"{task}-student"]}
        labelled = label(pairs, judge or str(options.labels), left_out)
    teacher = judge if options.fine_tune else None
    splits = Splits.of(labelled, options.seed, with_fit=teacher is not None)
    if not splits.certify:
        raise BadInput("it takes pairs of two or more unrelated sources: one to choose on, and one to certify on")
    if judge:
        judge.unload()

    budget = options.budget or _MILLISECONDS_A_WORD * fmean(len(each.pair.source.split()) for each in labelled)
    tried = list(candidates(home, students, teacher, splits, options, track))
    chosen = choose(tried, budget, options.catch)

    guard = load_guard(chosen.bundle)
    seen = observe(guard, splits.certify, home.cache if options.cache else None, track)
    certified = certify(splits.certify, seen, chosen.weights, options.catch, chosen.threshold, options.seed)
    bundle = _store(home, chosen, certified, options.catch, judge, labelled)

    rejected, by_rule = ([getattr(each, key) for each in certified.outcomes] for key in ("rejected", "by_rule"))
    result = Distilled(
        name=name,
        digest=bundle.digest,
        task=task,
        judge=judge_name,
        model_labelled=judge is not None,
        certified=certified.holds,
        wanted=options.catch,
        catch=certified.catch,
        false_reject=rate(rejected, splits.certify, failed=False),
        caught_by_facts=rate(by_rule, splits.certify, failed=True) if task == "meaning" else None,
        rejected_by_facts=rate(by_rule, splits.certify, failed=False) if task == "meaning" else None,
        more_pairs_needed=certified.more_pairs(len(labelled)),
        milliseconds=milliseconds(guard, splits.certify),
        budget=budget,
        threshold=certified.threshold,
        chosen=chosen.student,
        students=[each.student for each in tried],
        pairs={split: len(own) for split, own in vars(splits).items()},
        notes=_notes(certified, chosen, budget, options.catch, len(labelled), left_out),
        report=home.path / "reports" / f"guard-{bundle.digest[:12]}.html",
    )
    write_report(result, tried, list(zip(splits.certify, certified.outcomes, strict=True)))
    digests = {"guard": bundle.digest, "pairs": digest_of(labelled)} | ({"judge": judge.bundle.digest} if judge else {})
    Runs(home).record("distillation", f"{name} from {judge_name}", command, digests, result, certified.outcomes)
    home.models.names.point(name, bundle.digest, replace or _is_uncertified(home.models.find(name)))
    return result


def _check(options: DistilOptions) -> None:
    if not 0.5 <= options.catch <= 0.999:
        raise BadInput("--catch is a share from 0.5 to 0.999: 0.9 is 90%")
    if options.budget is not None and not 0 < options.budget < float("inf"):
        raise BadInput("--budget is in milliseconds, and must be above 0")
    if options.judge and options.labels:
        raise BadInput("--labels stands in for the judge, so give either that or --judge")


def _judge(home: Home, task: Task, options: DistilOptions, track: Tracker) -> tuple[str, Judge | None]:
    if options.labels:
        return f"the column {options.labels}", None
    name, bundle = find_judge(home, task, options.judge)
    return name, Judge(home, bundle, cache=options.cache, track=track)


def _student(home: Home, task: Task, name: str) -> Bundle:
    bundle = find_model(home, name)
    if (own := bundle.spec_of("guard", GuardSpec).signature.task) != task:
        raise BadInput(f'"{name}" is a guard of {own}, not of {task}')
    return bundle


def _is_uncertified(bundle: Bundle | None) -> bool:
    """Such a guard asked to be distilled again on more pairs, so its name is free for that."""
    if not bundle or bundle.manifest.kind != "guard":
        return False
    certificate = bundle.spec_of("guard", GuardSpec).settings.certificate
    return certificate is not None and not certificate.certified


def _store(
    home: Home, chosen: Candidate, certified: Certified, catch: float, judge: Judge | None, labelled: Sequence[Labelled]
) -> Bundle:
    caught = certified.catch
    certificate = Certificate(
        rules=RULES,
        certified=certified.holds,
        catch=catch,
        lower_bound=round(caught.low, 6) if caught else 0.0,
        failures=caught.total if caught else 0,
        missed=caught.total - caught.hits if caught else 0,
        judge=judge.bundle.digest if judge else "the user's labels",
        pairs=digest_of(labelled),
    )
    settings = GuardSettings(weights=chosen.weights, threshold=certified.threshold, certificate=certificate)
    return making.with_guard_settings(home, chosen.bundle, settings)


def _notes(
    certified: Certified, chosen: Candidate, budget: float, catch: float, pairs: int, left_out: Sequence[str]
) -> list[str]:
    caught, more, notes = certified.catch, certified.more_pairs(pairs), []
    if not caught:
        notes.append(f"No pair of the certifying split failed. It takes {failures_needed(catch)} sources that do.")
    elif not certified.holds and more:
        notes.append(
            f"{caught.total} sources with a failure are too few to certify {catch:.0%}. "
            f"It takes about {more:,} more pairs like these, from new sources."
        )
    elif not certified.holds:
        notes.append("Too many failures pass at any threshold, so more pairs would not help. See the misses.")
    elif caught.total - caught.hits < 3 and certified.threshold < chosen.threshold:
        notes.append(
            f"With {caught.total} failures, the certificate allows for only {caught.total - caught.hits} misses, so "
            "the threshold is stricter than it need be. More pairs would lower the false rejects."
        )
    good = [outcome.rejected for outcome in certified.outcomes if not outcome.failed]
    if good and fmean(good) >= _NEARLY_ALL:
        notes.append(
            "It rejects nearly every good rewrite, so it is of little use. Try more pairs, or a lower --catch."
        )
    if chosen.student.milliseconds > budget:
        notes.append(f"No student is within the budget of {budget:.0f} ms a pair, so the quickest was taken.")
    if left_out:
        notes.append(f"{len(left_out):,} rows were left out. The first is {left_out[0]}")
    return notes
