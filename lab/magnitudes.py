"""Edits and their originals as labelled texts, each edit with how far it moved: 1 - the cosine of their embeddings.

examples = read_edits(home, ["edits.jsonl", "labelled.csv"])
"""

import json
import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from lab.files.examples import group_in, label_in, open_examples
from lab.files.options import LabelOptions, PairOptions, ReadOptions
from lab.files.output import check_destination, write_rows
from lab.files.pairs import Pair, holds_pairs, open_pairs
from lab.files.rows import is_blank
from lab.models.catalogue import EMBEDDER, find_model
from labcore.engine.embeddings import Embedder, EmbedderSpec
from labcore.engine.errors import BadInput
from labcore.engine.network import exact_scope
from labcore.engine.values import Value
from labcore.store.bulk import Task, bulk_map
from labcore.store.home import Home
from labcore.store.progress import Tracker, untracked
from testsets.examples import MAGNITUDE, Example, fingerprint

log = logging.getLogger(__name__)

_PIECE_WORDS = 180  # about the 256 tokens that sentence embedders are trained on
_CHUNK_CHARACTERS = 200_000
_CARRIED = ("source", "editor", "generator", "degree", "domain")


class EditsSummary(Value):
    out: Path
    originals: int
    edits: int
    others: int
    median_magnitude: float


def read_edits(
    home: Home,
    files: Sequence[str | Path],
    embedder: str = EMBEDDER,
    read: ReadOptions | None = None,
    labels: LabelOptions | None = None,
    columns: PairOptions | None = None,
    track: Tracker = untracked,
    cache: bool = True,
) -> list[Example]:
    """A file holds pairs, or labelled texts. An original is human, and shares a group with all of its edits."""
    paired = [file for file in files if file == "-" or holds_pairs(file, read, columns)]
    with open_examples([file for file in files if file not in paired], read, labels) as given:
        examples = list(given())
    pairs = [pair for file in paired for pair in _sound_pairs(file, read, labels or LabelOptions(), columns)]
    if same := sum(fingerprint(pair.rewrite) == fingerprint(pair.source) for pair in pairs):
        log.warning("Left out %d edits that change no word of their original.", same)
    for pair, magnitude in zip(pairs, _magnitudes(home, embedder, pairs, track, cache), strict=True):
        carried = {key: pair.row.cells[key] for key in _CARRIED if not is_blank(pair.row.cells.get(key))}
        own = {key: str(value) for key, value in carried.items() if key in ("source", "domain")}
        group = group_in(pair.row.cells.get("group")) or fingerprint(pair.source)
        examples.append(original := Example(None, pair.source, "human", group, own | {MAGNITUDE: 0.0}))
        if fingerprint(pair.rewrite) != fingerprint(pair.source):  # a text cannot have both labels
            described = {key: str(value) for key, value in carried.items()} | {MAGNITUDE: magnitude}
            examples.append(replace(original, text=pair.rewrite, label="ai", columns=described))
    return list({(each.text, each.label, each.group): each for each in examples}.values())


def label_edits(
    home: Home,
    files: Sequence[str | Path],
    out: Path,
    embedder: str = EMBEDDER,
    *,
    read: ReadOptions | None = None,
    labels: LabelOptions | None = None,
    columns: PairOptions | None = None,
    cache: bool = True,
    track: Tracker = untracked,
) -> EditsSummary:
    """Write them as rows that `lab sets build` takes."""
    check_destination(out, *files)
    examples = read_edits(home, files, embedder, read, labels, columns, track, cache)
    moved = edit_magnitudes(examples)
    written = {"text": str, "label": str, "group": str, MAGNITUDE: float, **dict.fromkeys(_CARRIED, str)}
    write_rows(out, written, ({**each.columns, **asdict(each), MAGNITUDE: each.magnitude} for each in examples))
    originals = sum(each.label == "human" and each.magnitude is not None for each in examples)
    return EditsSummary(
        out=out,
        originals=originals,
        edits=len(moved),
        others=len(examples) - originals - len(moved),
        median_magnitude=float(np.median(moved)),
    )


def edit_magnitudes(examples: Sequence[Example]) -> list[float]:
    moved = [each.magnitude for each in examples if each.label == "ai" and each.magnitude is not None]
    if not any(moved):
        raise BadInput("the files hold no edit. A file of edits has the columns `original` and `text`.")
    return moved


def _sound_pairs(
    file: str | Path, read: ReadOptions | None, labels: LabelOptions, columns: PairOptions | None
) -> Iterator[Pair]:
    """With each one's group under that name."""
    with open_pairs(file, read, columns) as pairs:
        group = pairs.table.column(labels.group_column, ["group"])
        label = pairs.table.column(labels.label_column if pairs.table.has(labels.label_column) else None, ["label"])
        for pair in pairs:
            if label and label_in(pair.row.cells.get(label), labels) == "human":
                raise BadInput(
                    f"{pairs.table.name}, {pair.row.where}: it is labelled human, and a pair is a model's edit\n"
                    "Put people's own revisions in a file of labelled texts, without a column of originals."
                )
            if pair.error or not (pair.source.strip() and pair.rewrite.strip()):
                raise BadInput(f"{pairs.table.name}, {pair.error or f'{pair.row.where}: one of its texts is empty'}")
            cells = {**pair.row.cells, "group": pair.row.cells.get(group or "")}
            yield replace(pair, row=replace(pair.row, cells=cells))


def _magnitudes(home: Home, name: str, pairs: Sequence[Pair], track: Tracker, cache: bool) -> list[float]:
    if not pairs:
        return []
    bundle = find_model(home, name)
    signature = bundle.spec_of("embedder", EmbedderSpec).signature
    bundle.verify()
    embedder = lru_cache(lambda: Embedder(bundle, signature))

    def compute(encoded: Sequence[str]) -> list[float]:
        cut = [_in_pieces(*json.loads(each)) for each in encoded]
        distinct = list(dict.fromkeys(piece for sides in cut for side in sides for piece in side))
        vectors = dict(zip(distinct, (each.sentence for each in embedder().embed(distinct)), strict=True))
        means = ([np.mean([vectors[piece] for piece in side], 0, float) for side in sides] for sides in cut)
        return [round(max(0.0, 1 - float(a @ b / np.sqrt((a @ a) * (b @ b)))), 6) for a, b in means]

    task = Task(compute, f"{exact_scope(bundle.digest)} magnitude", TypeAdapter(float), _CHUNK_CHARACTERS)
    with track("Measuring the edits", len(pairs)) as progress:
        found = bulk_map(
            task, pairs, lambda pair: json.dumps([pair.source, pair.rewrite]), home.cache if cache else None, progress
        )
        return [magnitude for _, magnitude in found]


def _in_pieces(*texts: str) -> list[list[str]]:
    """Each in as many equal pieces as the longer needs, so that none is cut short and both are cut alike."""
    words = [text.split() for text in texts]
    count = math.ceil(max(map(len, words)) / _PIECE_WORDS)
    cuts = [[len(each) * number // count for number in range(count + 1)] for each in words]
    return [
        [" ".join(each[start:end]) for start, end in pairwise(own) if end > start]
        for each, own in zip(words, cuts, strict=True)
    ]
