"""Guards on users' files.

summary = check_file(home, "pairs.csv", "checked.jsonl")
"""

import json
import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import starmap
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from guards.facts import KINDS
from guards.guard import FAILED, Result
from guards.loading import load_guard
from guards.reasons import Reason
from guards.settings import GuardSpec, guarded_scope
from lab.files.answers import Tally
from lab.files.options import PairOptions, ReadOptions
from lab.files.output import Columns, check_destination, write_rows
from lab.files.pairs import Pair, open_pairs
from lab.models.catalogue import find_model
from labcore.engine.detector import Failure
from labcore.engine.values import Value
from labcore.stats.rates import Rate
from labcore.store.bulk import Task, bulk_map
from labcore.store.home import Home
from labcore.store.progress import Progress, Tracker, no_progress, untracked
from labcore.store.starters import GUARDS

log = logging.getLogger(__name__)


_SPANS = [{"start": int, "end": int}]
_COLUMNS: Columns = {
    "id": str,
    "passed": bool,
    "reasons": [{"guard": str, "kind": str, "message": str, "source": _SPANS, "rewrite": _SPANS}],
    "digests": [str],
    "error": str,
}
_CHUNK_CHARACTERS = 60_000


class Checker:
    """Loaded guards, with the cache in front of them."""

    def __init__(self, home: Home, guards: Sequence[str] = GUARDS, *, cache: bool = True) -> None:
        bundles = {name: find_model(home, name) for name in guards}
        self.guards = {name: load_guard(bundle) for name, bundle in bundles.items()}
        self._home, self._cache = home, home.cache if cache else None
        for name, bundle in bundles.items():
            if not bundle.spec_of("guard", GuardSpec).certified_catch:
                log.warning("The guard %s is not certified.", name)

    def check(self, source: str, rewrite: str) -> list[Result]:
        """A result from each guard."""
        return [guard.check(source, [rewrite])[0] for guard in self.guards.values()]

    def stream[Item](
        self, items: Iterable[Item], texts_of: Callable[[Item], tuple[str, str]], progress: Progress = no_progress
    ) -> Iterator[tuple[Item, list[Result]]]:
        return bulk_map(self._task(), items, lambda item: json.dumps(texts_of(item)), self._cache, progress)

    def rejects(self, pairs: Sequence[tuple[str, str]], progress: Progress = no_progress) -> list[bool | None]:
        """None for a pair that a guard could not check."""
        found = (_reasons(results) for _, results in self.stream(pairs, lambda pair: pair, progress))
        return [None if any(reason.kind in FAILED for reason in reasons) else bool(reasons) for reasons in found]

    def _task(self) -> Task[list[Result]]:
        digests = [guard.digest for guard in self.guards.values()]
        task = Task(
            lambda some: [self.check(*json.loads(each)) for each in some],
            guarded_scope(*digests),
            TypeAdapter(list[Result]),
            _CHUNK_CHARACTERS,
            # A rule's reason quotes the text, which the cache need not hold. A failure may not happen again.
            keep=lambda results: not any(reason.kind in (*KINDS, *FAILED) for reason in _reasons(results)),
        )
        return self._home.spread(task, lambda home: Checker(home, digests)._task(), *digests)


def _reasons(results: Iterable[Result]) -> list[Reason]:
    return [reason for each in results for reason in each.reasons]


class CheckSummary(Value):
    out: Path
    guards: dict[str, str]
    rows: int
    passed: Rate
    rejected: dict[str, dict[str, int]]  # for each guard, the rows with each kind of reason
    errors: int
    first_error: str | None


def check_file(
    home: Home,
    file: str | Path,
    out: str | Path,
    guards: Sequence[str] = GUARDS,
    *,
    cache: bool = True,
    read: ReadOptions | None = None,
    columns: PairOptions | None = None,
    track: Tracker = untracked,
) -> CheckSummary:
    """Write a row to `out` for each row of `file`. Run again after an interruption, it goes on where it was."""
    check_destination(out := Path(out), file)
    tally, passed, kinds = Tally(), 0, {name: Counter[str]() for name in guards}

    def row(pair: Pair, results: list[Result] | Failure) -> dict[str, Any]:
        nonlocal passed
        if isinstance(results, Failure):
            return {"id": pair.id, "digests": list(digests.values()), "error": results.error}
        reasons = []
        for name, result in zip(digests, results, strict=True):
            kinds[name].update({reason.kind for reason in result.reasons})
            reasons += [{"guard": name, **reason.model_dump()} for reason in result.reasons]
        passed += not reasons
        return {"id": pair.id, "digests": list(digests.values()), "passed": not reasons, "reasons": reasons}

    with open_pairs(file, read, columns) as pairs, track("Checking", pairs.table.size) as progress:
        checker = Checker(home, guards, cache=cache)
        digests = {name: guard.digest for name, guard in checker.guards.items()}
        answers = starmap(_if_checkable, checker.stream(pairs, lambda pair: (pair.source, pair.rewrite), progress))
        write_rows(out, _COLUMNS, starmap(row, tally.count(answers, f"no row of {pairs.table.name} could be checked")))
    return CheckSummary(
        out=out,
        guards=digests,
        rows=tally.rows,
        passed=Rate.of(passed, tally.rows - tally.errors),
        rejected={name: dict(own.most_common()) for name, own in kinds.items()},
        errors=tally.errors,
        first_error=tally.first_error,
    )


def _if_checkable(pair: Pair, results: list[Result]) -> tuple[Pair, list[Result] | Failure]:
    """An empty rewrite is the rewriter's fault, and is rejected. An empty source is the file's."""
    usable = pair.source.strip() and not pair.error
    return pair, results if usable else Failure(error=pair.error or "the source is empty")
