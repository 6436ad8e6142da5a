"""Sampling a checkpoint's rewrites and scoring them, with the cache in front."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from pydantic import TypeAdapter

from lab.training.rewriter.policy import Checkpoint, Policy
from lab.training.rewriter.rewards import Reward, Scored
from labcore.engine.rewriter import Sampling
from labcore.engine.values import hash_json
from labcore.store.bulk import Task, bulk_map
from labcore.store.home import Home
from labcore.store.progress import Progress

_CHUNK_CHARACTERS = 16_000  # of all the samples


@dataclass(frozen=True)
class Trial:
    """Every checkpoint gets the same dice."""

    policy: Policy
    sampling: Sampling
    count: int  # for each draft
    seed: int

    def run(
        self, home: Home, checkpoint: Checkpoint, reward: Reward, drafts: Sequence[str], progress: Progress
    ) -> list[list[Scored]]:
        model = cache(checkpoint.working_copy)

        def compute(some: Sequence[str]) -> list[list[Scored]]:
            groups = zip(some, self.policy.sample(model(), some, self.count, self.sampling, self.seed), strict=True)
            return [reward.score(draft, [each.completion for each in group]) for draft, group in groups]

        own = [self.policy.identity, self.sampling.model_dump(), self.count, self.seed]
        scope = hash_json([checkpoint.identity, reward.identity, own])
        task = Task(compute, scope, TypeAdapter(list[Scored]), _CHUNK_CHARACTERS // self.count)
        found = dict(bulk_map(task, sorted(drafts, key=len), str, home.cache, progress))  # by length, for less padding
        return [found[draft] for draft in drafts]
