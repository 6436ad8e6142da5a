import threading

import numpy as np
import pytest

from serving.scheduler import Scheduler


class Gated:
    """Echoes each window's first token, once the test lets it."""

    streams, padded, batch_tokens = 1, True, 40

    def __init__(self):
        self.begun, self.open, self.seen = threading.Event(), threading.Event(), []

    def run(self, batch):
        self.begun.set()
        self.open.wait(30)
        firsts = [int(tokens[0]) for tokens in batch]
        self.seen += firsts
        if -1 in firsts:
            raise RuntimeError("out of memory")
        return [[first] for first in firsts]


def windows(*firsts):
    return [np.full(10, first) for first in firsts]


@pytest.fixture
def network():
    return Gated()


@pytest.fixture
def scheduler(network):
    scheduler = Scheduler(network)
    yield scheduler
    scheduler.close()


def test_a_long_text_does_not_hold_up_a_short_one(network, scheduler):
    long = scheduler.submit(windows(*range(100)))
    network.begun.wait(30)
    short = scheduler.submit(windows(1000))
    network.open.set()
    assert (long.result(30), short.result(30)) == ([[n] for n in range(100)], [[1000]])
    assert network.seen.index(1000) < 8


def test_a_cancelled_request_is_dropped(network, scheduler):
    abandoned = scheduler.submit(windows(*range(100)))
    network.begun.wait(30)
    abandoned.cancel()
    network.open.set()
    assert scheduler.submit(windows(1000)).result(30) == [[1000]]
    assert network.seen == [0, 1, 2, 3, 1000]


def test_a_failed_batch_fails_its_request_and_no_later_one(network, scheduler):
    network.open.set()
    with pytest.raises(RuntimeError, match="out of memory"):
        scheduler.submit(windows(-1)).result(30)
    assert scheduler.submit(windows(1)).result(30) == [[1]]
