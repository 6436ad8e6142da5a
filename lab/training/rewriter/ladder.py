"""Checkpoints, measured on a dev split that is held out by group. The best is kept, and not the last."""

import logging
from collections import Counter
from collections.abc import Sequence

import numpy as np

from lab.training.rewriter.pairs import Pair
from lab.training.rewriter.policy import Checkpoint, Policy
from lab.training.rewriter.results import Rung
from lab.training.rewriter.rewards import Reward
from lab.training.rewriter.trials import Trial
from labcore.engine.values import hash_json
from labcore.stats.rates import Estimate, Rate
from labcore.stats.resampling import FEWEST_GROUPS, estimate
from labcore.store.home import Home
from labcore.store.progress import Tracker

log = logging.getLogger(__name__)

FEWEST_CLUSTERS = 2 * FEWEST_GROUPS
_DEV_SHARE = 0.1  # of the groups, at most
_DEV_PAIRS_OF_A_GROUP = 3


def held_out(pairs: Sequence[Pair], most: int, seed: int) -> tuple[list[Pair], list[Pair]]:
    """The pairs to train on, and those of dev. It takes few from each of its groups, and the rest go unused."""
    shuffled = sorted(pairs, key=lambda pair: hash_json([seed, pair.draft, pair.target]))
    clusters = sorted({pair.cluster for pair in pairs}, key=lambda cluster: hash_json([seed, cluster]))
    dev: list[Pair] = []
    taken = Counter[int]()
    for cluster in clusters[: max(FEWEST_GROUPS, round(_DEV_SHARE * len(clusters)))]:
        room = min(_DEV_PAIRS_OF_A_GROUP, most - len(dev) - max(0, FEWEST_GROUPS - len(taken) - 1))
        if room < 1:
            break
        dev += [pair for pair in shuffled if pair.cluster == cluster][:room]
        taken[cluster] += 1
    # A sentence can stand in two texts that are otherwise unrelated.
    texts = {text for pair in dev for text in (pair.draft, pair.target)}
    return [p for p in shuffled if p.cluster not in taken and texts.isdisjoint((p.draft, p.target))], dev


class Ladder:
    def __init__(self, home: Home, reward: Reward, dev: Sequence[Pair], count: int, seed: int, track: Tracker) -> None:
        """Each checkpoint writes `count` samples of each draft."""
        self._home, self._reward, self._count, self._seed, self._track = home, reward, count, seed, track
        self._drafts, self._clusters = [pair.draft for pair in dev], [pair.cluster for pair in dev]
        self._rewards: list[list[float]] = []
        self.rungs: dict[Checkpoint, Rung] = {}

    @property
    def best(self) -> Checkpoint:
        """Of the trained ones, the earliest with the highest mean reward."""
        return max((each for each in self.rungs if each.stage), key=lambda each: self.rungs[each].reward.value)

    def measure(self, checkpoint: Checkpoint, policy: Policy) -> None:
        """With the prompt and the sampling that it would be served with."""
        count, trial = self._count, Trial(policy, policy.settings.sampling, self._count, self._seed)
        with self._track("Measuring on dev", len(self._drafts)) as progress:
            groups = trial.run(self._home, checkpoint, self._reward, self._drafts, progress)
        self._rewards.append([float(np.mean([each.reward for each in group])) for group in groups])
        reviews, clusters = [each.review for group in groups for each in group], np.repeat(self._clusters, count)
        self.rungs[checkpoint] = rung = Rung(
            stage=checkpoint.stage,
            step=checkpoint.step,
            reward=self._mean(self._rewards[-1]),
            gain=self._mean(np.subtract(self._rewards[-1], self._rewards[0]).tolist()),
            passed=Rate.among([each.passed for each in reviews], clusters),
            any_passed=Rate.among([any(each.review.passed for each in group) for group in groups], self._clusters),
            copied=Rate.among([each.cheat == "copied" for each in reviews], clusters),
        )
        log.info("%s: reward %s; passed %s", rung.label, f"{rung.reward:.2f}", rung.passed)

    def _mean(self, values: Sequence[float]) -> Estimate:
        mean = estimate(self._clusters, lambda weights: float(np.average(values, weights=weights)))
        assert mean, "dev has enough groups"
        return mean
