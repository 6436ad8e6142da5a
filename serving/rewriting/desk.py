"""Rewrites for requests, kept out of the way of scans.

All rewriting runs on one thread at a low priority, which the threads that it starts inherit. It has the cores while
they are idle, and a scan takes them at once. Requests take turns by the paragraph.
"""

import asyncio
import os
import sys
import threading
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

from guards.loading import load_guard
from labcore.engine.detector import Detector
from serving.pipelines import Pipelines
from serving.rewriting.results import Rewrite
from serving.rewriting.rewriter import Rewriter

_NICENESS = 10


class Desk:
    def __init__(self, pipelines: Pipelines, detectors: Mapping[str, Detector]) -> None:
        self._thread = ThreadPoolExecutor(1, initializer=_stand_back)
        self.rewriters = self._thread.submit(_load, pipelines, detectors).result()

    async def rewrite(self, pipeline: str, text: str, seed: int, seconds: float) -> Rewrite:
        rewriter, deadline = self.rewriters[pipeline], time.monotonic() + seconds
        paragraphs = []
        for block in await asyncio.to_thread(rewriter.split, text):
            work = partial(rewriter.paragraph, text, block, seed, deadline)
            queued = self._thread.submit(work)
            if block.kind == "paragraph" and (left := deadline - time.monotonic()) > 0:
                await asyncio.wait([asyncio.wrap_future(queued)], timeout=left)
            # What never reached the thread needs no model: it is not prose, or its time is up.
            paragraphs.append(work() if queued.cancel() else await asyncio.wrap_future(queued))
        return rewriter.join(text, paragraphs, seed)

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)


def _load(pipelines: Pipelines, detectors: Mapping[str, Detector]) -> dict[str, Rewriter]:
    """Pipelines share what they have in common."""
    bundles = {each.digest: each for own in pipelines.rewriters.values() for each in (own.rewriter, *own.guards)}
    guard = cache(lambda digest: load_guard(bundles[digest]))
    rewriter = cache(lambda digest, guards, detector: Rewriter(bundles[digest], list(map(guard, guards)), detector))
    return {
        name: rewriter(own.rewriter.digest, tuple(each.digest for each in own.guards), detectors[name])
        for name, own in pipelines.rewriters.items()
    }


def _stand_back() -> None:
    if sys.platform == "linux":  # elsewhere a priority is the whole process's
        own = threading.get_native_id()
        os.setpriority(os.PRIO_PROCESS, own, os.getpriority(os.PRIO_PROCESS, own) + _NICENESS)
