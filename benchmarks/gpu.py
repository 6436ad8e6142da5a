"""`--fast` on a GPU, beside the transformers pipeline there: `python -m benchmarks.gpu FILE...`"""

import argparse
from collections.abc import Callable
from functools import partial

import torch

from benchmarks import peers
from benchmarks.scoring import best_batch_size, compare
from benchmarks.workloads import read_texts, workloads
from lab.models.fast import largest_error
from lab.scoring import Scorer
from labcore.engine.detector import Score
from labcore.engine.hardware import cores
from labcore.store.home import Home

PIPELINE, EXACT = "pipeline", "exact"
_BATCH_SIZES = (16, 32, 64, 128, 256)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+")
    parser.add_argument("--detector", default="roberta-openai")
    parser.add_argument("--words", type=int, default=100_000, help="in each workload")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()

    exact, fast = (Scorer(Home.default(), given.detector, fast=each, cache=False) for each in (False, True))
    assert fast.fast
    print(f"{given.detector}: {fast.fast.route}, with {cores()} cores; median of {given.rounds} interleaved rounds")
    peer = peers.pipeline(exact.bundle.verified_source(), "cuda", torch.float16)
    for name, texts in workloads(read_texts(given.files, given.seed), given.words).items():
        size, true, rough = best_batch_size(peer, texts, _BATCH_SIZES), exact.score(texts), fast.score(texts)
        both = [(a, b) for a, b in zip(true, rough, strict=True) if isinstance(a, Score) and isinstance(b, Score)]
        tokens = sum(window.tokens for score, _ in both for window in score.windows)
        print(
            f"\n{name}: {len(texts)} texts, {tokens:,} tokens; the pipeline's batch size {size}; "
            f"largest error {largest_error(rough, true):.2g}; {sum(a.band != b.band for a, b in both)} bands flipped"
        )
        runs: dict[str, Callable[[], object]] = {
            PIPELINE: partial(peer, texts, size),
            EXACT: partial(exact.score, texts),
            "fast": partial(fast.score, texts),
        }
        print(compare(runs, [PIPELINE, EXACT], tokens, given.rounds), flush=True)


if __name__ == "__main__":
    main()
