"""Keeping test rows out of whatever tunes a model."""

from collections.abc import Iterable, Sequence

from labcore.engine.errors import Refused
from testsets.examples import Example, fingerprint
from testsets.near_copies import NearCopies
from testsets.sets import Sets


def fit_for_tuning(sets: Sets, examples: Sequence[Example], exclude: Iterable[Example]) -> list[Example]:
    """The examples that no exclusion touches. Refuses if any of them is still a row of a test split."""
    index = NearCopies([example.text for example in examples])
    by_print = {fingerprint(example.text): row for row, example in enumerate(examples)}

    def copies(other: Example) -> set[int]:
        same = by_print.get(fingerprint(other.text))
        return {*index.of(other.text), *([] if same is None else [same])}

    dropped: set[int] = set()
    groups: set[str | None] = set()
    for other in exclude:
        dropped |= copies(other)
        groups.add(other.group)
    dropped |= {row for row, example in enumerate(examples) if example.group and example.group in groups}
    for name in sets.names.all():
        if leaked := sorted(set().union(*(copies(row.example()) for row in sets.open(name).rows("test"))) - dropped):
            example = examples[leaked[0]]
            raise Refused(
                f'{len(leaked):,} of these texts are in the test split of "{name}", or near copies of its rows, '
                f"such as {example.id if example.id is not None else repr(example.text[:40])}\n"
                f"Tuning on them would spoil its grades. Leave them out with --exclude {name}/test."
            )
    return [example for row, example in enumerate(examples) if row not in dropped]
