"""The labelled texts that a model may be trained on."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from lab.exclusions import tunable
from lab.files.examples import open_examples
from lab.files.options import LabelOptions, ReadOptions
from lab.files.rows import column_key, is_blank
from lab.training.labels import FOLDS, Labels
from labcore.engine.errors import BadInput
from labcore.store.home import Home
from testsets.examples import Example, Label, fingerprint
from testsets.near_copies import Ties

log = logging.getLogger(__name__)


def training_texts(
    home: Home,
    files: Sequence[str | Path],
    exclude: Sequence[str | Path],
    read: ReadOptions | None = None,
    labels: LabelOptions | None = None,
    seed: int = 0,
) -> tuple[list[Example], Labels]:
    with open_examples(files, read, labels) as given:
        return distinct(home, given(), exclude, read, labels, seed)


def distinct(
    home: Home,
    given: Iterable[Example],
    exclude: Sequence[str | Path],
    read: ReadOptions | None,
    labels: LabelOptions | None,
    seed: int,
) -> tuple[list[Example], Labels]:
    """Each text that may be tuned on, once, in an order that does not depend on the files'."""
    every = sorted(given, key=lambda each: (fingerprint(each.text), each.text, str(each.id), str(each.group)))
    allowed = tunable(home, every, exclude, read, labels)
    labels_of: dict[str, set[Label | None]] = defaultdict(set)
    kept: dict[str, tuple[Example, int]] = {}
    for example, cluster in zip(allowed, Ties(allowed).clusters, strict=True):  # repeats tie their groups first
        labels_of[key := fingerprint(example.text)].add(example.label)
        kept[key] = example, cluster
    pairs = [pair for key, pair in kept.items() if len(labels_of[key]) == 1]
    examples, clusters = [example for example, _ in pairs], [cluster for _, cluster in pairs]
    left_out = len(every) - len(allowed), len(allowed) - len(kept), len(kept) - len(pairs)
    log.info("Training on %d texts. Left out: %d excluded, %d repeats, %d with both labels.", len(pairs), *left_out)
    truth = Labels(np.array([each.label == "ai" for each in examples], bool), np.array(clusters, str), seed)
    truth.require(FOLDS)
    return examples, truth


def values_in(examples: Sequence[Example], column: str) -> list[str | None]:
    values = [example.columns.get(column_key(column)) for example in examples]
    if all(map(is_blank, values)):
        raise BadInput(f'--leave-out: the files have no column "{column}"')
    return [None if is_blank(value) else str(value) for value in values]
