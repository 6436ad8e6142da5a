"""What drafts a rewriter's candidates: a local model, a server, or rules.

[drafts] = load_writer(bundle).draft(["Some text."], count=4, seed=0)
"""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import batched, islice, product
from typing import Protocol

import numpy as np
from tokenizers import Tokenizer

from labcore.engine.bundle import TOKENIZER, Bundle
from labcore.engine.completions import Completion, Server
from labcore.engine.decoder import Decoder, Floats
from labcore.engine.errors import check_time
from labcore.engine.framing import Framing, room_for
from labcore.engine.restyle import Rates, restyle
from labcore.engine.rewriter import SLOT, Local, Remote, RewriterSettings, RewriterSpec, Sampling
from labcore.engine.values import hash_json

GENERATE = "generate"
TOP_K = 50

_CACHE_BYTES = 500_000_000  # of keys and values, beyond which texts take turns
_REQUESTS_AT_ONCE = 8


class Writer(Protocol):
    def draft(self, texts: Sequence[str], count: int, seed: int, deadline: float = math.inf) -> list[list[Completion]]:
        """`count` drafts of each text. TimeoutError once `time.monotonic()` passes the deadline."""


def load_writer(bundle: Bundle) -> Writer:
    spec = bundle.spec_of("rewriter", RewriterSpec)
    with bundle.verifying():
        if isinstance(spec.signature, Local):
            return LocalWriter(bundle, spec.signature, spec.settings)
        if isinstance(spec.signature, Remote):
            return RemoteWriter(spec.signature, spec.settings)
        return RuleWriter(spec.signature.rates)


class LocalWriter:
    def __init__(self, bundle: Bundle, signature: Local, settings: RewriterSettings) -> None:
        assert settings.prompt
        self.framing = Framing(Tokenizer.from_file(str(bundle.path / TOKENIZER)), signature, settings.prompt.stop)
        opening = self.framing.encode(signature.template.partition(SLOT)[0])
        self.decoder = Decoder(bundle.path / bundle.manifest.graphs[GENERATE], signature.head_size, opening)
        self._sampling = settings.sampling

    def draft(self, texts: Sequence[str], count: int, seed: int, deadline: float = math.inf) -> list[list[Completion]]:
        longest = max(map(self.framing.places, texts))
        step = max(1, _CACHE_BYTES // (longest * count * self.decoder.bytes_per_token))
        turns = batched(texts, step, strict=False)
        return [drafts for turn in turns for drafts in self._draft(turn, count, seed, deadline)]

    def _draft(self, texts: Sequence[str], count: int, seed: int, deadline: float) -> list[list[Completion]]:
        framing = self.framing
        own = list(map(framing.encode, texts))
        batch = self.decoder.start(list(map(framing.prompt, texts)), count, room_for(max(map(len, own))))
        dice = [np.random.default_rng(_seed(seed, text, number)) for text, number in product(texts, range(count))]
        written: list[list[int]] = [[] for _ in dice]
        while rows := batch.logits:
            check_time(deadline)
            for row, logits in rows.items():
                written[row].append(sample(logits, own[row // count], self._sampling, dice[row]))
            batch.advance({r: written[r][-1] for r in rows if framing.goes_on(written[r], own[r // count])})
        drafts = map(framing.draft, written)
        return [list(islice(drafts, count)) for _ in texts]


def sample(logits: Floats, own: list[int], sampling: Sampling, dice: np.random.Generator) -> int:
    """A bias toward the text's `own` tokens, then temperature, top-k and top-p, as transformers orders them."""
    if sampling.copy_bias:
        logits = logits.copy()
        logits[own] += sampling.copy_bias
    if not sampling.temperature:
        return int(logits.argmax())
    likely = np.argpartition(logits, -TOP_K)[-TOP_K:]
    likely = likely[np.lexsort((likely, -logits[likely]))]
    totals = np.exp((logits[likely].astype(float) - logits[likely[0]]) / sampling.temperature).cumsum()
    kept = totals[np.searchsorted(totals, sampling.top_p * totals[-1])]
    return int(likely[np.searchsorted(totals, dice.random() * kept)])


class RemoteWriter:
    def __init__(self, signature: Remote, settings: RewriterSettings) -> None:
        assert settings.prompt
        self._server, self._prompt = Server(signature), settings.prompt
        self._options = settings.sampling.model_dump(exclude={"copy_bias"})
        self._options |= {"stop": list(self._prompt.stop)} if self._prompt.stop else {}

    def draft(self, texts: Sequence[str], count: int, seed: int, deadline: float = math.inf) -> list[list[Completion]]:
        # A request for each draft, since several servers ignore `n`.
        def one(job: tuple[str, int]) -> Completion:
            room = room_for(len(job[0].encode()) // 3)
            return self._server.complete(
                self._prompt.of(job[0]), room, deadline, seed=_seed(seed, *job), **self._options
            )

        with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
            drafts = pool.map(one, product(texts, range(count)))
            return [list(islice(drafts, count)) for _ in texts]


class RuleWriter:
    def __init__(self, rates: Rates) -> None:
        self._rates = rates

    def draft(self, texts: Sequence[str], count: int, seed: int, deadline: float = math.inf) -> list[list[Completion]]:
        return [
            [Completion(text=restyle(text, self._rates, _seed(seed, text, n)), finished=True) for n in range(count)]
            for text in texts
        ]


def _seed(seed: int, text: str, number: int) -> int:
    """Of one draft, so that it does not depend on what else is drafted."""
    return int(hash_json([seed, text, number])[:7], 16)
