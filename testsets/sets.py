"""Freezing a set, and finding it again by name."""

import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from labcore.engine.errors import BadInput, LabError, Unavailable
from labcore.store.atomic import locked, move_in
from labcore.store.home import Home
from labcore.store.names import Names, check_name
from testsets.examples import Examples, fingerprint
from testsets.frozen import MANIFEST, FrozenSet, Manifest, SplitRecord, write_split
from testsets.ledger import Ledger
from testsets.sampling import SPLITS, Drawn, Request, Split, draw

_MUCH_THE_SAME = 0.8


@dataclass(frozen=True)
class Overlap:
    name: str
    content: str
    rows: int
    share: float  # of that test split, or of this one if it is a smaller test split

    @property
    def much_the_same(self) -> bool:
        """As after a set is built again a little larger or smaller."""
        return self.share >= _MUCH_THE_SAME


@dataclass(frozen=True)
class Sets:
    home: Home

    @property
    def names(self) -> Names:
        return Names(
            self._path / "names", self.home.shared, _verify, advice="A frozen set keeps its name: choose another."
        )

    def open(self, name: str) -> FrozenSet:
        if (digest := self.names.digest(name)) is None:
            known = ", ".join(self.names.all()) or "none yet"
            raise Unavailable(f'there is no set named "{name}". There are: {known}\nBuild it with `lab sets build`.')
        return FrozenSet.open(name, self._place(digest))

    def open_split(self, reference: str) -> tuple[FrozenSet, Split]:
        name, _, split = reference.rpartition("/")
        if not name or split not in SPLITS:
            raise BadInput(f'"{reference}" is not a split. Name one as SET/dev or SET/test.')
        frozen = self.open(name)
        if not frozen.manifest.splits[split].rows:
            raise BadInput(f"{reference} has no rows")
        return frozen, split

    def test_splits(self) -> dict[str, SplitRecord]:
        """What each set's test split held when it was frozen."""
        return {
            name: Manifest.read(self._place(str(self.names.digest(name)))).splits["test"] for name in self.names.all()
        }

    def overlaps(self, frozen: FrozenSet, split: Split) -> list[Overlap]:
        """The other test splits that share rows with this split."""
        own, found = frozen.manifest.splits[split], {}
        prints = own.fingerprints
        for name, test in self.test_splits().items():
            if (shared := len(prints & test.fingerprints)) and (split, test.content) != ("test", own.content):
                size = min(len(prints), len(test.rows)) if split == "test" else len(test.rows)
                found[test.content] = Overlap(name, test.content, shared, shared / size)
        return list(found.values())

    def ledger(self, frozen: FrozenSet) -> Ledger:
        kin = [overlap.content for overlap in self.overlaps(frozen, "test") if overlap.much_the_same]
        return Ledger(self.home, frozen.manifest.splits["test"].content, tuple(kin))

    def freeze(
        self, name: str, examples: Examples, request: Request, exclude: Examples, spent: frozenset[str] = frozenset()
    ) -> FrozenSet:
        check_name(name)
        if not request.dev + request.test or request.long_from <= request.medium_from:
            raise BadInput("a set needs --dev or --test above 0, and --long-from above --medium-from")
        splits, supply = draw(examples, request, exclude, spent)
        everything = [row for rows in splits.values() for row in rows]
        from testsets.tells import audit  # scikit-learn is slow to import

        ids = _unique_ids(everything)
        with self.home.scratch() as draft:
            records = {split: write_split(draft / f"{split}.jsonl", rows, ids) for split, rows in splits.items()}
            manifest = Manifest(request=request, supply=supply, tells=audit(everything), splits=records)
            (draft / MANIFEST).write_text(manifest.model_dump_json() + "\n", encoding="utf-8")
            place = self._path / manifest.digest
            with locked(place.parent / ".lock"):
                try:
                    FrozenSet.open(name, place)
                except LabError:  # absent, or damaged
                    shutil.rmtree(place, ignore_errors=True)
                    move_in(draft, place)
        self.names.point(name, manifest.digest, replace=False)
        return self.open(name)

    def _place(self, digest: str) -> Path:
        if self.home.shared:
            self.home.shared.fetch(self._path / digest, _verify)
        return self._path / digest

    @property
    def _path(self) -> Path:
        return self.home.path / "sets"


def _verify(folder: Path) -> None:
    FrozenSet.open(folder.name[:12], folder)


def _unique_ids(rows: Sequence[Drawn]) -> dict[str, str | int]:
    """Each text's id. One that is missing, or that two files both use, comes from the text instead."""
    uses = Counter(str(row.example.id) for row in rows)
    ids: dict[str, str | int] = {}
    for each in (row.example for row in rows):
        if each.id is None:
            ids[each.text] = fingerprint(each.text)
        else:
            ids[each.text] = each.id if uses[str(each.id)] == 1 else f"{each.id}~{fingerprint(each.text)[:8]}"
    return ids
