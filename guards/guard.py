"""What every guard does: apply its rules, measure what is left, and weigh the signals against a threshold."""

import logging
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import lru_cache

from guards.classifier import Classifier
from guards.passages import Passage
from guards.reasons import Reason
from guards.settings import GuardSettings, Weights
from labcore.engine.errors import LabError, check_time
from labcore.engine.values import Value

log = logging.getLogger(__name__)

FAILED = ("error", "timeout")  # kinds of reason that say nothing of the rewrite itself
_SOURCES_REMEMBERED = 16


class Finding(Value):
    """What a model saw in one place, and the reason to give if that is too risky."""

    signals: Mapping[str, float]
    reason: Reason


class Result(Value):
    passed: bool
    reasons: tuple[Reason, ...]
    risk: float | None = None  # the highest; None if a rule decided, or nothing had changed


class Guard(ABC):
    def __init__(self, classifier: Classifier, settings: GuardSettings, digest: str) -> None:
        self.classifier, self.settings, self.digest = classifier, settings, digest
        self.read = lru_cache(_SOURCES_REMEMBERED)(Passage)

    def check(self, source: str, rewrites: Sequence[str]) -> list[Result]:
        """One result for each rewrite. It never raises: what cannot be checked in time is rejected."""
        return [self._check_or_reject(source, rewrite) for rewrite in rewrites]

    def screen(self, source: Passage, rewrite: Passage) -> list[Reason]:
        """The rules, which cost next to nothing and so come first."""
        return []

    @abstractmethod
    def measure(self, source: Passage, rewrite: Passage, deadline: float = math.inf) -> list[Finding]:
        """The models' part. Nothing, if nothing changed."""

    def _check_or_reject(self, source: str, rewrite: str) -> Result:
        try:
            return self._check(source, rewrite, time.monotonic() + self.settings.seconds)
        except TimeoutError:
            reason = Reason(kind="timeout", message=f"the check took over {self.settings.seconds:g} s")
        except LabError as error:
            reason = Reason(kind="error", message=str(error))
        except Exception as error:
            log.error("A guard failed with %s.", type(error).__name__)  # its message could quote the text
            reason = Reason(kind="error", message=f"the check failed: {type(error).__name__}: {error}")
        return Result(passed=False, reasons=(reason,))

    def _check(self, source: str, rewrite: str, deadline: float) -> Result:
        passages = self.read(source), Passage(rewrite)
        if broken := self.screen(*passages):
            return Result(passed=False, reasons=tuple(broken))
        findings = self.measure(*passages, deadline)
        check_time(deadline)
        return decide(findings, self.settings.weights, self.settings.threshold)


def decide(findings: Sequence[Finding], weights: Weights, threshold: float) -> Result:
    """The reasons come riskiest first, and once each, though both directions may find a contradiction."""
    risks = sorted(((weights.risk(each.signals), each.reason) for each in findings), key=lambda pair: -pair[0])
    reasons = tuple(dict.fromkeys(reason for risk, reason in risks if risk >= threshold))
    return Result(passed=not reasons, reasons=reasons, risk=risks[0][0] if risks else None)
