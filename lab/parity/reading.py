"""One way to understand a log's score column."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Self, get_args

from lab.files.options import Scale
from lab.parity.rounding import Interval, Rounding
from labcore.engine.settings import DetectorSpec


@dataclass(frozen=True)
class Reading:
    rounding: Rounding
    of_label: bool  # the score is the probability of the label beside it, as a pipeline gives it
    spec: DetectorSpec

    def interval(self, number: Decimal, label_is_ai: bool | None) -> Interval:
        """The log-odds of AI. They are only bounded where the label does not make up its whole side."""
        written = self.rounding.interval(number)
        if not self.of_label:
            return written
        signature, ai = self.spec.signature, len(self.spec.settings.ai_labels)
        if signature.activation == "sigmoid":
            return written if label_is_ai else Interval(-math.inf, written.high)
        alone = (ai if label_is_ai else len(signature.labels) - ai) == 1
        side = written if alone else Interval(written.low, math.inf)
        return side if label_is_ai else -side

    def others(self, labelled: bool) -> Iterator[tuple[str, Self]]:
        """Each other reading, with the option that asks for it."""
        if labelled:
            yield f"--score-of {'ai' if self.of_label else 'label'}", replace(self, of_label=not self.of_label)
        for scale in get_args(Scale):
            if scale != self.rounding.scale:
                yield f"--scale {scale}", replace(self, rounding=replace(self.rounding, scale=scale))
        if not self.rounding.down:
            yield "--rounded-down", replace(self, rounding=replace(self.rounding, down=True))

    def __str__(self) -> str:
        return f"{self.rounding}, of {'the label beside it' if self.of_label else 'AI'}"
