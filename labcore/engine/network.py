"""Running windows through a graph: which go together, and on what."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Protocol

import numpy as np
import onnxruntime
import tokenizers
from numpy.typing import NDArray

from labcore.engine.hardware import cores, cpu_family
from labcore.engine.windows import Tokens

RUNTIME = f"onnxruntime {onnxruntime.__version__} fp32"

# Larger batches fall out of the CPU's cache, and smaller ones wait for the weights to be read.
BATCH_TOKENS = 512
# With whole vectors only, a token's place in a sum does not depend on how long its neighbours are.
_LANES = 16

Logits = list[float]


def exact_scope(digest: str) -> str:
    """All that the bits of a bundle's answer depend on, apart from the text."""
    return f"{digest} {RUNTIME} tokenizers {tokenizers.__version__} {cpu_family()}"


class Network(Protocol):
    """A back end. `streams` threads may call `run` at once."""

    @property
    def streams(self) -> int: ...

    @property
    def padded(self) -> bool:
        """Whether windows of different lengths can share a batch."""

    @property
    def batch_tokens(self) -> int: ...

    def run(self, batch: Sequence[Tokens]) -> list[Logits]: ...


class ExactNetwork:
    """ONNX Runtime, fp32, CPU. A batch to a core is faster than cores sharing a batch, unless some would idle."""

    batch_tokens = BATCH_TOKENS

    def __init__(self, graph: Path, threads: int | None = None, threads_per_batch: int = 1) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads_per_batch
        options.enable_mem_pattern = False  # it keeps a plan for every shape that it has seen
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(
            graph,
            options,
            providers=["CPUExecutionProvider"],
            disabled_optimizers=["SkipLayerNormFusion"],  # the fused kernel is the slower one
        )
        self.streams = max(1, (threads or cores()) // threads_per_batch)
        self.padded = len(self._session.get_inputs()) > 1

    def run(self, batch: Sequence[Tokens]) -> list[Logits]:
        logits: list[Logits] = self.outputs(batch).tolist()
        return logits

    def outputs(self, batch: Sequence[Tokens]) -> NDArray[np.float32]:
        return np.asarray(self._session.run(None, graph_inputs(batch, self.padded))[0])


def graph_inputs(batch: Sequence[Tokens], padded: bool) -> dict[str, Tokens]:
    if not padded:
        return {"input_ids": np.stack(batch)}
    lengths = np.array([len(tokens) for tokens in batch])
    mask = np.arange(-(-lengths.max() // _LANES) * _LANES) < lengths[:, None]
    ids = np.zeros(mask.shape, np.int64)
    ids[mask] = np.concatenate(batch)
    return {"input_ids": ids, "attention_mask": mask.astype(np.int64)}


def fits(network: Network, batch: Sequence[Tokens], tokens: Tokens) -> bool:
    """Whether one more window should join a batch."""
    lengths = {len(tokens), *map(len, batch)}
    small = max(lengths) * (len(batch) + 1) <= network.batch_tokens
    return not batch or (small and (network.padded or len(lengths) == 1))


def run_windows(network: Network, windows: Sequence[Tokens]) -> list[Logits]:
    return in_batches(network, network.run, windows)


def in_batches[Output](
    network: Network, run: Callable[[Sequence[Tokens]], Iterable[Output]], windows: Sequence[Tokens]
) -> list[Output]:
    """Each window's output, in order, with every stream kept busy."""
    batches = list(_batches(network, windows))
    outputs: dict[int, Output] = {}
    with ThreadPoolExecutor(network.streams) as pool:
        answers = pool.map(run, ([windows[index] for index in batch] for batch in batches))
        for batch, answer in zip(batches, answers, strict=True):
            outputs.update(zip(batch, answer, strict=True))
    return [outputs[index] for index in range(len(windows))]


def _batches(network: Network, windows: Sequence[Tokens]) -> Iterator[list[int]]:
    """Longest first, and smaller toward the end, so that the streams finish together."""
    left = sum(map(len, windows))
    batch: list[int] = []
    members: list[Tokens] = []
    for index in sorted(range(len(windows)), key=lambda i: -len(windows[i])):
        size = sum(map(len, members))
        if batch and (size * network.streams > left or not fits(network, members, windows[index])):
            yield batch
            batch, members = [], []
        batch.append(index)
        members.append(windows[index])
        left -= len(windows[index])
    if batch:
        yield batch
