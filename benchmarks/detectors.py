"""Every built-in detector's speed, and the zero-shot ones beside plain transformers.

python -m benchmarks.detectors FILE...
"""

import argparse
from collections.abc import Sequence
from functools import partial
from typing import Any, get_args

import torch
from torch.nn.functional import cross_entropy

from benchmarks.workloads import read_texts, seconds, workloads
from lab import starter
from lab.cli.common import table
from lab.models import pretrained
from lab.models.zero_shot import OBSERVER
from lab.scoring import Scorer
from labcore.engine.detector import Score, tokens_of
from labcore.engine.hardware import cores, cpu_family
from labcore.engine.settings import ZeroShot
from labcore.engine.windows import Tokens
from labcore.store.home import Home


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+")
    parser.add_argument("--words", type=int, default=4_000)
    parser.add_argument("--also", nargs="*", default=[], help="stored detectors besides the built-in ones")
    given = parser.parse_args()
    texts = workloads(read_texts(given.files, seed=1), given.words)["mixed"]
    words = sum(len(text.split()) for text in texts)
    torch.set_num_threads(cores())
    rows: list[list[Any]] = [["", "words/s", "x transformers", "largest difference"]]
    for name in ("starter", "starter-edits", "roberta-openai", *starter.ZERO_SHOT, *given.also):
        scorer = Scorer(Home.default(), name, cache=False)
        scorer.score(texts[:1])
        scores: list[Any] = []
        ours = seconds(partial(lambda into, each: into.extend(each.score(texts)), scores, scorer))
        method = scorer.bundle.spec.signature.method
        beside = _beside(method, scorer, texts, scores, ours) if method in get_args(ZeroShot) else [None, None]
        rows.append([name, f"{words / ours:,.0f}", *beside])
    print(f"{len(texts)} texts, {words:,} words, on {cores()} cores of {cpu_family()}\n{table(rows)}")


def _beside(method: str, scorer: Scorer, texts: Sequence[str], scores: Sequence[Score], ours: float) -> list[str]:
    """The peer is handed the same windows, already tokenised."""
    source, windows = scorer.bundle.verified_source(), tokens_of(scorer.exact.split_all(texts))
    models = [pretrained.load_language_model(each) for each in (source, source / OBSERVER) if each.is_dir()]
    _by_the_paper(method, models, windows[0])
    theirs: list[float] = []
    taken = seconds(lambda: theirs.extend(_by_the_paper(method, models, each) for each in windows))
    raw = [scorer.bundle.settings.calibration.undo(window.log_odds) for score in scores for window in score.windows]
    differences = [abs(a - b) for a, b, window in zip(raw, theirs, windows, strict=True) if len(window) > 1]
    return [f"{taken / ours:.2f}", f"{max(differences):.1g}"]


@torch.inference_mode()
def _by_the_paper(method: str, models: Sequence[Any], window: Tokens) -> float:
    ids = torch.from_numpy(window)
    logits = [model(ids[None], use_cache=False).logits[0, :-1] for model in models]
    surprisal = cross_entropy(logits[0], ids[1:])
    if method == "likelihood":
        return -surprisal.item()
    if method == "binoculars":
        return -(surprisal / cross_entropy(logits[0], logits[1].softmax(1))).item()
    logs, chances = logits[0].log_softmax(1), logits[-1].softmax(1)
    mean = (chances * logs).sum(1)
    variance = (chances * logs.square()).sum(1) - mean.square()
    return float((-surprisal * len(mean) - mean.sum()) / variance.sum().sqrt())


if __name__ == "__main__":
    main()
