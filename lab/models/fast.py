"""The fast path: score roughly, then score exactly whatever could be in the wrong band.

fast = FastDetector.load(home, bundle)
scores = fast.score(texts)
"""

import logging
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from lab import samples
from lab.models.backends import Route, routes
from labcore.engine.bundle import Bundle
from labcore.engine.detector import Detector, Failure, Score
from labcore.engine.hardware import cores, cpu_family
from labcore.engine.network import RUNTIME
from labcore.engine.values import Value, hash_json
from labcore.store.atomic import write_text
from labcore.store.home import Home

log = logging.getLogger(__name__)

EXACT = "exact"
# The largest error in a sample understates the largest in a corpus.
SAFETY = 4.0
WORTHWHILE_SPEED_UP = 1.1


class FastScore(Score):
    route: str


class Measurement(Value):
    """How a route compares with the exact path, for one bundle on this machine."""

    format: int = 1
    speed_up: float
    error: float


class FastDetector:
    def __init__(self, exact: Detector, rough: Detector | None, route: str, error: float) -> None:
        self.exact, self.rough, self.route, self.error = exact, rough, route, error

    @classmethod
    def load(cls, home: Home, bundle: Bundle, candidates: Sequence[Route] | None = None) -> Self:
        """Take the first route that is faster than the exact path here, or else the exact path."""
        exact = Detector.load(bundle)
        for route in routes() if candidates is None else candidates:
            key = hash_json([bundle.digest, route.name, RUNTIME, cpu_family(), cores()])
            try:
                rough = exact.on(route(bundle))
                measured = _measurement(home.path / "cache" / "routes" / f"{key}.json", exact, rough)
            except RuntimeError as error:
                log.warning("%s cannot run this model: %s", route.name, str(error).strip().splitlines()[-1])
                continue
            if measured.speed_up >= WORTHWHILE_SPEED_UP:
                return cls(exact, rough, route.name, measured.error)
        log.warning("Nothing here is faster than the exact path for this model, so --fast uses the exact path.")
        return cls(exact, None, EXACT, 0.0)

    @property
    def margin(self) -> float:
        """Scores this close to a band's edge, in log-odds, are computed again exactly."""
        return SAFETY * self.error

    def score(self, texts: Sequence[str]) -> list[FastScore | Failure]:
        answers = [_labelled(answer, self.route) for answer in (self.rough or self.exact).score(texts)]
        # Each exact score is one more measurement of the error, which may widen the margin.
        while doubtful := {i: answer for i, answer in enumerate(answers) if self._is_doubtful(answer)}:
            rescored = self.exact.score([texts[i] for i in doubtful])
            self.error = max(self.error, largest_error(list(doubtful.values()), rescored))
            for i, answer in zip(doubtful, rescored, strict=True):
                answers[i] = _labelled(answer, EXACT)
        return answers

    def _is_doubtful(self, answer: FastScore | Failure) -> bool:
        if isinstance(answer, Failure) or answer.route == EXACT:
            return False
        return self.exact.spec.settings.bands.distance_to_edge(answer.log_odds) <= self.margin


def largest_error(rough: Sequence[Score | Failure], exact: Sequence[Score | Failure]) -> float:
    pairs = [(a, b) for a, b in zip(rough, exact, strict=True) if isinstance(a, Score) and isinstance(b, Score)]
    return max((abs(a.log_odds - b.log_odds) for a, b in pairs), default=0.0)


def _labelled(answer: Score | Failure, route: str) -> FastScore | Failure:
    return answer if isinstance(answer, Failure) else FastScore(**dict(answer), route=route)


def _measurement(file: Path, exact: Detector, rough: Detector) -> Measurement:
    try:
        return Measurement.model_validate_json(file.read_bytes())
    except FileNotFoundError, ValueError:
        log.info("Measuring the fast path against the exact one. This is done once for a model.")
    texts = samples.varied()
    (exact_scores, exact_time), (rough_scores, rough_time) = (_timed(each, texts) for each in (exact, rough))
    measured = Measurement(speed_up=exact_time / rough_time, error=largest_error(rough_scores, exact_scores))
    write_text(file, measured.model_dump_json())
    return measured


def _timed(detector: Detector, texts: Sequence[str]) -> tuple[list[Score | Failure], float]:
    detector.score(texts[:4])  # the first calls compile kernels
    start = time.perf_counter()
    return detector.score(texts), time.perf_counter() - start
