"""Rewriting texts and files.

rewriting = Rewriting(home, "starter-rewriter")
rewrite = rewriting.rewrite("Some text.")
summary = rewrite_file(home, "drafts.csv", "rewritten.jsonl")
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from guards.loading import load_guard
from guards.settings import guarded_scope
from lab.files.answers import Tally
from lab.files.options import ReadOptions
from lab.files.output import Columns, check_destination, write_rows
from lab.files.table import open_table
from lab.models.catalogue import find_model
from labcore.engine.bundle import Bundle
from labcore.engine.detector import Detector, Failure
from labcore.engine.errors import BadInput, Unavailable
from labcore.engine.hardware import release_memory
from labcore.engine.rewriter import Remote, RewriterSpec
from labcore.engine.values import Value
from labcore.store.bulk import Task, bulk_map
from labcore.store.home import Home
from labcore.store.progress import Progress, Tracker, no_progress, untracked
from labcore.store.starters import GUARDS, REWRITER
from serving.rewriting.results import Rewrite
from serving.rewriting.rewriter import Rewriter

_PLACE = {"start": int, "end": int, "text": str}
_CANDIDATES = [{**_PLACE, "objections": [{"guard": str, "kind": str, "message": str}], "risk": float}]
_COLUMNS: Columns = {
    "id": str,
    "text": str,
    "changed": bool,
    "paragraphs": [
        {**_PLACE, "kind": str, "outcome": str, "reason": str, "words_changed": float, "candidates": _CANDIDATES}
    ],
    "seed": int,
    "digest": str,
    "guards": [str],
    "chosen_by": str,
    "error": str,
}


class Rewriting:
    """A rewriter and its guards, which are loaded only for what the cache lacks."""

    def __init__(
        self,
        home: Home,
        rewriter: str | Bundle = REWRITER,
        guards: Sequence[str] = GUARDS,
        detector: str = "starter",
        *,
        cache: bool = True,
    ) -> None:
        """The detector is used only by a rewriter that chooses by the lowest score."""
        self.bundle = find_model(home, rewriter) if isinstance(rewriter, str) else rewriter
        self.spec = self.bundle.spec_of("rewriter", RewriterSpec)
        self.guards = {name: find_model(home, name).require("guard") for name in guards}
        self.chooser = find_model(home, detector) if self.spec.settings.choose == "lowest-score" else None
        self._home, self._cache = home, home.cache if cache else None

    @cached_property
    def rewriter(self) -> Rewriter:
        guards = [load_guard(bundle) for bundle in self.guards.values()]
        return Rewriter(self.bundle, guards, Detector.load(self.chooser) if self.chooser else None)

    def unload(self) -> None:
        vars(self).pop("rewriter", None)
        release_memory()

    def rewrite(self, text: str, seed: int = 0, seconds: float = math.inf) -> Rewrite:
        return self.rewriter.rewrite(text, seed, seconds)

    def stream[Item](
        self,
        items: Iterable[Item],
        text_of: Callable[[Item], str],
        seed: int = 0,
        seconds: float = math.inf,
        progress: Progress = no_progress,
    ) -> Iterator[tuple[Item, Rewrite | Failure]]:
        """Each item with its answer, in order. A server that fails ends the job, which can then be resumed."""
        return bulk_map(self._task(seed, seconds), items, text_of, self._cache, progress)

    def _task(self, seed: int, seconds: float) -> Task[Rewrite | Failure]:
        def one(text: str) -> Rewrite | Failure:
            rewriter = self.rewriter
            try:
                rewrite = rewriter.rewrite(text, seed, seconds)
            except BadInput as error:
                return Failure(error=str(error))
            failed = next((each for each in rewrite.paragraphs if each.outcome == "failed"), None)
            if failed and isinstance(self.spec.signature, Remote):
                raise Unavailable(failed.reason)
            return rewrite

        digest, guards = self.bundle.digest, [each.digest for each in self.guards.values()]
        others = [*guards, *([self.chooser.digest] if self.chooser else [])]
        task: Task[Rewrite | Failure] = Task(
            lambda texts: list(map(one, texts)),
            f"{guarded_scope(digest, *others)} {seed}",
            TypeAdapter(Rewrite | Failure),
            chunk_characters=1,
            keep=lambda answer: isinstance(answer, Rewrite) and answer.is_complete,
        )
        return self._home.spread(
            task, lambda home: Rewriting(home, digest, guards, others[-1])._task(seed, seconds), digest, *others
        )


class RewriteSummary(Value):
    out: Path
    digest: str
    rows: int
    changed: int
    paragraphs: dict[str, int]  # by outcome
    errors: int
    first_error: str | None


def rewrite_file(
    home: Home,
    file: str | Path,
    out: str | Path,
    rewriter: str = REWRITER,
    guards: Sequence[str] = GUARDS,
    detector: str = "starter",
    *,
    seed: int = 0,
    seconds: float = math.inf,
    cache: bool = True,
    read: ReadOptions | None = None,
    track: Tracker = untracked,
) -> RewriteSummary:
    """Write a row to `out` for each row of `file`. Run again after an interruption, it goes on where it was."""
    out, outcomes, changed, tally = Path(out), Counter[str](), 0, Tally()
    check_destination(out, file)

    def rows(answers: Iterable[tuple[Any, Rewrite | Failure]]) -> Iterator[dict[str, Any]]:
        nonlocal changed
        for text, answer in answers:
            if isinstance(answer, Rewrite):
                changed += answer.changed
                outcomes.update(each.outcome for each in answer.paragraphs)
            yield {"id": text.id, "digest": rewriting.bundle.digest, **answer.model_dump()}

    with open_table(file, read) as table:
        texts, rewriting = table.texts(), Rewriting(home, rewriter, guards, detector, cache=cache)
        with track("Rewriting", table.size) as progress:
            answers = rewriting.stream(texts, lambda text: text.text, seed, seconds, progress)
            write_rows(out, _COLUMNS, rows(tally.count(answers, f"no row of {table.name} could be rewritten")))
    return RewriteSummary(out=out, digest=rewriting.bundle.digest, changed=changed, paragraphs=outcomes, **vars(tally))
