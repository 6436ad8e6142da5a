"""Throughput beside the transformers pipeline and plain ONNX Runtime: `python -m benchmarks.scoring FILE...`"""

import argparse
import json
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks import peers
from benchmarks.workloads import lab, read_texts, seconds, send, workloads
from lab.cli.common import table
from lab.local_service import local_service
from lab.scoring import Scorer
from labcore.engine.detector import Score
from labcore.engine.hardware import cores, cpu_family
from labcore.store.home import Home

PIPELINE, PLAIN, EXACT = "transformers pipeline", "plain ONNX Runtime", "exact, Python"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+")
    parser.add_argument("--detector", default="roberta-openai")
    parser.add_argument("--words", type=int, default=12_000, help="in each workload")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--beside", default="starter", help="another detector to time on the exact path")
    given = parser.parse_args()

    exact, fast = (Scorer(Home.default(), given.detector, fast=each, cache=False) for each in (False, True))
    other = Scorer(Home.default(), given.beside, cache=False)
    source = exact.bundle.verified_source()
    print(f"{given.detector} on {cores()} cores of {cpu_family()}; median of {given.rounds} interleaved rounds")
    with tempfile.TemporaryDirectory() as scratch, local_service(exact.bundle) as service:
        folder = Path(scratch)
        rivals = {PIPELINE: peers.pipeline(source), PLAIN: peers.plain_onnx_runtime(source, folder)}
        command = partial(lab, "score", folder / "in.json", "--out", folder / "out.jsonl", "--no-cache")
        for name, texts in workloads(read_texts(given.files, given.seed), given.words).items():
            (folder / "in.json").write_text(json.dumps(texts))
            sizes = {rival: best_batch_size(peer, texts, (1, 2, 4, 8, 16, 32)) for rival, peer in rivals.items()}
            runs: dict[str, Callable[[], object]] = {
                **{rival: partial(peer, texts, sizes[rival]) for rival, peer in rivals.items()},
                EXACT: partial(exact.score, texts),
                "exact, command": partial(command, "--detector", given.detector),
                "exact, HTTP with 8 clients": partial(send, service.url, texts),
                "fast, Python": partial(fast.score, texts),
                "fast, command": partial(command, "--detector", given.detector, "--fast"),
                f"{given.beside}: exact, Python": partial(other.score, texts),
            }
            true, rough = ([s for s in each.score(texts) if isinstance(s, Score)] for each in (exact, fast))
            tokens = sum(window.tokens for score in true for window in score.windows)
            flips = sum(a.band != b.band for a, b in zip(true, rough, strict=True))
            print(f"\n{name}: {len(texts)} texts, {tokens:,} tokens; batch sizes {sizes}; fast flipped {flips} bands")
            print(compare(runs, [PIPELINE, PLAIN, EXACT], tokens, given.rounds), flush=True)


def best_batch_size(peer: peers.Peer, texts: Sequence[str], sizes: Sequence[int]) -> int:
    """Tried on the middle of the sorted texts, where batches are as even as they will be in the full run."""
    middle = sorted(texts, key=len)[len(texts) // 3 : 2 * len(texts) // 3 + 1]
    peer(middle[:2], 1)
    return min(sizes, key=lambda size: seconds(partial(peer, middle, size)))


def compare(runs: dict[str, Callable[[], object]], bases: Sequence[str], tokens: int, rounds: int) -> str:
    times = [{name: seconds(run) for name, run in runs.items()} for _ in range(rounds)]
    rows = [["", "tokens/s", *(f"x {base}" for base in bases)]]
    for name in runs:
        ratios = (median(each[base] / each[name] for each in times) for base in bases)
        rows.append([name, f"{tokens / median(each[name] for each in times):,.0f}", *(f"{r:.2f}" for r in ratios)])
    return table(rows)


if __name__ == "__main__":
    main()
