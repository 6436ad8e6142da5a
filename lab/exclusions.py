"""What `--exclude` names: a set, one of its splits, a file, or a model whose tuning texts are to be left out."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from lab.files.excluded import open_excluded
from lab.files.options import LabelOptions, ReadOptions
from lab.files.plain import holds_texts
from lab.models.catalogue import BUILT_IN, find_model
from lab.models.tuning import Tuning
from labcore.engine.errors import BadInput
from labcore.store.home import Home
from testsets.examples import Example, Examples, fingerprint
from testsets.leaks import fit_for_tuning
from testsets.sampling import SPLITS
from testsets.sets import Sets


@dataclass(frozen=True)
class Exclusions:
    examples: Examples
    fingerprints: frozenset[str]


@contextmanager
def open_exclusions(
    home: Home, references: Sequence[str | Path], read: ReadOptions | None = None, labels: LabelOptions | None = None
) -> Iterator[Exclusions]:
    """A name that means several of these things excludes them all."""
    sets = Sets(home)
    rows: list[Example] = []
    files: list[str] = []
    fingerprints: frozenset[str] = frozenset()
    for reference in map(str, references):
        name, _, split = reference.partition("/")
        is_set = name in sets.names.all() and split in ("", *SPLITS)
        is_model = reference in BUILT_IN or home.models.find(reference) is not None
        is_file = reference == "-" or Path(reference).exists()
        if (is_set or is_model) and Path(reference).is_dir():  # as likely the folder that the set was built from
            is_file = holds_texts(Path(reference))
        if not (is_set or is_model or is_file):
            raise BadInput(f"--exclude {reference} is not a file, a set or a model")
        if is_set:
            frozen = sets.open(name)
            rows += [row.example() for each in SPLITS if split in ("", each) for row in frozen.rows(each)]
        if is_model:
            fingerprints |= Tuning.of(find_model(home, reference)).seen
        if is_file:
            files.append(reference)
    with ExitStack() as stack:
        group = labels.group_column if labels else None
        opened = [stack.enter_context(open_excluded(file, read or ReadOptions(), group)) for file in files]
        yield Exclusions(lambda: chain(rows, *(each() for each in opened)), fingerprints)


def tunable(
    home: Home,
    examples: Sequence[Example],
    exclude: Sequence[str | Path],
    read: ReadOptions | None = None,
    labels: LabelOptions | None = None,
) -> list[Example]:
    """What a command may tune on. Refuses rows of any known test split that are not excluded."""
    with open_exclusions(home, exclude, read, labels) as exclusions:
        unspent = [example for example in examples if fingerprint(example.text) not in exclusions.fingerprints]
        return fit_for_tuning(Sets(home), unspent, exclusions.examples())
