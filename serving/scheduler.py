"""Shares the cores among the requests in flight.

Each stream builds its next batch by taking a window from every waiting request in turn. Short texts
then share batches, and a long one does not hold up the others.
"""

import threading
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field

from labcore.engine.network import Logits, Network, fits
from labcore.engine.windows import Tokens


@dataclass
class _Job:
    windows: Sequence[Tokens]
    future: Future[list[Logits]] = field(default_factory=Future)
    taken: int = 0
    logits: dict[int, Logits] = field(default_factory=dict)


class Scheduler:
    def __init__(self, network: Network) -> None:
        self._network = network
        self._jobs: deque[_Job] = deque()
        self._changed = threading.Condition()
        self._closing = False
        self._streams = [threading.Thread(target=self._work, daemon=True) for _ in range(network.streams)]
        self._running = 0  # windows that streams are working on
        for stream in self._streams:
            stream.start()

    def submit(self, windows: Sequence[Tokens]) -> Future[list[Logits]]:
        """Each window's logits, in order. Cancelling the future drops the windows not yet begun."""
        job = _Job(windows)
        if not windows:
            job.future.set_result([])
            return job.future
        with self._changed:
            self._jobs.append(job)
            self._changed.notify_all()
        return job.future

    def close(self) -> None:
        """Finish what was submitted, then stop."""
        with self._changed:
            self._closing = True
            self._changed.notify_all()
        for stream in self._streams:
            stream.join()

    def _work(self) -> None:
        while places := self._next_batch():
            outcome: list[Logits] | Exception
            try:
                outcome = self._network.run([job.windows[index] for job, index in places])
            except Exception as error:  # for the requests to raise; the stream must live on
                outcome = error
            with self._changed:
                self._running -= len(places)
                for row, (job, index) in enumerate(places):
                    _deliver(job, index, outcome if isinstance(outcome, Exception) else outcome[row])

    def _next_batch(self) -> list[tuple[_Job, int]]:
        places: list[tuple[_Job, int]] = []
        with self._changed:
            while not places and (self._jobs or not self._closing):
                self._changed.wait_for(lambda: self._jobs or self._closing)
                places = self._take()
            self._running += len(places)
        return places

    def _take(self) -> list[tuple[_Job, int]]:
        waiting = sum(len(job.windows) - job.taken for job in self._jobs)
        share = -(-(waiting + self._running) // len(self._streams))  # leave the other streams theirs
        places: list[tuple[_Job, int]] = []
        batch: list[Tokens] = []
        passed_over: list[_Job] = []
        while self._jobs and len(batch) < share:
            job = self._jobs.popleft()
            if job.future.done():
                continue
            if not fits(self._network, batch, job.windows[job.taken]):
                passed_over.append(job)
                continue
            places.append((job, job.taken))
            batch.append(job.windows[job.taken])
            job.taken += 1
            if job.taken < len(job.windows):
                self._jobs.append(job)
        self._jobs.extendleft(reversed(passed_over))
        return places


def _deliver(job: _Job, index: int, outcome: Logits | Exception) -> None:
    with suppress(InvalidStateError):  # it was cancelled, or another of its batches failed
        if isinstance(outcome, Exception):
            job.future.set_exception(outcome)
            return
        job.logits[index] = outcome
        if len(job.logits) == len(job.windows):
            job.future.set_result([job.logits[i] for i in range(len(job.windows))])
