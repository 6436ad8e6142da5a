"""Rewrites for requests, kept out of the way of scans.

All rewriting runs on one thread at a low priority, which the threads that it starts inherit. It has the cores while
they are idle, and a scan takes them at once. Requests take turns by the paragraph.
"""

import asyncio
import math
import os
import sys
import threading
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from guards.loading import load_guard
from labcore.engine.blocks import Block
from labcore.engine.detector import Detector
from serving.pipelines import Guarded
from serving.rewriting.results import Paragraph, Rewrite
from serving.rewriting.rewriter import Rewriter

_NICENESS = 10


class Desk:
    """A rewriter is loaded for its first request, which a deploy sends. Pipelines share what they have in common."""

    def __init__(self, rewriters: Mapping[str, Guarded], detectors: Mapping[str, Detector]) -> None:
        self._thread = ThreadPoolExecutor(1, initializer=_stand_back)
        self._guarded, self._detectors, self._loaded = rewriters, detectors, dict[str, Rewriter]()
        bundles = {each.digest: each for own in rewriters.values() for each in (own.rewriter, *own.guards)}
        guard = cache(lambda digest: load_guard(bundles[digest]))
        self._load = cache(lambda digest, guards, detector: Rewriter(bundles[digest], [*map(guard, guards)], detector))

    async def rewrite(self, pipeline: str, text: str, seed: int, seconds: float) -> Rewrite:
        if pipeline not in self._loaded:
            own = self._guarded[pipeline]
            parts = own.rewriter.digest, tuple(each.digest for each in own.guards), self._detectors[pipeline]
            self._loaded[pipeline] = await asyncio.wrap_future(self._thread.submit(self._load, *parts))
        rewriter, deadline = self._loaded[pipeline], time.monotonic() + seconds
        found = await asyncio.to_thread(rewriter.split, text)
        return rewriter.join(text, [await self._turn(rewriter, text, each, seed, deadline) for each in found], seed)

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    async def _turn(self, rewriter: Rewriter, text: str, block: Block, seed: int, deadline: float) -> Paragraph:
        if block.kind == "paragraph" and (left := deadline - time.monotonic()) > 0:
            queued = self._thread.submit(rewriter.paragraph, text, block, seed, deadline)
            try:
                await asyncio.wait([answer := asyncio.wrap_future(queued)], timeout=left)
            finally:
                never_began = queued.cancel()
            if not never_began:
                return await answer
        return rewriter.paragraph(text, block, seed, deadline=-math.inf)  # which needs no model


def _stand_back() -> None:
    if sys.platform == "linux":  # elsewhere a priority is the whole process's
        own = threading.get_native_id()
        os.setpriority(os.PRIO_PROCESS, own, os.getpriority(os.PRIO_PROCESS, own) + _NICENESS)
