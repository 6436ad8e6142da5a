"""Pairs with a judge's labels or the user's, in splits that share no source."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from guards.passages import Passage
from lab.files.examples import group_in
from lab.files.pairs import Pair, Pairs
from lab.files.truth import truth_in
from lab.judges.judge import Judge, Judgement
from labcore.engine.errors import BadInput
from labcore.engine.values import hash_json
from labcore.stats.groups import grouped
from testsets.examples import Example
from testsets.near_copies import Ties


@dataclass(frozen=True)
class Labelled:
    pair: Pair
    failed: bool
    cluster: str  # pairs with one source, one group, or near copies of a text
    judgement: Judgement | None = None

    @property
    def texts(self) -> tuple[str, str]:
        return self.pair.source, self.pair.rewrite


def label(pairs: Pairs, by: Judge | str, left_out: list[str]) -> list[Labelled]:
    """By a judge, or by a column that is true for a good rewrite. Each row that cannot be used adds to `left_out`."""
    column = pairs.table.column(by, []) if isinstance(by, str) else None
    usable = _usable(pairs, left_out)
    clusters = _clusters(usable, pairs.table.column(None, ["group"]))
    said = by.label([(pair.source, pair.rewrite) for pair in usable]) if isinstance(by, Judge) else [None] * len(usable)
    labelled = []
    for pair, cluster, judgement in zip(usable, clusters, said, strict=True):
        if isinstance(judgement, Judgement):
            labelled.append(Labelled(pair, judgement.failed, cluster, judgement))
        elif column and (good := truth_in(pair.row, column, pairs.table.name)) is not None:
            labelled.append(Labelled(pair, not good, cluster))
        else:
            left_out.append(f"{pair.row.where}: {judgement.error if judgement else 'it has no label'}")
    if not labelled:
        raise BadInput(f"no row of {pairs.table.name} could be used\n  {left_out[0]}")
    return labelled


def digest_of(labelled: Sequence[Labelled]) -> str:
    return hash_json([[*each.texts, each.failed] for each in labelled])


@dataclass(frozen=True)
class Splits:
    fit: Sequence[Labelled]  # students are fine-tuned on it
    choose: Sequence[Labelled]  # heads are fitted on it, and a student is chosen
    certify: Sequence[Labelled]  # only the chosen student sees it

    @classmethod
    def of(cls, labelled: Sequence[Labelled], seed: int, with_fit: bool) -> Self:
        """Half of the clusters certify. The labels play no part."""
        order = sorted({each.cluster for each in labelled}, key=lambda cluster: _lot(seed, cluster))
        turns = ["choose", "certify", "fit" if with_fit else "choose", "certify"]
        split = {cluster: turns[place % len(turns)] for place, cluster in enumerate(order)}
        parts = grouped(labelled, lambda each: split[each.cluster])
        return cls(*(parts.get(name, []) for name in ("fit", "choose", "certify")))


def one_failure_each(labelled: Sequence[Labelled], seed: int) -> list[int]:
    """The places of one seeded failure from each cluster. Two from one source would not be independent evidence."""
    failures = (index for index, each in enumerate(labelled) if each.failed)
    clusters = grouped(failures, lambda index: labelled[index].cluster).values()
    return [min(own, key=lambda index: _lot(seed, *labelled[index].texts)) for own in clusters]


def _usable(pairs: Pairs, left_out: list[str]) -> list[Pair]:
    """In an order of their own, so that the file's changes nothing."""
    usable = []
    for pair in pairs:
        try:
            Passage(pair.source), Passage(pair.rewrite)
            usable.append(pair)
        except BadInput as error:
            left_out.append(pair.error or f"{pair.row.where}: {error}")
    return sorted(usable, key=lambda pair: (pair.source, pair.rewrite))


def _clusters(pairs: Sequence[Pair], group_column: str | None) -> list[str]:
    """A rewrite ties too, since it may be another row's source."""
    groups = [group_in(pair.row.cells.get(group_column or "")) for pair in pairs]
    examples = [
        Example(None, text, group=f"group {group}" if group else f"row {index}")
        for index, (pair, group) in enumerate(zip(pairs, groups, strict=True))
        for text in (pair.source, pair.rewrite)
    ]
    return [hash_json(examples[first].text) for first in Ties(examples).clusters[::2]] if pairs else []


def _lot(seed: int, *texts: str) -> bytes:
    return hashlib.sha256(repr((seed, texts)).encode()).digest()
