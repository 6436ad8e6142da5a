"""What the instruments need of a detector's insides, and how they share out the cores."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from labcore.engine.hardware import cores
from labcore.engine.windows import Tokens


class Opened(Protocol):
    blank: int  # the token that hides a word
    blank_name: str
    readout: NDArray[np.float32]  # the last layer's weights, a row for each label

    def logits(self, tokens: Tokens, presence: Tensor) -> Tensor:
        """A row for each row of `presence`, which takes each token's embedding from the blank (0) to itself (1)."""

    def pooled(self, tokens: Tokens) -> NDArray[np.float32]:
        """The vector that the last layer reads."""


@contextmanager
def streams() -> Iterator[ThreadPoolExecutor]:
    """A thread to a core. That is faster than torch sharing out each product, and the sums keep one order."""
    threads = torch.get_num_threads()
    pool = ThreadPoolExecutor(cores(), initializer=torch.set_num_threads, initargs=(1,))
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)
