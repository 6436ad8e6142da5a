"""A causal language model on ONNX Runtime, continuing many prompts at once with a key-value cache.

The graph is one from onnxruntime-genai's builder. Its attention writes each row's keys and values in place, at that
row's own length, so rows need no padding and can leave the batch as they finish.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from labcore.engine.hardware import cores

Floats = NDArray[np.float32]
Cache = list[Floats]
"""The keys and the values of each layer: places in the batch, heads, tokens, width."""
Branch = tuple[int, int]
"""A place in a batch, and a token that follows what is there."""


class Decoder:
    def __init__(self, graph: Path, head_size: int, opening: Sequence[int] = ()) -> None:
        """`opening` is how the prompts begin, which is then read only once."""
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = cores()
        options.enable_mem_pattern = False
        options.log_severity_level = 3
        # Idle threads must leave the cores. Spinning longer gains nothing, and halves the speed on a busy machine.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        options.add_session_config_entry("session.intra_op.spin_duration_us", "50")
        self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        inputs = self._session.get_inputs()
        self._head_size = head_size
        self._past = [each for each in inputs if each.name.startswith("past_key_values.")]
        self._takes_positions = any(each.name == "position_ids" for each in inputs)
        self._opening, self._opened = list(opening), self._empty(1, len(opening))
        if opening:
            self._run(self._opened, np.array([opening]), np.array([len(opening)]))

    @property
    def bytes_per_token(self) -> int:
        return sum(part.nbytes for part in self._empty(1, 1))

    def start(self, prompts: Sequence[Sequence[int]], copies: int, room: int) -> Batch:
        """A row for each copy of each prompt, with room for that many more tokens."""
        cache, logits = self._empty(len(prompts) * copies, max(map(len, prompts)) + room), []
        for place, prompt in enumerate(prompts):
            known = self._known(prompt)
            for part, opened in zip(cache, self._opened, strict=True):
                part[place, :, :known] = opened[0, :, :known]
            row = [part[place : place + 1] for part in cache]
            logits.append(self._run(row, np.array([prompt[known:]]), np.array([len(prompt)]))[0])
        return Batch(self, cache, list(map(len, prompts)), logits, copies)

    def _known(self, prompt: Sequence[int]) -> int:
        """A text can merge with the opening's last token. One token is left to read in any case."""
        differing = (place for place, (a, b) in enumerate(zip(self._opening, prompt, strict=False)) if a != b)
        return min(next(differing, len(self._opening)), len(prompt) - 1)

    def _empty(self, places: int, tokens: int) -> Cache:
        return [np.zeros((places, each.shape[1], tokens, self._head_size), np.float32) for each in self._past]

    def _run(self, cache: Cache, tokens: NDArray[np.int64], lengths: NDArray[np.int64]) -> Floats:
        """Read each row's last tokens, which bring it to its length, and give the logits of the next."""
        binding = self._session.io_binding()
        binding.bind_cpu_input("input_ids", tokens)
        binding.bind_cpu_input("attention_mask", (np.arange(lengths.max()) < lengths[:, None]).astype(np.int64))
        if self._takes_positions:
            binding.bind_cpu_input("position_ids", lengths[:, None] + np.arange(-tokens.shape[1], 0))
        binding.bind_output("logits")
        for each, part in zip(self._past, cache, strict=True):
            place = ("cpu", 0, np.float32, part.shape, part.ctypes.data)
            binding.bind_input(each.name, *place)
            binding.bind_output(each.name.replace("past_key_values", "present"), *place)
        self._session.run_with_iobinding(binding)
        return np.array(binding.get_outputs()[0].numpy()[:, -1])


class Batch:
    """Rows that are being continued. Those that have had the same tokens so far share a place, and so its cost."""

    def __init__(self, decoder: Decoder, cache: Cache, lengths: list[int], logits: list[Floats], copies: int) -> None:
        self._decoder, self._cache, self._lengths, self._logits = decoder, cache, lengths, logits
        self._places = {row: row // copies for row in range(len(lengths) * copies)}

    @property
    def logits(self) -> dict[int, Floats]:
        """Of the next token, for each row that is left."""
        return {row: self._logits[place] for row, place in self._places.items()}

    def advance(self, tokens: Mapping[int, int]) -> None:
        """Give these rows their next token. The others leave."""
        branch_of = {row: (self._places[row], token) for row, token in tokens.items()}
        branches = self._placed(list(dict.fromkeys(branch_of.values())))
        self._places = {row: branches.index(branch) for row, branch in branch_of.items()}
        self._lengths = [self._lengths[parent] + 1 for parent, _ in branches]
        if branches:
            cache, following = [part[: len(branches)] for part in self._cache], [[token] for _, token in branches]
            self._logits = list(self._decoder._run(cache, np.array(following), np.array(self._lengths)))

    def _placed(self, branches: list[Branch]) -> list[Branch]:
        """In the first places, without a gap. One branch keeps its parent's place, and the others get copies of it."""
        staying = {branch[0]: branch for branch in branches if branch[0] < len(branches)}
        moving = (branch for branch in branches if staying.get(branch[0]) != branch)
        placed = [staying.get(place) or next(moving) for place in range(len(branches))]
        for place, (parent, _) in enumerate(placed):
            if place != parent:
                for part in self._cache:
                    part[place, :, : self._lengths[parent]] = part[parent, :, : self._lengths[parent]]
        return placed
