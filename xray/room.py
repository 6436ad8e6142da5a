"""Room to move: does a rewrite that is less predictable than its source also score lower?

found = measure_room([Move("essay-1", before, after, surprisal=0.4), ...])
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from labcore.engine.detector import Score
from labcore.engine.values import Value
from labcore.stats.groups import grouped
from labcore.stats.rates import Estimate, Rate
from labcore.stats.resampling import median, rank_correlation, spearman

_FEWEST_REWRITES = 3


@dataclass(frozen=True)
class Move:
    source: str  # the same for all rewrites of one paragraph
    before: Score
    after: Score
    surprisal: float  # the change

    @property
    def log_odds(self) -> float:
        return self.after.log_odds - self.before.log_odds


class Room(Value):
    rewrites: int
    paragraphs: int
    surprisal: Estimate | None  # median changes
    log_odds: Estimate | None
    less_predictable: Rate
    scored_lower: Rate
    reached_human_band: Rate | None  # among those that began outside it
    rank_correlation: Estimate | None  # of the two changes
    within_paragraph: Estimate | None  # the median of that among one paragraph's rewrites
    ranked_paragraphs: int


def measure_room(moves: Sequence[Move]) -> Room:
    sources = [move.source for move in moves]
    surprisal, log_odds = np.array([(move.surprisal, move.log_odds) for move in moves]).T
    siblings = grouped(range(len(moves)), sources.__getitem__)
    ranked = {
        source: rho
        for source, rows in siblings.items()
        if len(rows) >= _FEWEST_REWRITES and not np.isnan(rho := spearman(surprisal[rows], log_odds[rows]))
    }
    outside = [move for move in moves if move.before.band != "human"]
    reached = [move.after.band == "human" for move in outside]
    return Room(
        rewrites=len(moves),
        paragraphs=len(siblings),
        surprisal=median(surprisal, sources),
        log_odds=median(log_odds, sources),
        less_predictable=Rate.among(surprisal > 0, sources),
        scored_lower=Rate.among(log_odds < 0, sources),
        reached_human_band=Rate.among(reached, [move.source for move in outside]) if outside else None,
        rank_correlation=rank_correlation(surprisal, log_odds, sources),
        within_paragraph=median(list(ranked.values()), list(ranked), within=1),
        ranked_paragraphs=len(ranked),
    )
