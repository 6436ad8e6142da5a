"""What `lab style` finds."""

from typing import Literal

from labcore.engine.restyle import Rates, Step
from labcore.engine.style import Style
from labcore.engine.values import Value
from labcore.stats.rates import Estimate
from testsets.examples import Label

Part = Literal["fitting", "held_out"]
Gap = Literal["mendable", "wrong_way", "none"]
"""Whether the fitting texts differ in a direction that a step moves the feature, in the other, or not clearly."""


class Alignment(Value):
    """1 is as human texts are. 0 is no nearer than the AI texts were."""

    mean: Estimate
    distribution: Estimate


class KsTest(Value):
    statistic: Estimate
    p_value: float


class Feature(Value):
    # On the fitting part.
    cohens_d: Estimate | None  # human less AI; None if neither varies
    weight: float
    gap: Gap
    # On the held-out part.
    human: Estimate
    ai: Estimate
    rewritten: Estimate
    alignment: Alignment | None  # None if there is no gap to divide by
    ks_before: KsTest
    ks_after: KsTest


class Variant(Value):
    alignment: Alignment
    drop: Alignment  # the full pipeline's, less this one's
    distance: Estimate  # from the human texts. It has no floor as alignment has, and so it shows harm too.
    added_distance: Estimate  # this one's, less the full pipeline's


class Ablation(Value):
    full: Variant
    without: dict[Step, Variant]
    no_pipeline: Variant
    other_humans: Variant  # the fitting part's, in place of rewrites: what chance leaves of a perfect score


class Findings(Value):
    seed: int
    texts: dict[Part, dict[Label, int]]
    run_on: dict[Label, int]  # texts whose sentences run together
    rates: Rates
    features: dict[str, Feature]
    ablation: Ablation
    mendable: Alignment | None  # the full pipeline's, on those features alone
    beats_no_pipeline: bool
    name: str | None = None
    digest: str | None = None


class StyleReport(Findings):
    run: str


class StyleRow(Value):
    id: str | int | None
    fingerprint: str
    label: Label | None
    part: Part
    cluster: str
    style: Style
    rewritten: Style | None
