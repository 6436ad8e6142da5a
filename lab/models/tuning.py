"""What a bundle was tuned on: its texts as fingerprints, and how the human ones scored."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from labcore.engine.bundle import TUNING, Bundle
from labcore.engine.values import Value
from labcore.stats.rates import Rate
from testsets.examples import Example

_NEAR = 1.5  # texts are of a length if neither is more than this many times the other
_FEWEST = 30


class HumanScore(Value):
    """From a model that was not trained on the text."""

    words: int
    log_odds: float
    cluster: int


class AsHigh(Value):
    """How often human texts of a range of lengths scored as high."""

    rate: Rate
    fewest_words: int
    most_words: int


class Tuning(Value):
    trained: frozenset[str] = frozenset()
    calibrated: frozenset[str] = frozenset()
    humans: tuple[HumanScore, ...] = ()
    detectors: frozenset[str] = frozenset()  # the `weights` part of each that a rewriter's training saw

    @classmethod
    def of(cls, bundle: Bundle) -> Self:
        return cls.model_validate_json(bundle.read(TUNING)) if TUNING in bundle.manifest.files else cls()

    @property
    def seen(self) -> frozenset[str]:
        return self.trained | self.calibrated

    def as_high(self, text: str, log_odds: float) -> AsHigh | None:
        """None if calibration saw too few human texts of about this length."""
        words = len(text.split())
        near = [each for each in self.humans if words / _NEAR <= each.words <= words * _NEAR]
        if len(near) < _FEWEST:
            return None
        rate = Rate.among([each.log_odds >= round(log_odds, 3) for each in near], [each.cluster for each in near])
        lengths = [each.words for each in near]
        return AsHigh(rate=rate, fewest_words=min(lengths), most_words=max(lengths))

    def write(self, folder: Path) -> None:
        stored = {name: sorted(value) for name, value in self if isinstance(value, frozenset)}
        stored["humans"] = [each.model_dump() for each in self.humans]
        (folder / TUNING).write_text(json.dumps(stored, separators=(",", ":")) + "\n")


def human_scores(
    examples: Iterable[Example], log_odds: Iterable[float], clusters: Iterable[int]
) -> tuple[HumanScore, ...]:
    return tuple(
        HumanScore(words=len(example.text.split()), log_odds=round(value, 3), cluster=cluster)
        for example, value, cluster in zip(examples, log_odds, clusters, strict=True)
        if example.label == "human"
    )
