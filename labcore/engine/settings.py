"""Everything besides its files that decides a detector's answer."""

from collections.abc import Sequence
from typing import Literal, Self

from pydantic import Field, model_validator

from labcore.engine.errors import check_finite
from labcore.engine.normalisation import Normalisation
from labcore.engine.scale import Bands, Calibration, log_sum_exp
from labcore.engine.scope import Scope
from labcore.engine.values import Value
from labcore.engine.windows import WindowPolicy

ZeroShot = Literal["likelihood", "fast-detect-gpt", "binoculars"]


class Signature(Value):
    """What a graph takes and gives. Unlike the settings, users cannot change it."""

    max_tokens: int
    labels: tuple[str, ...]
    activation: Literal["softmax", "sigmoid"]
    method: Literal["classifier", "distance"] | ZeroShot = "classifier"


class DetectorSettings(Value):
    ai_labels: tuple[str, ...] = Field(min_length=1)
    normalisation: Normalisation = Normalisation()
    windows: WindowPolicy
    calibration: Calibration = Calibration()
    bands: Bands = Bands()
    scope: Scope = Scope()


class DetectorSpec(Value):
    signature: Signature
    settings: DetectorSettings

    @model_validator(mode="after")
    def _settings_fit_the_graph(self) -> Self:
        labels, chosen = self.signature.labels, set(self.settings.ai_labels)
        if unknown := chosen - set(labels):
            raise ValueError(f"the model has no label {', '.join(sorted(unknown))}; it has {', '.join(labels)}")
        if self.signature.activation == "sigmoid" and len(chosen) > 1:
            raise ValueError("this model scores each label on its own, so only one can be the AI label")
        if self.signature.activation == "softmax" and chosen == set(labels):
            raise ValueError("every label is an AI label, which leaves none for human text")
        if self.settings.windows.size > self.signature.max_tokens:
            raise ValueError(f"windows.size is above the model's limit of {self.signature.max_tokens} tokens")
        return self

    @property
    def is_ai(self) -> list[bool]:
        return [label in self.settings.ai_labels for label in self.signature.labels]

    def raw_score(self, logits: Sequence[float]) -> float:
        """The model's own log-odds for its AI labels."""
        check_finite(logits)
        by_label = list(zip(self.signature.labels, logits, strict=True))
        ai = [value for label, value in by_label if label in self.settings.ai_labels]
        if self.signature.activation == "sigmoid":
            return ai[0]
        others = [value for label, value in by_label if label not in self.settings.ai_labels]
        return log_sum_exp(ai) - log_sum_exp(others)
