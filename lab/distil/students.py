"""The candidates: each student as it is and fine-tuned, in fp32 and in 8 bits, with and without a head."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from guards.loading import load_guard
from guards.settings import Weights
from lab.distil.heads import fit_head
from lab.distil.labelled import Splits
from lab.distil.options import DistilOptions
from lab.distil.results import Student
from lab.distil.trials import GRID, Curve, milliseconds, observe, rate
from lab.judges.judge import Judge
from lab.models import making
from labcore.engine.bundle import Bundle
from labcore.store.home import Home
from labcore.store.progress import Tracker

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Candidate:
    student: Student
    bundle: Bundle
    weights: Weights
    curve: Curve
    threshold: float  # that reaches the catch rate on the split that chooses


def candidates(
    home: Home, students: dict[str, Bundle], judge: Judge | None, splits: Splits, options: DistilOptions, track: Tracker
) -> Iterator[Candidate]:
    """`judge` is the one to fine-tune on, if any."""
    for name, bundle in _models(home, students, judge, splits, options, track):
        log.info("Trying %s", name)
        guard, pairs = load_guard(bundle), splits.choose
        seen = observe(guard, pairs, home.cache if options.cache else None, track)
        cost, plain = milliseconds(guard, pairs), guard.settings.weights
        heads = {name: (plain, np.array([each.risk(plain) for each in seen]))}
        if fitted := fit_head(list(zip(pairs, seen, strict=True)), plain):
            heads[f"{name}, with a head"] = fitted
        for full_name, (weights, risks) in heads.items():
            curve = Curve.of(risks, pairs)
            threshold = float(GRID[curve.reaching(options.catch)])
            student = Student(
                name=full_name,
                digest=bundle.digest,
                catch=rate(risks >= threshold, pairs, failed=True),
                false_reject=rate(risks >= threshold, pairs, failed=False),
                milliseconds=cost,
            )
            yield Candidate(student, bundle, weights, curve, threshold)


def choose(found: Sequence[Candidate], budget: float, catch: float) -> Candidate:
    """The fewest false rejects within the budget, and then the quickest. If none is within it, among the quickest."""
    limit = max(budget, min(each.student.milliseconds for each in found))

    def rank(each: Candidate) -> tuple[float, float, float]:
        # To certify 90%, a threshold must catch about 95% of a sample, and students differ most in that tail.
        caught, rejected = each.student.catch, float(each.curve.rejected[each.curve.reaching((1 + catch) / 2)])
        return -min(catch, caught.value if caught else 0), rejected, each.student.milliseconds

    return min((each for each in found if each.student.milliseconds <= limit), key=rank)


def _models(
    home: Home, students: dict[str, Bundle], judge: Judge | None, splits: Splits, options: DistilOptions, track: Tracker
) -> Iterator[tuple[str, Bundle]]:
    for name, student in students.items():
        versions = {name: student}
        if judge:
            from lab.distil.tuning import tuned  # torch takes seconds to import

            log.info("Fine-tuning %s", name)
            if taught := tuned(home, student, judge, splits.fit, options.seed, track):
                versions[f"{name}, fine-tuned"] = taught
        for version, bundle in versions.items():
            yield version, bundle
            if options.quantise and (small := making.quantised(home, bundle)) is not bundle:
                yield f"{version}, 8-bit", small
