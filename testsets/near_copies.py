"""Finding texts that are near copies of one another, or of which one is a passage of the other.

Two texts are near copies when half or more of the shorter one's four-word runs are in the other. A text's
MinHash sketch, its smallest run hashes, is a fair sample of its runs. Looking the sample up among *all* the runs of
another text estimates containment, which comparing two sketches would not. Candidates are then checked exactly.
"""

import zlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from testsets.examples import Example, words

RUN = 4
CONTAINED = 0.5
_SKETCH = 32
# With half of the runs shared, a sketch has fewer hits than this once in 400,000 pairs.
_SKETCH_SHARE = 4 / _SKETCH

Runs = NDArray[np.uint64]


def runs(text: str) -> Runs:
    """The hashes of the text's runs of words, sorted. A text too short for one run is a run by itself."""
    each = np.array([zlib.crc32(word.encode()) for word in words(text) or [text]], np.uint64)
    length = min(RUN, len(each))
    hashes = np.zeros(len(each) - length + 1, np.uint64)
    for offset in range(length):
        hashes = (hashes + each[offset : offset + len(hashes)]) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    return np.unique(hashes)


class _Postings:
    """Which texts hold a hash."""

    def __init__(self, hashes: Sequence[Runs]) -> None:
        flat = np.concatenate([np.empty(0, np.uint64), *hashes])
        order = np.argsort(flat)
        self._hashes = flat[order]
        self._owners = np.repeat(np.arange(len(hashes), dtype=np.int32), [len(each) for each in hashes])[order]

    def hits(self, query: Runs) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
        """The texts that hold any of these hashes, and how many each holds."""
        first = self._hashes.searchsorted(query)
        counts = self._hashes.searchsorted(query, "right") - first
        places = np.repeat(first - counts.cumsum() + counts, counts) + np.arange(counts.sum())
        return np.unique(self._owners[places], return_counts=True)


class NearCopies:
    """An index of texts. Any number of others can be streamed past it."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._runs = [runs(text) for text in texts]
        self._sketches = _Postings([each[:_SKETCH] for each in self._runs])
        self._needed = np.array([min(len(each), _SKETCH) * _SKETCH_SHARE for each in self._runs])
        self._whole = _Postings(self._runs)

    def of(self, text: str) -> list[int]:
        """The indexed texts that this one copies, contains or lies within."""
        own = runs(text)
        around, hits = self._whole.hits(own[:_SKETCH])
        candidates = {*self._within(own).tolist(), *around[hits >= min(len(own), _SKETCH) * _SKETCH_SHARE].tolist()}
        return [index for index in sorted(candidates) if _are_near(own, self._runs[index])]

    def clusters(self, groups: Sequence[str | None]) -> list[int]:
        """For each text, the first text that it is tied to by a chain of near copies and shared groups."""
        firsts: dict[str, int] = {}
        cluster = np.array([i if group is None else firsts.setdefault(group, i) for i, group in enumerate(groups)])
        for index, own in enumerate(self._runs):
            candidates = self._within(own)
            # Texts already tied need no check, so that a thousand copies cost a thousand checks.
            for other in candidates[cluster[candidates] != cluster[index]]:
                if cluster[other] != cluster[index] and _are_near(own, self._runs[other]):
                    low, high = sorted((cluster[other], cluster[index]))
                    cluster[cluster == high] = low
        return list(map(int, cluster))

    def _within(self, own: Runs) -> NDArray[np.int32]:
        owners, hits = self._sketches.hits(own)
        return np.compress(hits >= self._needed[owners], owners)


class Ties:
    """Examples in clusters, each named by its first member's index."""

    def __init__(self, examples: Sequence[Example]) -> None:
        self.index = NearCopies([example.text for example in examples])
        self.clusters = self.index.clusters([example.group for example in examples])
        self._of_group = {
            each.group: cluster for each, cluster in zip(examples, self.clusters, strict=True) if each.group
        }

    def touched_by(self, other: Example) -> set[int]:
        """The clusters that hold a near copy of another example, or a row of its group."""
        copies = {self.clusters[row] for row in self.index.of(other.text)}
        return copies | ({self._of_group[other.group]} if other.group in self._of_group else set())


def _are_near(a: Runs, b: Runs) -> bool:
    return len(np.intersect1d(a, b, assume_unique=True)) >= CONTAINED * min(len(a), len(b))
