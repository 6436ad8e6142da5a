"""The real pairs that the built-in guards are fitted on, and the quarter of sources that is kept for measuring."""

import hashlib
import random
from collections.abc import Sequence
from pathlib import Path

from lab.files.pairs import Pair, open_pairs
from labcore.stats.groups import grouped

PERMISSIVE = ("edits/imbd", "edits/l2r", "edits/liang", "pairs/ats-eval", "pairs/hart", "pairs/outfox-dipper")
POLISH = "edits/apt-eval"
ALL = (*PERMISSIVE, POLISH, "pairs/detectrl")
PARAGRAPH = range(25, 201)  # words


def is_held_out(source: str) -> bool:
    return hashlib.sha256(source.encode()).digest()[0] % 4 == 1


def read(data: Path, name: str, held_out: bool) -> list[Pair]:
    with open_pairs(data / f"{name}.jsonl") as pairs:
        return [pair for pair in pairs if is_held_out(pair.source) == held_out]


def draw(data: Path, names: Sequence[str], held_out: bool, words: range = PARAGRAPH) -> list[Pair]:
    """A rewrite of each source. Polish comes in many degrees, so its sources give more."""
    drawn = []
    for name in names:
        fitting = (pair for pair in read(data, name, held_out) if len(pair.source.split()) in words)
        count = (3 if held_out else 2) if name == POLISH else 1
        for source, own in grouped(fitting, lambda pair: pair.source).items():
            drawn += random.Random(source).sample(own, min(count, len(own)))
    return drawn
