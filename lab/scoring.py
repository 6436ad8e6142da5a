"""Scoring texts and files.

scorer = Scorer(home, "starter")
[score] = scorer.score(["Some text."])
summary = score_file(home, "essays.csv", "scores.jsonl")
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from lab.files.answers import Tally
from lab.files.options import ReadOptions
from lab.files.output import Columns, check_destination, write_rows
from lab.files.table import Text, open_table
from lab.models.catalogue import find_model
from lab.models.fast import EXACT, FastDetector, FastScore
from labcore.engine.bundle import Bundle
from labcore.engine.detector import Detector, Failure, Score
from labcore.engine.errors import BadInput
from labcore.engine.hardware import cores
from labcore.engine.network import BATCH_TOKENS, exact_scope
from labcore.engine.values import Value
from labcore.store.bulk import Task, bulk_map
from labcore.store.home import Home
from labcore.store.progress import Progress, Tracker, no_progress, untracked

SCORE_COLUMNS: Columns = {
    "id": str,
    "log_odds": float,
    "probability": float,
    "score": int,
    "band": str,
    "cautions": [str],
    "windows": [{"start": int, "end": int, "tokens": int, "log_odds": float}],
    "digest": str,
    "error": str,
}
_CHARACTERS_PER_BATCH_TOKEN = 100  # a chunk gives each stream about two dozen batches


class Scorer:
    """A loaded detector with the score cache in front of it."""

    def __init__(self, home: Home, detector: str | Bundle = "starter", *, fast: bool = False, cache: bool = True):
        self.bundle = find_model(home, detector) if isinstance(detector, str) else detector
        self.fast = FastDetector.load(home, self.bundle) if fast else None
        if not home.cluster:  # which verifies it; on a cluster the workers do, and this machine may never need it
            _ = self.exact
        self._home, self._cache = home, home.cache if cache else None

    @cached_property
    def exact(self) -> Detector:
        return self.fast.exact if self.fast else Detector.load(self.bundle)

    def score(self, texts: Iterable[str]) -> list[Score | Failure]:
        if isinstance(texts, str):
            raise BadInput("score takes a list of texts, not one string")
        return [answer for _, answer in self.stream(texts, lambda text: text)]

    def stream[Item](
        self, items: Iterable[Item], text_of: Callable[[Item], str], progress: Progress = no_progress
    ) -> Iterator[tuple[Item, Score | Failure]]:
        """Each item with its answer, in order, holding few of them in memory."""
        return bulk_map(self.task, items, text_of, self._cache, progress)

    @cached_property
    def task(self) -> Task[Score | Failure]:
        digest, fast = self.bundle.digest, bool(self.fast)
        return self._home.spread(self._here(), lambda home: Scorer(home, digest, fast=fast).task, digest)

    def _here(self) -> Task[Score | Failure]:
        scope = exact_scope(self.bundle.digest)
        rough = self.fast.rough.network if self.fast and self.fast.rough else None
        chunk = (rough.streams * rough.batch_tokens if rough else cores() * BATCH_TOKENS) * _CHARACTERS_PER_BATCH_TOKEN
        if self.fast:
            return Task(self.fast.score, f"{scope} fast {self.fast.route}", TypeAdapter(FastScore | Failure), chunk)
        return Task(lambda texts: self.exact.score(texts), scope, TypeAdapter(Score | Failure), chunk)


class FastSummary(Value):
    route: str
    error: float
    margin: float
    rescored: int


class ScoreSummary(Value):
    out: Path
    digest: str
    rows: int
    bands: dict[str, int]
    cautions: dict[str, int]
    errors: int
    first_error: str | None
    fast: FastSummary | None
    workers: list[str]  # each kind of machine, on a cluster


def score_file(
    home: Home,
    file: str | Path,
    out: str | Path,
    detector: str = "starter",
    *,
    fast: bool = False,
    cache: bool = True,
    read: ReadOptions | None = None,
    track: Tracker = untracked,
) -> ScoreSummary:
    """Write a row to `out` for each row of `file`. Run again after an interruption, it goes on where it was."""
    out = Path(out)
    check_destination(out, file)
    bands, cautions, routes, tally = Counter[str](), Counter[str](), Counter[str](), Tally()

    def rows(answers: Iterable[tuple[Text, Score | Failure]]) -> Iterator[dict[str, Any]]:
        for text, answer in tally.count(answers, f"no row of {table.name} could be scored"):
            if isinstance(answer, Score):
                bands[answer.band] += 1
                cautions.update(answer.cautions)
                routes[getattr(answer, "route", EXACT)] += 1
            yield {"id": text.id, "digest": scorer.bundle.digest, **answer.model_dump()}

    with open_table(file, read) as table:
        texts = table.texts()
        scorer = Scorer(home, detector, fast=fast, cache=cache)
        with track("Scoring", table.size) as progress:
            columns = {**SCORE_COLUMNS, "route": str} if fast else SCORE_COLUMNS
            write_rows(out, columns, rows(scorer.stream(texts, lambda text: text.text, progress)))
    quick = None if home.cluster else scorer.fast  # each worker has its own, and each row names its route
    return ScoreSummary(
        out=out,
        digest=scorer.bundle.digest,
        bands=bands,
        cautions=cautions,
        **vars(tally),
        workers=sorted(" on ".join(each) for each in home.cluster.machines) if home.cluster else [],
        fast=quick and FastSummary(route=quick.route, error=quick.error, margin=quick.margin, rescored=routes[EXACT]),
    )
