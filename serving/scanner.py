"""Scoring for requests: the engine's three steps, with the middle one shared among them."""

import asyncio
import logging
from collections.abc import Sequence

from labcore.engine.detector import Detector, Failure, Provenance, tokens_of
from serving.metrics import Metrics
from serving.scheduler import Scheduler
from serving.schema import FailedScan, Scan
from serving.score_log import ScoreLog

log = logging.getLogger(__name__)

# Tokenising more than this would hold up the event loop. For less, a thread costs more than it saves.
_INLINE_CHARACTERS = 20_000


class Scanner:
    def __init__(
        self, detector: Detector, provenance: Provenance, metrics: Metrics, score_log: ScoreLog | None
    ) -> None:
        self.detector, self.provenance, self._metrics, self._score_log = detector, provenance, metrics, score_log
        self._scheduler = Scheduler(detector.network)
        self._large = asyncio.Lock()  # tokenising takes a hundred times a text's size in memory

    async def scan(
        self, texts: Sequence[str], ids: Sequence[str | int], pipeline: str, probe: bool
    ) -> list[Scan | FailedScan]:
        if sum(map(len, texts)) <= _INLINE_CHARACTERS:
            splits = self.detector.split_all(texts)
        else:
            async with self._large:
                splits = await asyncio.to_thread(self.detector.split_all, texts)
        logits = await asyncio.wrap_future(self._scheduler.submit(tokens_of(splits)))
        results = [
            FailedScan(id=id_, error=answer.error)
            if isinstance(answer, Failure)
            else Scan(id=id_, pipeline=pipeline, **dict(answer))
            for id_, answer in zip(ids, self.detector.conclude_all(splits, logits), strict=True)
        ]
        if not probe:
            self._record([(text, scan) for text, scan in zip(texts, results, strict=True) if isinstance(scan, Scan)])
        return results

    def close(self) -> None:
        self._scheduler.close()

    def _record(self, scans: Sequence[tuple[str, Scan]]) -> None:
        for _, scan in scans:
            self._metrics.texts.labels(scan.band, scan.pipeline).inc()
            self._metrics.tokens.inc(sum(window.tokens for window in scan.windows))
        try:
            if self._score_log:
                self._score_log.append(scans, self.provenance)
        except OSError as error:  # a full disk should cost the log, not the user's answer
            self._metrics.unlogged.inc()
            log.error("The score log missed %d texts: %s", len(scans), error)
