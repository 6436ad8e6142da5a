"""Probabilities and bands from labelled scores."""

from collections.abc import Collection, Mapping

import numpy as np
from numpy.typing import ArrayLike
from statsmodels.genmod.families import Binomial
from statsmodels.genmod.generalized_linear_model import GLM

from labcore.engine.errors import Refused
from labcore.engine.scale import Bands, Calibration, sigmoid
from labcore.stats.budgets import certified_ceiling, texts_needed
from labcore.stats.ranking import Scored

MISSED = 0.05  # the share of AI texts that may fall in the human band
_CLEARANCE = 1e-4  # between the edge and the human score under it, so that another CPU keeps that text below


def fit_calibration(raw: Scored) -> Calibration:
    """Platt's method, with both labels weighing the same. Its softened targets keep a clean split finite."""
    ai = int(raw.is_ai.sum())
    human = len(raw.is_ai) - ai
    targets = np.where(raw.is_ai, (ai + 1) / (ai + 2), 1 / (human + 2))
    design = np.column_stack([raw.log_odds, raw.once])
    weights = np.where(raw.is_ai, 1 / ai, 1 / human) * len(targets) / 2
    slope, intercept = GLM(targets, design, Binomial(), var_weights=weights).fit().params
    if raw.area(raw.once) <= 0.5 or slope <= 0:
        raise Refused("AI texts score no higher than human ones here. Check the labels, and the model's AI label.")
    return Calibration(slope=float(f"{slope:.6g}"), intercept=float(f"{intercept:.6g}"))


def check_enough(groups: Mapping[str, Collection[object]], rate: float) -> None:
    """`groups` holds the groups of human texts in each slice."""
    needed = texts_needed(rate)
    if short := {name: len(each) for name, each in groups.items() if len(each) < needed}:
        listed = "".join(f"\n  {name}: {count:,}, short by {needed - count:,}" for name, count in short.items())
        raise Refused(
            f"a false-alarm budget of {100 * rate:g}% takes {needed:,} independent human texts{listed}\n"
            "Texts of one group count once. Add human texts, or raise --fpr."
        )


def fit_bands(
    scored: Scored, in_scope: ArrayLike, rate: float, humans: Mapping[str, list[int]], before: Bands
) -> Bands:
    """Bands whose false alarms stay within `rate`, with 95% confidence, in each slice. `check_enough` comes first."""
    flaggable = np.where(in_scope, scored.log_odds, -np.inf)
    ceiling = max(certified_ceiling(flaggable[rows], scored.group[rows], rate) for rows in humans.values())
    # However much room the budget leaves, a text that is likelier human than not is never called AI.
    edge = max(0.0, ceiling + _CLEARANCE)
    if sigmoid(edge) >= 1:
        raise Refused("some human texts score so high that no band keeps this budget. Check their labels.")
    if not scored.is_ai.any():  # nothing shows how many AI texts a wider human band would take in
        return Bands(human_below=min(0.5, before.human_below), ai_from=sigmoid(edge))
    low = np.quantile(scored.log_odds[scored.is_ai], MISSED, method="lower")
    return Bands(human_below=sigmoid(max(-30.0, min(0.0, float(low)))), ai_from=sigmoid(edge))
