"""The acceptance gate: which pairs may be learnt from, and why the others may not."""

import json
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pydantic import TypeAdapter

from guards.facts import Facts, differences
from guards.guard import FAILED
from guards.reuse import reuse
from lab.training.rewriter.options import GateOptions
from lab.training.rewriter.pairs import Pair, is_one_to_one
from lab.training.rewriter.results import CAUSES, Cause, Yield
from lab.training.rewriter.rewards import Reward
from lab.training.rewriter.voice import stiffness
from labcore.engine.errors import Unavailable
from labcore.engine.normalisation import TOKENISED_SPACE
from labcore.engine.values import hash_json
from labcore.engine.words import CHANGED_FROM, changed_share
from labcore.stats.rates import Rate
from labcore.store.bulk import Task, bulk_map
from labcore.store.cache import Cache
from labcore.store.progress import Tracker
from serving.rewriting.faults import LONGEST_PARAGRAPH, format_fault

_DRAFTS_OF_A_TARGET = 3  # with more, a model learns the target by heart
_CHUNK_CHARACTERS = 20_000
_NAME = re.compile(r"(?<=[\w,;]\s)[A-Z]\w*|\bI\b")  # a capital that the start of a sentence does not explain
_MISREAD = re.compile(
    "[\\u00c2\\u00c3][\\u00a0-\\u00bf]|\\u00e2\\u20ac|\\ufffd"
)  # UTF-8 that was read as something else


@dataclass(frozen=True)
class Gate:
    reward: Reward  # for its guards, and its detector if it has one
    fits: Callable[[str, str], bool]  # whether the rewriter could write this target for this draft
    options: GateOptions

    def judge(self, pairs: Sequence[Pair], cache: Cache, track: Tracker) -> list[Cause | None]:
        """For each pair the first check that it fails, the cheapest coming first."""
        causes = list(map(self._by_rule, pairs))
        waiting, drafts = list[int](), dict[str, set[str]]()
        for place in sorted(range(len(pairs)), key=lambda place: hash_json(pairs[place].draft)):
            if not causes[place]:
                pair, others = pairs[place], drafts.setdefault(pairs[place].target, set())
                if pair.draft in others or len(others) == _DRAFTS_OF_A_TARGET:
                    causes[place] = "repeat"
                else:
                    others.add(pair.draft)
                    waiting.append(place)
        task: Task[Cause | None] = Task(
            lambda some: [self._by_model(*json.loads(each)) for each in some],
            hash_json(["gate", self.reward.identity, self.options.margin]),
            TypeAdapter(Cause | None),
            _CHUNK_CHARACTERS,
        )
        with track("Gating", len(waiting)) as progress:
            judged = bulk_map(task, waiting, lambda n: json.dumps([pairs[n].draft, pairs[n].target]), cache, progress)
            for place, cause in judged:
                causes[place] = cause
        return causes

    def _by_rule(self, pair: Pair) -> Cause | None:
        draft, target = pair.draft, pair.target
        if not draft or not target:
            return "no counterpart" if draft else "no draft"
        if len(draft) > LONGEST_PARAGRAPH or not self.fits(draft, target):
            return "does not fit"
        if reuse(draft, target) > self.options.most_reuse or changed_share(draft, target) < CHANGED_FROM:
            return "reuse"
        if is_one_to_one(draft, target):
            return "one to one"
        if format_fault(draft, target) or _is_damaged(draft, target):
            return "format"
        if not self.reward.detector and stiffness(draft) <= stiffness(target):
            return "not like AI"
        old, new = Facts.of(draft), Facts.of(target)  # a guard lets a rewrite add a hedge, but none should be taught to
        return "facts" if differences(old, new) or differences(new, old) else None

    def _by_model(self, draft: str, target: str) -> Cause | None:
        if self.reward.detector and self.reward.drops(draft, [target]).get(target, 0) <= 0:
            return "not like AI"
        for guard in self.reward.guards:
            [result] = guard.check(draft, [target])
            kinds = {reason.kind: reason for reason in result.reasons}
            if "timeout" in kinds:
                raise Unavailable(f"a guard could not check a pair: {kinds['timeout'].message}")
            if kinds.keys() & FAILED:
                return "does not fit"
            if kinds or (result.risk is not None and result.risk >= guard.settings.threshold - self.options.margin):
                return guard.classifier.reader.task
        return None


def gate_yield(pairs: Sequence[Pair], causes: Sequence[Cause | None]) -> Yield:
    clusters, counts = [pair.cluster for pair in pairs], Counter(causes)
    moved = [(cause is None, pair.cluster) for pair, cause in zip(pairs, causes, strict=True) if pair.reordered]
    return Yield(
        accepted=Rate.among([cause is None for cause in causes], clusters),
        rejected={each: Rate.among([cause == each for cause in causes], clusters) for each in CAUSES if counts[each]},
        accepted_if_reordered=Rate.among(*zip(*moved, strict=True)) if moved else None,
    )


def _is_damaged(draft: str, target: str) -> bool:
    """Corpora lose capitals, and gain spaces and stray bytes. A model would learn that."""
    old, new = (set(re.findall(r"\w+", text)) for text in (draft, target))
    lowered = {name.lower() for name in _NAME.findall(draft)} & new - old
    uncapitalised = draft[0].isupper() and target[0].islower()
    return bool(lowered or uncapitalised or _MISREAD.search(target) or re.search(TOKENISED_SPACE, target))
