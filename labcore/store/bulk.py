"""The one map that bulk work goes through: in order, resumable, and in bounded memory."""

import io
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from labcore.engine.hardware import cores
from labcore.store.cache import Cache, cache_key
from labcore.store.progress import Progress, no_progress

CHUNK_ITEMS = 1_000
_FINER, _AHEAD = 4, 4


class Codec[Result](Protocol):
    def dump_json(self, value: Result, /) -> bytes: ...
    def validate_json(self, data: bytes, /) -> Result: ...


class Arrays:
    """The codec for results that are NumPy arrays."""

    def dump_json(self, value: NDArray[Any], /) -> bytes:
        np.save(buffer := io.BytesIO(), value)
        return buffer.getvalue()

    def validate_json(self, data: bytes, /) -> NDArray[Any]:
        array: NDArray[Any] = np.load(io.BytesIO(data))
        return array


@dataclass(frozen=True)
class Answers:
    scope: str  # of the machine that gave them
    encoded: Sequence[bytes]


class Pool(Protocol):
    """Other machines, which each have the same task."""

    @property
    def scopes(self) -> frozenset[str]: ...

    @property
    def streams(self) -> int: ...

    def submit(self, texts: Sequence[str]) -> Callable[[], Answers]:
        """Begin, and give a function that waits for the end."""


@dataclass(frozen=True)
class Task[Result]:
    """A function of texts. `scope` must name all else that its results depend on."""

    compute: Callable[[Sequence[str]], Sequence[Result]]
    scope: str
    codec: Codec[Result]
    chunk_characters: int  # a few seconds of work, which is all that an interruption loses
    keep: Callable[[Result], bool] = lambda result: True  # whether the cache may hold it
    pool: Pool | None = None


def bulk_map[Result, Item](
    task: Task[Result],
    items: Iterable[Item],
    text_of: Callable[[Item], str],
    cache: Cache | None = None,
    progress: Progress = no_progress,
) -> Iterator[tuple[Item, Result]]:
    """Each item with its result. Results are saved chunk by chunk, so a second run goes on where the first ended."""
    # A pool's stream is one core. Its chunks are shorter still, so that the streams finish together.
    size = task.chunk_characters // (_FINER * cores()) if task.pool else task.chunk_characters
    begun = ((chunk, _begin(task, list(map(text_of, chunk)), cache)) for chunk in _chunks(items, text_of, size))
    for chunk, finish in _ahead(begun, _AHEAD * task.pool.streams if task.pool else 0):
        results = finish()
        progress(len(chunk))
        yield from zip(chunk, results, strict=True)


def _begin[Result](task: Task[Result], texts: Sequence[str], cache: Cache | None) -> Callable[[], list[Result]]:
    scope = " or ".join(sorted(task.pool.scopes)) if task.pool else task.scope
    keys = [cache_key(scope, text) for text in texts]
    known = {key: task.codec.validate_json(value) for key, value in cache.get(keys).items()} if cache else {}
    missing = {key: text for key, text in zip(keys, texts, strict=True) if key not in known}
    elsewhere = task.pool.submit(list(missing.values())) if task.pool and missing else None

    def finish() -> list[Result]:
        results: Sequence[Result]
        if task.pool and elsewhere:
            answers = elsewhere()
            results = [task.codec.validate_json(each) for each in answers.encoded]
            in_scope = answers.scope in task.pool.scopes  # a worker that joined later may be of another kind
        else:
            results, in_scope = task.compute(list(missing.values())) if missing else [], True
        fresh = dict(zip(missing, results, strict=True))
        if cache and fresh and in_scope:
            cache.put({key: task.codec.dump_json(result) for key, result in fresh.items() if task.keep(result)})
        return [known[key] if key in known else fresh[key] for key in keys]

    return finish


def _ahead[Item](items: Iterable[Item], count: int) -> Iterator[Item]:
    """The same items, each drawn this many before it is given."""
    waiting: deque[Item] = deque()
    for item in items:
        waiting.append(item)
        if len(waiting) > count:
            yield waiting.popleft()
    yield from waiting


def _chunks[Item](items: Iterable[Item], text_of: Callable[[Item], str], characters: int) -> Iterator[list[Item]]:
    chunk: list[Item] = []
    size = 0
    for item in items:
        chunk.append(item)
        size += len(text_of(item))
        if size >= characters or len(chunk) == CHUNK_ITEMS:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk
