"""Building a set from users' files, and describing one.

summary = build_set(home, "essays", ["human.csv", "ai.jsonl"], Request(dev=600, test=600))
"""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from lab.exclusions import open_exclusions
from lab.files.examples import open_examples
from lab.files.options import LabelOptions, ReadOptions
from labcore.engine.errors import Refused
from labcore.engine.values import Value
from labcore.stats.budgets import lowest_certifiable
from labcore.stats.rates import Estimate
from labcore.store.home import Home
from testsets.frozen import FrozenSet
from testsets.ledger import Look
from testsets.sampling import SPLITS, Request, Split, Supply
from testsets.sets import Sets

log = logging.getLogger(__name__)


class SplitSummary(Value):
    path: Path
    rows: int
    strata: dict[str, int]
    repaired: dict[str, int]
    independent_humans: int
    lowest_certifiable_false_alarms: float | None


class SetSummary(Value):
    name: str
    digest: str
    request: Request
    supply: Supply
    splits: dict[Split, SplitSummary]
    tells: dict[str, Estimate]
    looks: list[Look]

    @classmethod
    def of(cls, home: Home, frozen: FrozenSet) -> Self:
        manifest = frozen.manifest
        splits = {
            split: SplitSummary(
                path=frozen.file(split),
                rows=len(record.rows),
                strata=record.strata,
                repaired=record.repaired,
                independent_humans=record.human_clusters,
                lowest_certifiable_false_alarms=lowest_certifiable(record.human_clusters),
            )
            for split, record in manifest.splits.items()
        }
        return cls(
            name=frozen.name,
            digest=frozen.digest,
            request=manifest.request,
            supply=manifest.supply,
            splits=splits,
            tells=manifest.tells,
            looks=Sets(home).ledger(frozen).every_look(),
        )


class SetListing(Value):
    sets: list[SetSummary]


def build_set(
    home: Home,
    name: str,
    files: Sequence[str | Path],
    request: Request,
    *,
    exclude: Sequence[str | Path] = (),
    read: ReadOptions | None = None,
    labels: LabelOptions | None = None,
) -> SetSummary:
    with open_examples(files, read, labels) as examples, open_exclusions(home, exclude, read, labels) as exclusions:
        frozen = Sets(home).freeze(name, examples, request, exclusions.examples, exclusions.fingerprints)
    for split in SPLITS:
        for each in Sets(home).overlaps(frozen, split):
            log.warning(
                "%s/%s shares %d rows with %s/test. --exclude would keep them out.", name, split, each.rows, each.name
            )
    return SetSummary.of(home, frozen)


def describe_sets(home: Home, names: Sequence[str] = ()) -> SetListing:
    """These sets, or all of them, each verified. A refusal names every one that changed."""
    sets, summaries, changes = Sets(home), [], []
    for name in names or sets.names.all():
        try:
            summaries.append(SetSummary.of(home, sets.open(name)))
        except Refused as change:
            changes.append(str(change))
    if changes:
        raise Refused("\n".join(changes))
    return SetListing(sets=summaries)
