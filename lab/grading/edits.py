"""How well scores follow the size of an edit, where texts have a `magnitude`."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from labcore.engine.values import Value
from labcore.stats import ranking
from labcore.stats.ranking import Scored
from labcore.stats.rates import Estimate
from labcore.stats.resampling import correlation, rank_correlation


def light_edits(is_ai: NDArray[np.bool_], magnitudes: Sequence[float | None]) -> NDArray[np.bool_]:
    """The smaller half, since the scale of a magnitude belongs to its embedder."""
    size = np.array(magnitudes, float)
    edits = is_ai & ~np.isnan(size)
    return np.asarray(edits & (size < np.median(size[edits])) if edits.any() else edits)


class EditFigures(Value):
    edits: int
    substantial_from: float  # the median magnitude
    auroc: Estimate | None  # human texts against substantial edits and texts that a model wrote
    aupr: Estimate | None
    correlation: Estimate | None  # Pearson's, over the originals, at 0, and their edits
    rank_correlation: Estimate | None
    correlation_among_edits: Estimate | None

    @classmethod
    def of(cls, scored: Scored, magnitudes: Sequence[float | None]) -> Self | None:
        size = np.array(magnitudes, float)
        measured = ~np.isnan(size)
        if not (edits := measured & scored.is_ai).any():
            return None
        edge = float(np.median(size[edits]))
        plain = scored.only(~light_edits(scored.is_ai, magnitudes))
        return cls(
            edits=int(edits.sum()),
            substantial_from=edge,
            auroc=ranking.auroc(plain) if plain.fewest_groups else None,
            aupr=ranking.aupr(plain),
            correlation=correlation(scored.log_odds[measured], size[measured], scored.group[measured]),
            rank_correlation=rank_correlation(scored.log_odds[measured], size[measured], scored.group[measured]),
            correlation_among_edits=correlation(scored.log_odds[edits], size[edits], scored.group[edits]),
        )

    def table(self) -> list[list[Any]]:
        return [
            [f"AUROC without the edits under {self.substantial_from:.3f}", self.auroc],
            ["AUPR, likewise", self.aupr],
            ["correlation with magnitude", self.correlation],
            ["rank correlation with it", self.rank_correlation],
            ["correlation among edits alone", self.correlation_among_edits],
        ]
