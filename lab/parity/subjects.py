"""What a log can be replayed against: the exact path, the fast path beside it, or a running service."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass

from pydantic import TypeAdapter

from lab.models.catalogue import find_model
from lab.models.fast import EXACT, FastDetector, FastScore, largest_error
from lab.parity.report import FastComparison
from lab.scoring import Scorer
from labcore.engine.bundle import Bundle
from labcore.engine.detector import Detector, Failure, Provenance, Score
from labcore.engine.errors import BadInput
from labcore.engine.hardware import cores
from labcore.engine.settings import DetectorSpec
from labcore.store.bulk import Task
from labcore.store.home import Home


class Shadow:
    """Answers with the exact path, and notes how the fast path would have differed."""

    def __init__(self, fast: FastDetector) -> None:
        self._fast = fast
        self._texts = self._rescored = self._flips = 0
        self._largest = 0.0

    def score(self, texts: Sequence[str]) -> list[Score | Failure]:
        exact, fast = self._fast.exact.score(texts), self._fast.score(texts)
        self._largest = max(self._largest, largest_error(fast, exact))
        for rough, true in zip(fast, exact, strict=True):
            if isinstance(rough, FastScore) and isinstance(true, Score):
                self._texts += 1
                self._rescored += rough.route == EXACT
                self._flips += rough.band != true.band
        return exact

    def comparison(self) -> FastComparison:
        return FastComparison(
            route=self._fast.route,
            texts=self._texts,
            rescored=self._rescored,
            margin=self._fast.margin,
            max_difference=self._largest,
            flips=self._flips,
        )


@dataclass(frozen=True)
class Subject:
    name: str
    provenance: Provenance
    spec: DetectorSpec
    task: Task[Score | Failure]
    model: Callable[[], tuple[Bundle, Detector] | None]  # for diagnosis
    shadow: Shadow | None = None


def local(home: Home, name: str, fast: bool) -> Subject:
    """On a cluster, the provenance is the workers'."""
    if fast and home.cluster:
        raise BadInput("--fast measures this machine's fast path, so it cannot go with a scheduler")
    scorer = Scorer(home, name, fast=fast)
    bundle, shadow = scorer.bundle, Shadow(scorer.fast) if scorer.fast else None
    task, provenance = _task(shadow.score) if shadow else scorer.task, Provenance.of(bundle)
    if home.cluster and task.pool and task.pool.scopes:
        provenance = provenance.model_copy(update={"runtime": home.cluster.runtime, "cpu": home.cluster.cpu})
    return Subject(name, provenance, bundle.spec, task, lambda: (bundle, scorer.exact), shadow)


@contextmanager
def remote(home: Home, url: str, name: str | None, api_key: str | None) -> Iterator[Subject]:
    from lab.parity.remote import Service

    with closing(Service(url, api_key)) as service:
        served = service.served()
        digest = served.provenance.digest
        if name and find_model(home, name).digest != digest:
            raise BadInput(f'{url} serves {digest[:12]}, which is not "{name}". Leave out --detector to replay there.')
        bundle = home.models.find(digest)
        yield Subject(
            name or digest[:12],
            served.provenance,
            served.spec,
            _task(service.score),
            lambda: (bundle, Detector.load(bundle)) if bundle else None,
        )


def _task(score: Callable[[Sequence[str]], Sequence[Score | Failure]]) -> Task[Score | Failure]:
    return Task(score, "", TypeAdapter(Score | Failure), min(cores(), 8) * 100_000)
