"""What a frozen backbone makes of each window of the training texts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from torch import nn

from lab.models.export import GRAPH, export
from labcore.engine.bundle import hash_folder
from labcore.engine.network import RUNTIME, ExactNetwork, run_windows
from labcore.engine.values import hash_json
from labcore.engine.windows import Splitter
from labcore.store.bulk import Arrays, Task, bulk_map
from labcore.store.home import Home
from labcore.store.progress import Tracker

Block = NDArray[np.float16]
"""A row for each window of a text: its token count, then its features. Half precision is ample for those."""

_CHUNK_CHARACTERS = 100_000


@dataclass(frozen=True)
class Windows:
    features: NDArray[np.float16]
    tokens: NDArray[np.float32]
    text: NDArray[np.intp]  # which text each window is from

    @property
    def share(self) -> NDArray[np.float64]:
        """Of its text's tokens."""
        return self.tokens / np.bincount(self.text, self.tokens)[self.text]


def extract(
    home: Home, module: nn.Module, splitter: Splitter, scope: object, texts: Sequence[str], track: Tracker
) -> Windows:
    """`scope` must name how the splitter makes tokens of a text. The features are cached, so a second run is quick."""
    with home.scratch() as folder:
        export(module.eval(), folder)
        network = ExactNetwork(folder / GRAPH)

        def compute(batch: Sequence[str]) -> list[Block]:
            splits = [splitter.split(text).windows for text in batch]
            features = iter(run_windows(network, [window.tokens for windows in splits for window in windows]))
            return [
                np.array([[window.weight, *next(features)] for window in windows], np.float16) for windows in splits
            ]

        task = Task(compute, hash_json([hash_folder(folder), scope, RUNTIME]), Arrays(), _CHUNK_CHARACTERS)
        with track("Reading the texts", len(texts)) as progress:
            blocks = [block for _, block in bulk_map(task, texts, str, home.cache, progress)]
    every = np.concatenate(blocks)
    owners = np.repeat(np.arange(len(blocks)), [len(block) for block in blocks])
    return Windows(every[:, 1:], every[:, 0].astype(np.float32), owners)
