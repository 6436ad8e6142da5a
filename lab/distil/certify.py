"""Setting the chosen student's threshold, on pairs that had no part in choosing it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from guards.settings import Weights
from lab.distil.labelled import Labelled, one_failure_each
from lab.distil.results import Outcome
from lab.distil.trials import GRID, Observation
from labcore.stats.certificates import exact_rate, failures_needed, learn_then_test
from labcore.stats.rates import Rate


@dataclass(frozen=True)
class Certified:
    holds: bool
    threshold: float
    catch: Rate | None
    outcomes: list[Outcome]
    growth_needed: float | None  # how many times as many pairs it would take; None if that cannot be told

    def more_pairs(self, pairs: int) -> int | None:
        if self.holds:
            return 0
        return max(1, math.ceil(pairs * (self.growth_needed - 1))) if self.growth_needed else None


def certify(
    pairs: Sequence[Labelled], seen: Sequence[Observation], weights: Weights, catch: float, fallback: float, seed: int
) -> Certified:
    """If no threshold is certified, `fallback` is used. It was fixed beforehand, so its bound is still honest."""
    risks, counted = np.array([each.risk(weights) for each in seen]), one_failure_each(pairs, seed)
    found = learn_then_test(risks[counted], GRID, catch)
    threshold = fallback if found is None else found
    rejected, counts = risks >= threshold, set(counted)
    needed = failures_needed(catch, float(np.mean(risks[counted] < GRID[0]))) if counted else None
    return Certified(
        holds=found is not None,
        threshold=threshold,
        catch=exact_rate(int(rejected[counted].sum()), len(counted)) if counted else None,
        outcomes=[
            Outcome(
                id=each.pair.id, failed=each.failed, counted=i in counts, rejected=rejected[i], by_rule=seen[i].by_rule
            )
            for i, each in enumerate(pairs)
        ],
        growth_needed=needed and needed / len(counted),
    )
