"""What a study gives back, and what it writes as `xray.json`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Self

from lab.study.options import Samples, Step
from labcore.engine.values import Value
from labcore.stats.rates import Estimate, Rate
from labcore.stats.resampling import median
from xray.explanation import Explanation, Method
from xray.paragraphs import Paragraph, groups_of
from xray.plan import Change, Plan, Registration
from xray.room import Move
from xray.verdict import Findings, Test, Verdict


class Cohort(Value):
    name: str
    paragraphs: int
    log_odds: Estimate | None  # the median
    human_band: Rate

    @classmethod
    def of(cls, name: str, paragraphs: Sequence[Paragraph]) -> Self:
        scores, groups = [paragraph.score for paragraph in paragraphs], groups_of(paragraphs)
        return cls(
            name=name,
            paragraphs=len(paragraphs),
            log_odds=median([score.log_odds for score in scores], groups),
            human_band=Rate.among([score.band == "human" for score in scores], groups),
        )


class Study(Findings):
    format: Literal[1] = 1
    verdict: Verdict
    tests: list[Test]
    exploratory: list[Change]  # from the plan on record
    verdict_as_registered: Verdict | None  # None if the change alters the measurements themselves
    plan: Plan
    registered: Registration
    report: Path
    steps: list[Step]
    samples: Samples
    inputs: dict[Step, str]  # a digest of all that each step depends on
    detector: str
    digest: str
    language_model: str | None
    languagetool: str | None
    paragraphs: int
    left_out: int
    cohorts: list[Cohort]
    notes: list[str]

    @property
    def verdict_is_exploratory(self) -> bool:
        return any(test.exploratory for test in self.tests if test.rule in ("fluency", "style"))


@dataclass
class Drawn:
    """The rows behind the findings, which the report draws."""

    surprisals: list[tuple[Paragraph, float]] = field(default_factory=list)
    explained: dict[Method, list[tuple[Paragraph, Explanation]]] = field(default_factory=dict)
    inside: list[Paragraph] = field(default_factory=list)
    moves: list[Move] = field(default_factory=list)
