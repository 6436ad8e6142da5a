"""Everything besides its files that decides a guard's answer."""

import math
from collections.abc import Mapping
from typing import Literal

from pydantic import Field

from labcore.engine.embeddings import EmbedderSignature
from labcore.engine.network import exact_scope
from labcore.engine.values import Value

Task = Literal["meaning", "readability"]

# Raise it with any change to the facts, the alignment or the signals that can alter an answer.
RULES = 2


def guarded_scope(*digests: str) -> str:
    """All that an answer depends on where guards take part. One that was stored earlier runs today's rules."""
    return f"{exact_scope(' '.join(digests))} rules {RULES}"


class Reader(Value):
    """A model that reads sentences, and what its outputs mean. A judge has one too."""

    task: Task
    labels: tuple[str, ...]
    good: str  # the label for entailment, or for an acceptable sentence
    max_tokens: int
    embedder: EmbedderSignature | None = None  # to align sentences, for meaning
    quantised: bool = False
    rules: int = RULES


class Weights(Value):
    """risk = bias + the weighted signals, as the log-odds that a judge would object."""

    bias: float = 0.0
    signals: Mapping[str, float]

    def risk(self, signals: Mapping[str, float]) -> float:
        return self.bias + math.fsum(weight * signals[name] for name, weight in self.signals.items())


class Certificate(Value):
    """With 95% confidence, the guard catches at least `lower_bound` of the judge's failures, on pairs like those."""

    certified: bool
    catch: float  # that was asked for
    lower_bound: float
    failures: int  # one for each source
    missed: int
    judge: str
    pairs: str  # their digest
    rules: int = 1  # that it was measured under


class GuardSettings(Value):
    weights: Weights
    threshold: float = 0.0  # a risk of this or more rejects
    seconds: float = Field(default=30.0, gt=0)  # for one rewrite
    certificate: Certificate | None = None


class GuardSpec(Value):
    signature: Reader
    settings: GuardSettings

    @property
    def certified_catch(self) -> float | None:
        """A certificate that was measured under other rules no longer holds."""
        certificate = self.settings.certificate
        return certificate.lower_bound if certificate and certificate.certified and certificate.rules == RULES else None
