"""A student on labelled pairs, through the code that production runs."""

import json
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import TypeAdapter

from guards.guard import Finding, Guard, decide
from guards.passages import Passage
from guards.settings import Weights, guarded_scope
from lab.distil.labelled import Labelled
from labcore.engine.errors import BadInput
from labcore.engine.values import Value
from labcore.stats.rates import Rate
from labcore.stats.resampling import Floats
from labcore.store.bulk import Task, bulk_map
from labcore.store.cache import Cache
from labcore.store.progress import Tracker

# It ends where a student finds a failure as likely as not. Pairs whose failures are all blatant would certify any
# threshold, and leave a guard that lets the next subtle one through.
GRID = np.arange(-800, 1) / 50
_CHUNK_CHARACTERS = 60_000
_TIMED_PAIRS = 40


class Observation(Value):
    """All that a guard's answer for a pair depends on, besides its weights and threshold."""

    by_rule: bool  # a rule rejects it, or it cannot be checked
    findings: list[Finding]

    def risk(self, weights: Weights) -> float:
        if self.by_rule:
            return math.inf
        risk = decide(self.findings, weights, 0.0).risk
        return -math.inf if risk is None else risk


def observe(guard: Guard, labelled: Sequence[Labelled], cache: Cache | None, track: Tracker) -> list[Observation]:
    """The models run on what the rules reject too, which gives a head more to learn from."""

    def one(source: str, rewrite: str) -> Observation:
        try:
            return Observation(by_rule=False, findings=guard.measure(guard.read(source), Passage(rewrite)))
        except BadInput:
            return Observation(by_rule=True, findings=[])

    task = Task(
        lambda some: [one(*json.loads(each)) for each in some],
        f"{guarded_scope(guard.digest)} observations",
        TypeAdapter(Observation),
        _CHUNK_CHARACTERS,
    )
    with track("Trying a student", len(labelled)) as progress:
        return [
            found.model_copy(update={"by_rule": True}) if guard.screen(*map(guard.read, each.texts)) else found
            for each, found in bulk_map(task, labelled, lambda each: json.dumps(each.texts), cache, progress)
        ]


def milliseconds(guard: Guard, labelled: Sequence[Labelled]) -> float:
    """The mean for a pair, with nothing remembered of its source."""
    timed = labelled[:: math.ceil(len(labelled) / _TIMED_PAIRS)]
    guard.check("It is warm.", ["It is getting warm."])
    start = time.perf_counter()
    for each in timed:
        guard.read.cache_clear()
        guard.check(each.pair.source, [each.pair.rewrite])
    return 1000 * (time.perf_counter() - start) / len(timed)


@dataclass(frozen=True)
class Curve:
    """For each threshold of the grid, the shares of the failures and of the good rewrites that it rejects."""

    caught: Floats
    rejected: Floats

    @classmethod
    def of(cls, risks: Floats, labelled: Sequence[Labelled]) -> Self:
        failed = np.array([each.failed for each in labelled])
        sides = (np.sort(risks[side]) for side in (failed, ~failed))
        return cls(*(1 - np.searchsorted(side, GRID) / max(1, len(side)) for side in sides))

    def reaching(self, catch: float) -> int:
        """The place of the most lenient threshold that catches this share, or as much as any does."""
        return int(np.flatnonzero(self.caught >= min(catch, self.caught[0]) - 1e-9)[-1])


def rate(hits: Sequence[bool] | np.ndarray, labelled: Sequence[Labelled], failed: bool) -> Rate | None:
    """Among the failures, or among the good rewrites."""
    own = [index for index, each in enumerate(labelled) if each.failed == failed]
    return Rate.among([hits[index] for index in own], [labelled[index].cluster for index in own]) if own else None
