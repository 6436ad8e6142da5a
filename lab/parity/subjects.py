"""What a log can be replayed against: the exact path, the fast path beside it, or a running service."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass

from lab.models.catalogue import find_model
from lab.models.fast import EXACT, FastDetector, FastScore, largest_error
from lab.parity.report import FastComparison
from labcore.engine.bundle import Bundle
from labcore.engine.detector import Detector, Failure, Provenance, Score
from labcore.engine.errors import BadInput
from labcore.engine.settings import DetectorSpec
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
    score: Callable[[Sequence[str]], Sequence[Score | Failure]]
    model: Callable[[], tuple[Bundle, Detector] | None]  # for diagnosis
    shadow: Shadow | None = None


def local(home: Home, name: str, fast: bool) -> Subject:
    bundle = find_model(home, name)
    quick = FastDetector.load(home, bundle) if fast else None
    detector = quick.exact if quick else Detector.load(bundle)
    shadow = Shadow(quick) if quick else None
    score = shadow.score if shadow else detector.score
    return Subject(name, Provenance.of(bundle), bundle.spec, score, lambda: (bundle, detector), shadow)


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
            service.score,
            lambda: (bundle, Detector.load(bundle)) if bundle else None,
        )
