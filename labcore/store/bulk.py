"""The one map that bulk work goes through: in order, resumable, and in bounded memory."""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from labcore.store.cache import Cache, cache_key
from labcore.store.progress import Progress, no_progress

Item = TypeVar("Item")
Result = TypeVar("Result")

CHUNK_ITEMS = 1_000


class Codec(Protocol[Result]):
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
class Task(Generic[Result]):
    """A function of texts. `scope` must name all else that its results depend on."""

    compute: Callable[[Sequence[str]], Sequence[Result]]
    scope: str
    codec: Codec[Result]
    chunk_characters: int  # a few seconds of work, which is all that an interruption loses
    keep: Callable[[Result], bool] = lambda result: True  # whether the cache may hold it


def bulk_map(
    task: Task[Result],
    items: Iterable[Item],
    text_of: Callable[[Item], str],
    cache: Cache | None = None,
    progress: Progress = no_progress,
) -> Iterator[tuple[Item, Result]]:
    """Each item with its result. Results are saved chunk by chunk, so a second run goes on where the first ended."""
    for chunk in _chunks(items, text_of, task.chunk_characters):
        texts = [text_of(item) for item in chunk]
        results = task.compute(texts) if cache is None else _through(cache, task, texts)
        progress(len(chunk))
        yield from zip(chunk, results, strict=True)


def _through(cache: Cache, task: Task[Result], texts: Sequence[str]) -> list[Result]:
    keys = [cache_key(task.scope, text) for text in texts]
    known = {key: task.codec.validate_json(value) for key, value in cache.get(keys).items()}
    if missing := {key: text for key, text in zip(keys, texts, strict=True) if key not in known}:
        fresh = dict(zip(missing, task.compute(list(missing.values())), strict=True))
        cache.put({key: task.codec.dump_json(result) for key, result in fresh.items() if task.keep(result)})
        known |= fresh
    return [known[key] for key in keys]


def _chunks(items: Iterable[Item], text_of: Callable[[Item], str], characters: int) -> Iterator[list[Item]]:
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
