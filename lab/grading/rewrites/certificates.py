"""A guard's certificate, checked again on one rewriter's candidates, which may be unlike the pairs behind it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from random import Random
from typing import Literal

from guards.settings import GuardSpec
from lab.distil.checking import Checker
from lab.judges.judge import Judge, TextPair
from lab.models.catalogue import find_model
from labcore.engine.values import Value
from labcore.stats.certificates import exact_rate, failures_needed
from labcore.stats.groups import grouped
from labcore.stats.rates import Rate
from labcore.store.home import Home

Verdict = Literal["holds", "does not hold", "too few failures to tell", "it has no certificate"]


@dataclass(frozen=True, order=True)
class Drafted:
    cluster: str
    source: str
    rewrite: str

    @property
    def texts(self) -> TextPair:
        return self.source, self.rewrite


class Recheck(Value):
    guard: str
    digest: str
    promised: float | None
    verdict: Verdict
    candidates: int
    judged: int
    unread: int  # by the judge or the guard, and so left out
    catch: Rate | None  # of one failure from each source; its bounds are exact, and each one-sided
    false_reject: Rate | None  # of each source's first draw
    failures_needed: int | None  # to tell, if as many are missed as here
    same_judge: bool  # as the certificate's


@dataclass(frozen=True)
class Sample:
    failures: list[Drafted]
    sound: list[Drafted]
    judged: int
    unread: int


def recheck(
    home: Home, guard: str, judge: Judge, candidates: Sequence[Drafted], size: int, seed: int, cache: bool
) -> Recheck:
    """The guard is asked afresh, since a rewriter stops at the first objection and adds a margin of its own."""
    bundle = find_model(home, guard)
    spec = bundle.spec_of("guard", GuardSpec)
    promise = spec.settings.certificate if spec.certified_catch else None
    sample, checker = draw(candidates, judge.fails, size, seed), Checker(home, [guard], cache=cache)
    said = [checker.rejects([each.texts for each in own]) for own in (sample.failures, sample.sound)]
    caught, lost = ([rejected for rejected in own if rejected is not None] for own in said)
    catch = exact_rate(sum(caught), len(caught)) if caught else None
    found = conclude(catch, promise.catch if promise else None)
    unsure = promise and found == "too few failures to tell"
    return Recheck(
        guard=guard,
        digest=bundle.digest,
        promised=promise.catch if promise else None,
        verdict=found,
        candidates=len(set(candidates)),
        judged=sample.judged,
        unread=sample.unread + sum(own.count(None) for own in said),
        catch=catch,
        false_reject=Rate.of(sum(lost), len(lost)) if lost else None,
        failures_needed=failures_needed(promise.catch, 1 - catch.value if catch else 0) if promise and unsure else None,
        same_judge=promise is None or promise.judge == judge.bundle.digest,
    )


def draw(
    candidates: Iterable[Drafted], fails: Callable[[Sequence[TextPair]], list[bool | None]], size: int, seed: int
) -> Sample:
    """Judge up to `size`, a round at a time, leaving each source at its first failure: two would not be independent."""
    dice = Random(seed)
    queues = [
        dice.sample(own, len(own)) for own in grouped(sorted(set(candidates)), lambda each: each.cluster).values()
    ]
    dice.shuffle(queues)
    rounds: list[list[tuple[Drafted, bool | None]]] = []
    while queues := queues[: size - sum(map(len, rounds))]:
        drawn = [queue.pop() for queue in queues]
        rounds.append(list(zip(drawn, fails([each.texts for each in drawn]), strict=True)))
        queues = [queue for queue, (_, failed) in zip(queues, rounds[-1], strict=True) if queue and not failed]
    seen = [each for own in rounds for each in own]
    return Sample(
        failures=[each for each, failed in seen if failed],
        sound=[each for own in rounds[:1] for each, failed in own if failed is False],
        judged=len(seen),
        unread=sum(failed is None for _, failed in seen),
    )


def conclude(catch: Rate | None, promised: float | None) -> Verdict:
    if promised is None:
        return "it has no certificate"
    if catch and catch.low >= promised:
        return "holds"
    return "does not hold" if catch and catch.high < promised else "too few failures to tell"
