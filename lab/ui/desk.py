"""The page's work on a text. It writes nothing to disk."""

import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from lab.models.tuning import AsHigh, Tuning
from lab.ui.loading import Loader
from labcore.engine.bundle import Bundle
from labcore.engine.detector import Detector, Failure, Provenance, Score
from labcore.engine.errors import BadInput, LabError
from labcore.engine.network import Logits, Network
from labcore.engine.scale import Bands
from labcore.engine.surprisal import LanguageModel
from labcore.engine.values import Value
from labcore.engine.windows import Tokens
from labcore.store.cache import cache_key
from xray.evidence.attribution import AttributionMarker
from xray.evidence.examine import Evidence, checked, marked
from xray.evidence.spans import Marker

_ANSWERS_KEPT = 256


class Opinion(Value):
    detector: str
    provenance: Provenance
    score: Score
    as_high: AsHigh | None
    bands: Bands
    min_words: int
    measures_edits: bool


class Abandoned(Exception):
    """Nobody is waiting for the answer any more."""


class Desk:
    def __init__(
        self, detectors: Mapping[str, Bundle], language_model: Bundle | None = None, marker: Marker | None = None
    ) -> None:
        """The first detector is the main one. The others are loaded when they are first asked."""
        self.detectors, self.language_model, self.marker = detectors, language_model, marker
        self._main = next(iter(detectors.values()))
        self._loader = Loader(self._main)
        self._language = LanguageModel(language_model) if language_model else None
        self._others_turn = threading.Lock()
        self._answers: dict[bytes, Any] = {}

    def opinion(self, name: str, text: str, stop: threading.Event | None = None) -> Opinion:
        def ask(detector: Detector, tuning: Tuning) -> Opinion:
            [score] = detector.score([text])
            if isinstance(score, Failure):
                raise BadInput(score.error)
            settings = detector.spec.settings
            return Opinion(
                detector=name,
                provenance=Provenance.of(self.detectors[name]),
                score=score,
                as_high=tuning.as_high(text, score.log_odds),
                bands=settings.bands,
                min_words=settings.scope.min_words,
                measures_edits=detector.spec.signature.method == "distance",
            )

        return self._answer("opinion", name, text, stop, ask)

    def spans(self, name: str, text: str, stop: threading.Event | None = None) -> Evidence:
        """Without the check of faithfulness, which the reader need not wait for."""

        def ask(detector: Detector, _: Tuning) -> Evidence:
            return marked(detector, self.marker or AttributionMarker(detector, self._language), text)

        return self._answer("spans", name, text, stop, ask)

    def evidence(self, name: str, text: str, stop: threading.Event | None = None) -> Evidence:
        found = self.spans(name, text, stop)
        return self._answer("evidence", name, text, stop, lambda detector, _: checked(detector, text, found))

    def _answer[T](
        self, question: str, name: str, text: str, stop: threading.Event | None, ask: Callable[[Detector, Tuning], T]
    ) -> T:
        if name not in self.detectors:
            raise BadInput("the page has no such detector")
        key, bundle, stop = cache_key(f"{question} {name}", text), self.detectors[name], stop or threading.Event()
        answers = self._answers = self._answers if len(self._answers) < _ANSWERS_KEPT else {}
        if key not in answers:
            turn: AbstractContextManager[object] = nullcontext() if bundle is self._main else self._others_turn
            with turn:
                if stop.is_set():
                    raise Abandoned
                loaded = self._loader.load(bundle)
                answers[key] = ask(loaded.detector.on(_Stoppable(loaded.detector.network, stop)), loaded.tuning)
        answer: T = answers[key]
        return answer


def or_failure[T](work: Callable[..., T], *arguments: object) -> T | Failure:
    try:
        return work(*arguments)
    except LabError as error:
        return Failure(error=str(error))


class _Stoppable:
    """Work on a text that has since been edited would hold up the new one."""

    def __init__(self, network: Network, stop: threading.Event) -> None:
        self.streams, self.padded, self.batch_tokens = network.streams, network.padded, network.batch_tokens
        self._network, self._stop = network, stop

    def run(self, batch: Sequence[Tokens]) -> list[Logits]:
        if self._stop.is_set():
            raise Abandoned
        return self._network.run(batch)
