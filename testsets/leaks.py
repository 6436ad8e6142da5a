"""Keeping test rows out of whatever tunes a model."""

import logging
from collections.abc import Iterable, Sequence

from labcore.engine.errors import Refused
from testsets.examples import Example, fingerprint
from testsets.near_copies import Ties
from testsets.sets import Sets

log = logging.getLogger(__name__)


def fit_for_tuning(sets: Sets, examples: Sequence[Example], exclude: Iterable[Example]) -> list[Example]:
    """The examples that no exclusion touches. Refuses if any of them is still a row of a test split."""
    ties = Ties(examples)
    prints = [fingerprint(example.text) for example in examples]
    cluster_of = dict(zip(prints, ties.clusters, strict=True))
    barred: set[int | None] = set()
    for other in exclude:
        barred |= {*ties.touched_by(other), cluster_of.get(fingerprint(other.text))}
    kept = {row for row, cluster in enumerate(ties.clusters) if cluster not in barred}

    for name, test in sets.test_splits().items():
        known, rows = test.fingerprints, _intact_rows(sets, name)
        leaked = {row for row in kept if prints[row] in known}
        leaked |= kept & {row for each in rows for row in ties.index.of(each.text)}
        if leaked:
            raise Refused(
                f'{len(leaked):,} of these texts are in the test split of "{name}", or near copies of its rows, '
                f"such as {examples[min(leaked)].mention}\n"
                f"Tuning on them would spoil its grades. Leave them out with --exclude {name}/test."
            )
        # Unrelated files can both have a group "1", so a name alone proves nothing.
        groups = {each.group for each in rows} - {None}
        if mates := sum(examples[row].group in groups for row in kept):
            log.warning("%d texts have the group of a row of %s/test. If they are related, --exclude it.", mates, name)
    return [examples[row] for row in sorted(kept)]


def _intact_rows(sets: Sets, name: str) -> list[Example]:
    try:
        return [row.example() for row in sets.open(name).rows("test")]
    except Refused:
        log.warning('The set "%s" changed after it was frozen, so only exact copies of its rows are looked for.', name)
        return []
