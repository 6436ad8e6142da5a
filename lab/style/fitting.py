"""Fitting the rates, so that rewrites of AI texts are distributed as human texts are.

A step's rewrites are a mixture: a share of the texts at each rate of a ladder. A mixture's distribution function is
linear in the shares, so the shares that minimise the gaps in means and the Wasserstein distances solve a linear
programme. The steps interact, so each round really rewrites the texts at every rate of one step, with the other steps
as the last round left them, and then solves for all the steps at once.
"""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linprog

from lab.style.gaps import Gaps
from lab.style.samples import Rewrites
from labcore.engine.errors import Unavailable
from labcore.engine.restyle import Level, Rates, Step
from labcore.stats.resampling import Floats
from labcore.store.progress import Tracker

LADDER = (0.0, 0.03, 0.07, 0.15, 0.3, 0.6, 1.0)
_ROUNDS = 3
_FEWEST_REWRITES, _MOST_REWRITES = 400, 3_000
_BINS = 40
_COST_OF_EDITING = 0.002  # in standard deviations, at a rate of 1: of two equal fits, the lighter one wins
_SHARE_DIGITS = 4


def fit_rates(human: Floats, ai: Floats, ai_texts: Sequence[str], gaps: Gaps, seed: int, track: Tracker) -> Rates:
    """The texts must be in no telling order, since of very many only the first are rewritten."""
    if not (steps := gaps.steps):
        return Rates()
    seeds = range(seed, seed - (-_FEWEST_REWRITES // len(ai_texts)))  # a few texts are each rewritten several ways
    rewrites = [Rewrites(text, each) for text in ai_texts[:_MOST_REWRITES] for each in seeds]
    loss = _Loss(human, ai, gaps)
    tried = [Rates()]
    with track("fitting", _ROUNDS * len(rewrites)) as advance:
        for _ in range(_ROUNDS):
            ladders = []
            for each in rewrites:
                ladders.append(_ladders(each, tried[-1], steps))
                advance(1)
            shares = loss.best_shares(np.array([each.at(tried[-1]) for each in rewrites]), np.array(ladders))
            tried.append(Rates.model_validate(dict(zip(steps, map(_levels, shares), strict=True))))
    return min(tried, key=lambda rates: loss.of(np.array([each.at(rates) for each in rewrites])))


def _ladders(rewrites: Rewrites, rates: Rates, steps: Sequence[Step]) -> list[list[list[float]]]:
    counts = rewrites.draft.counts(rates)
    return [[rewrites.after(counts | {step: rewrites.draft.count(step, rate)}) for rate in LADDER] for step in steps]


def _levels(shares: Floats) -> tuple[Level, ...]:
    # Rounded down, so that they never add up to more than 1.
    rounded = np.floor(shares * 10**_SHARE_DIGITS + 1e-6) / 10**_SHARE_DIGITS
    return tuple(Level(rate=r, share=share) for r, share in zip(LADDER, rounded, strict=True) if r and share > 0)


class _Loss:
    """What the two alignments lack, without their floor at 0, under which a feature could be made worse for free.

    A feature's weight over its gap in means is one over its standard deviation. So a tiny gap divides nothing here.
    """

    def __init__(self, human: Floats, ai: Floats, gaps: Gaps) -> None:
        both = np.vstack([human, ai])
        # Even steps for the features that are mostly 0, quantiles for those with long tails. No rewrite passes the end.
        quantiles, even = np.quantile(both, np.linspace(0, 1, _BINS), 0), np.linspace(0, both.max(0), _BINS)
        self._edges = np.sort(np.vstack([quantiles, even, 2 * both.max(0) + 1]), 0).T
        self._human = self._areas(human)
        before = np.abs(self._areas(ai) - self._human).sum(1)
        self._mean_cost = gaps.per_deviation
        self._area_cost = gaps.per_deviation * np.abs(human.mean(0) - ai.mean(0)) / np.maximum(before, 1e-12)

    def of(self, rewritten: Floats) -> float:
        return float(np.abs(self._terms(self._areas(rewritten) - self._human)).sum())

    def best_shares(self, now: Floats, ladders: Floats) -> Floats:
        """For each step and rate, given the features of every text now and at each of them."""
        _, steps, rates, _ = ladders.shape
        areas = self._areas(now)
        gap = self._terms(areas - self._human)
        moves = np.array(
            [self._terms(self._areas(each) - areas) for each in np.concatenate(ladders.transpose(1, 2, 0, 3))]
        )
        # The unknowns are the shares, and each term's part above and below 0.
        slack = np.eye(len(gap))
        wholes = np.hstack([np.kron(np.eye(steps), np.ones(rates)), np.zeros((steps, 2 * len(gap)))])
        solved = linprog(
            np.concatenate([_COST_OF_EDITING * np.tile(LADDER, steps), np.ones(2 * len(gap))]),
            A_eq=np.vstack([np.hstack([moves.T, -slack, slack]), wholes]),
            b_eq=np.concatenate([-gap, np.ones(steps)]),
        )
        if not solved.success:
            raise Unavailable(f"the rates could not be fitted: {solved.message}")
        return np.asarray(solved.x[: steps * rates].reshape(steps, rates))

    def _areas(self, values: Floats) -> Floats:
        """Under each feature's distribution function, bin by bin."""
        return np.asarray(np.diff(np.maximum(self._edges - values[:, :, None], 0).mean(0)))

    def _terms(self, areas: Floats) -> Floats:
        """Differences in area add up to the gap in means with their signs, and to the distance without them."""
        return np.concatenate([self._mean_cost * areas.sum(1), (self._area_cost[:, None] * areas).ravel()])
