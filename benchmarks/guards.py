"""The built-in guards on held-out pairs, beside a plain NLI model: `python -m benchmarks.guards DATA`

DATA is as for `lab.starter.rebuild_guards`, and the judge of readability must be stored as `cola`.
"""

import argparse
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from random import Random

import numpy as np
import torch

from benchmarks.workloads import seconds
from guards.guard import Guard
from guards.loading import load_guard
from lab.cli.common import table, track
from lab.distil.planted import PLANTERS, plant
from lab.files.pairs import Pair
from lab.judges.judge import Judge, Judgement
from lab.models import pretrained
from lab.models.catalogue import find_model
from lab.starter import pairs, rebuild_guards
from labcore.engine.hardware import cores
from labcore.stats.rates import Rate
from labcore.store.home import Home

TIMED_WORDS = range(105, 136)


class Baseline:
    """The same NLI model in transformers, on the whole paragraphs, in both directions."""

    def __init__(self, home: Home) -> None:
        source = find_model(home, "meaning-student").verified_source()
        self.tokenizer, self.model = pretrained.load_tokenizer(source), pretrained.load_model(source)

    @torch.inference_mode()
    def risk(self, source: str, rewrite: str) -> float:
        inputs = self.tokenizer(
            [source, rewrite], [rewrite, source], truncation=True, padding=True, return_tensors="pt"
        )
        return -float(self.model(**inputs).logits.log_softmax(1)[:, self.model.config.label2id["entailment"]].min())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--planted", type=int, default=60)
    given, home = parser.parse_args(), Home.default()
    torch.set_num_threads(cores())
    guards = {task: load_guard(find_model(home, task)) for task in ("meaning", "readability")}
    drawn, baseline = pairs.draw(given.data, pairs.ALL, held_out=True), Baseline(home)
    polish = [
        p for p in pairs.read(given.data, pairs.POLISH, held_out=True) if p.row.cells["degree"] == "extreme_minor"
    ]
    _show(speed(guards, baseline, [pair for pair in drawn if len(pair.source.split()) in TIMED_WORDS][::2]))
    _show(meaning(home, guards["meaning"], baseline, drawn))
    _show(readability(home, guards["readability"], drawn))
    _show(polished(guards, polish, given.planted))


def _show(rows: list[list[object]]) -> None:
    print(table(rows, left=3), end="\n\n", flush=True)


def speed(guards: dict[str, Guard], baseline: Baseline, timed: Sequence[Pair]) -> list[list[object]]:
    """Each pair goes through each in turn, with nothing remembered of its source."""
    runs: dict[str, Callable[[Pair], object]] = {
        "baseline": lambda pair: baseline.risk(pair.source, pair.rewrite),
        **{task: partial(_afresh, guard) for task, guard in guards.items()},
    }
    times = np.array([[seconds(partial(run, pair)) for run in runs.values()] for pair in timed])[1:]
    past_facts = np.array([not _by_facts(guards["meaning"], pair) for pair in timed])[1:]
    return [
        [f"{name}, {len(own)} pairs{which}", f"{1000 * mean:.0f} ms", f"{own[:, 0].mean() / mean:.1f}x"]
        for which, own in (("", times), (" that facts pass", times[past_facts]))
        for name, mean in zip(runs, own.mean(0), strict=True)
    ]


def meaning(home: Home, guard: Guard, baseline: Baseline, drawn: Sequence[Pair]) -> list[list[object]]:
    failed = _failed(home, "meaning-judge", [(pair.source, pair.rewrite) for pair in drawn])
    rejected = np.array([not _afresh(guard, pair) for pair in drawn])
    risks = np.array([baseline.risk(pair.source, pair.rewrite) for pair in drawn])
    same_catch = risks >= np.sort(risks[failed])[::-1][rejected[failed].sum() - 1]
    found = {"meaning": rejected, "its facts alone": [_by_facts(guard, pair) for pair in drawn], "baseline": same_catch}
    return _rates(found, failed, [pair.source for pair in drawn])


def readability(home: Home, guard: Guard, drawn: Sequence[Pair]) -> list[list[object]]:
    both = [each for pair in drawn for each in ((pair.source, pair.rewrite), (pair.rewrite, pair.source))]
    failed, sources = _failed(home, rebuild_guards.JUDGE, both), [pair.source for pair in drawn]
    rejected = np.array([not guard.check(source, [rewrite])[0].passed for source, rewrite in both])
    return [
        *_rates({"readability": rejected[::2]}, failed[::2], sources),
        *_rates({"readability, reversed": rejected[1::2]}, failed[1::2], sources)[1:],
    ]


def polished(guards: dict[str, Guard], polish: Sequence[Pair], planted: int) -> list[list[object]]:
    """Changes are planted in sources, and in those of their polished copies that had passed."""
    passed = {task: np.array([_afresh(guard, pair) for pair in polish]) for task, guard in guards.items()}
    passed["both"] = passed["meaning"] & passed["readability"]
    sources = [pair.source for pair in polish]
    rows: list[list[object]] = [[f"light polish passed by {k}", Rate.among(v, sources), ""] for k, v in passed.items()]
    sound = {pair.rewrite: pair.source for pair, own in zip(polish, passed["meaning"], strict=True) if own}
    for kind, planter in PLANTERS["meaning"].items():
        caught = []
        for source_of in ({source: source for source in sources}, sound):
            changed = plant(planter, Random(0).sample(sorted(source_of), len(source_of)), planted, seed=0)
            hits = [not guards["meaning"].check(source_of[text], [own])[0].passed for text, own in changed.items()]
            caught.append(Rate.among(hits, [source_of[text] for text in changed]))
        rows.append([f"{kind}, in a source and in polish", *caught])
    return rows


def _afresh(guard: Guard, pair: Pair) -> bool:
    guard.read.cache_clear()
    return guard.check(pair.source, [pair.rewrite])[0].passed


def _by_facts(guard: Guard, pair: Pair) -> bool:
    return bool(guard.screen(guard.read(pair.source), guard.read(pair.rewrite)))


def _failed(home: Home, judge: str, texts: Sequence[tuple[str, str]]) -> np.ndarray:
    judgements = Judge(home, find_model(home, judge), track=track).label(texts)
    return np.array([not isinstance(each, Judgement) or each.failed for each in judgements])


def _rates(
    found: dict[str, Sequence[bool] | np.ndarray], failed: np.ndarray, sources: Sequence[str]
) -> list[list[object]]:
    rows: list[list[object]] = [
        [name, *(Rate.among(np.compress(side, own), np.compress(side, sources)) for side in (failed, ~failed))]
        for name, own in found.items()
    ]
    return [["", "judge's failures caught", "good rewrites rejected"], *rows]


if __name__ == "__main__":
    main()
