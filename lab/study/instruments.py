"""The X-ray's costly measurements of one detector, each with the cache in front of it.

instruments = Instruments(home, "starter")
[explanation] = instruments.explain("gradients", ["Some text."])
"""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property, partial
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray
from pydantic import TypeAdapter

from lab.models.catalogue import find_model
from lab.scoring import Scorer
from labcore.engine.bundle import Bundle
from labcore.engine.detector import Failure, Score
from labcore.engine.errors import BadInput
from labcore.engine.hardware import cores, release_memory
from labcore.engine.network import exact_scope
from labcore.engine.surprisal import LanguageModel, Surprisal
from labcore.store.bulk import Arrays, Task, bulk_map
from labcore.store.home import Home
from labcore.store.progress import Tracker, untracked
from xray.deletion import by_deletion
from xray.explanation import Explanation, Method
from xray.grammar import Checker, Mistake

if TYPE_CHECKING:
    from lab.models.opened import OpenedDetector

log = logging.getLogger(__name__)


_FORMAT = 1  # goes up when an instrument would give other results
_CHUNK_CHARACTERS = 20_000  # for each core


class Instruments:
    def __init__(
        self,
        home: Home,
        detector: str | Bundle = "starter",
        *,
        fast: bool = False,
        cache: bool = True,
        track: Tracker = untracked,
    ) -> None:
        self.home, self._track = home, track
        self.scorer = Scorer(home, detector, fast=fast, cache=cache)
        self._cache = home.cache if cache else None

    def score(self, texts: Sequence[str]) -> list[Score | Failure]:
        with self._track("Scoring", len(texts)) as progress:
            return [score for _, score in self.scorer.stream(texts, str, progress)]

    def surprisal(self, language_model: str | Bundle, texts: Sequence[str]) -> list[Surprisal | Failure]:
        """The model is loaded only if something is not in the cache, and let go afterwards."""
        bundle = find_model(self.home, language_model) if isinstance(language_model, str) else language_model
        found = self._all("Perplexity", _surprisal(self.home, bundle.digest), texts)
        release_memory()
        return found

    def check(self, checker: Checker, texts: Sequence[str]) -> list[list[Mistake]]:
        return self._all(
            "LanguageTool", Task(checker.check, checker.scope, TypeAdapter(list[Mistake]), self._chunk), texts
        )

    def vectors(self, texts: Sequence[str]) -> list[NDArray[Any]]:
        return self._all("Pooled vectors", self._spread(Instruments._vectors), texts)

    def explain(self, method: Method, texts: Sequence[str]) -> list[Explanation | Failure]:
        return [answer for _, answer in self.explain_each(method, texts, str, len(texts))]

    def explain_each[Item](
        self, method: Method, items: Iterable[Item], text_of: Callable[[Item], str], total: int
    ) -> Iterator[tuple[Item, Explanation | Failure]]:
        task = self._spread(Instruments._deletion if method == "deletion" else Instruments._gradients)
        with self._track(method.capitalize(), total) as progress:
            yield from bulk_map(task, items, text_of, self._cache, progress)

    @property
    def closed(self) -> str | None:
        """Why gradients and vectors cannot be had of this detector, if they cannot."""
        if (method := self.scorer.bundle.spec.signature.method) in ("classifier", "distance"):
            return None
        return (
            f"{method} is a statistic of the tokens themselves, so it has no gradient that fades a word out "
            "and no vector behind its verdict. Deletion works on it."
        )

    @cached_property
    def opened(self) -> OpenedDetector:
        if self.closed:
            raise BadInput(self.closed)
        from lab.models.opened import OpenedDetector  # torch takes seconds to import

        return OpenedDetector(self.scorer.bundle)

    def unload(self) -> None:
        vars(self).pop("opened", None)
        release_memory()

    def _spread[Result](self, task_of: Callable[[Instruments], Task[Result]]) -> Task[Result]:
        digest, fast = self.scorer.bundle.digest, bool(self.scorer.fast)
        return self.home.spread(task_of(self), lambda home: task_of(Instruments(home, digest, fast=fast)), digest)

    def _vectors(self) -> Task[NDArray[Any]]:
        from xray.vectors import pooled_vectors

        compute = partial(pooled_vectors, self.scorer.exact, self.opened)
        return Task(compute, self._scope("vectors", "torch"), Arrays(), self._chunk)

    def _deletion(self) -> Task[Explanation | Failure]:
        fast = self.scorer.fast
        rough = (fast.route, fast.rough.network) if fast and fast.rough else None
        scope = f"{self._scope('deletion')} {rough[0] if rough else ''}"
        return Task(partial(by_deletion, self.scorer.exact, rough=rough), scope, TypeAdapter(Explanation | Failure), 1)

    def _gradients(self) -> Task[Explanation | Failure]:
        if self.closed:
            raise BadInput(self.closed)

        def compute(texts: Sequence[str]) -> list[Explanation | Failure]:
            from xray.gradients import by_gradients

            return by_gradients(self.scorer.exact, self.opened, texts)

        scope = self._scope("gradients", "torch", "captum")
        return Task(compute, scope, TypeAdapter(Explanation | Failure), self._chunk // 10)

    def _scope(self, instrument: str, *libraries: str) -> str:
        return " ".join([exact_scope(self.scorer.bundle.digest), instrument, str(_FORMAT), *map(version, libraries)])

    @property
    def _chunk(self) -> int:
        return cores() * _CHUNK_CHARACTERS

    def _all[Result](self, step: str, task: Task[Result], texts: Sequence[str]) -> list[Result]:
        with self._track(step, len(texts)) as progress:
            return [result for _, result in bulk_map(task, texts, str, self._cache, progress)]


def _surprisal(home: Home, digest: str) -> Task[Surprisal | Failure]:
    model = cache(partial(LanguageModel, find_model(home, digest).require("language-model")))
    codec: TypeAdapter[Surprisal | Failure] = TypeAdapter(Surprisal | Failure)
    task = Task(lambda some: model().surprisal(some), exact_scope(digest), codec, cores() * _CHUNK_CHARACTERS)
    return home.spread(task, partial(_surprisal, digest=digest), digest)
