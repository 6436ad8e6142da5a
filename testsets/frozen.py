"""A set on disk: two files of rows, and the hashes that every read is checked against."""

import hashlib
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from labcore.engine.errors import Refused, Unavailable
from labcore.engine.values import Value, hash_json
from labcore.stats.rates import Estimate
from testsets.examples import Example, Label, fingerprint
from testsets.sampling import SPLITS, Drawn, Request, Split, Supply

MANIFEST = "set.json"
_NAMED_ROWS = 8


@dataclass(frozen=True)
class Row:
    id: str | int
    text: str
    label: Label
    group: str | None
    cluster: str
    columns: Mapping[str, Any]  # `length`, and the user's own

    def example(self) -> Example:
        return Example(self.id, self.text, self.label, self.group, self.columns)


class SplitRecord(Value):
    sha256: str
    content: str  # of the words and labels alone, so that other ids or columns do not make it another split
    strata: dict[str, int]
    human_clusters: int
    repaired: dict[str, int]  # texts whose spacing was repaired, by label
    rows: list[tuple[str | int, str, str]]  # each row's id, hash and fingerprint

    @property
    def fingerprints(self) -> set[str]:
        return {each for _, _, each in self.rows}


class Manifest(Value):
    format: Literal[1] = 1
    request: Request
    supply: Supply
    tells: dict[str, Estimate]
    splits: dict[Split, SplitRecord]

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            return cls.model_validate_json((folder / MANIFEST).read_bytes())
        except FileNotFoundError, ValueError:
            raise Unavailable(f"{folder / MANIFEST} is missing or damaged, or from a later paritylab") from None

    @property
    def digest(self) -> str:
        """Of the splits alone. The audit's last digits depend on the machine."""
        return hash_json({split: record.model_dump(exclude_unset=True) for split, record in self.splits.items()})


@dataclass(frozen=True)
class FrozenSet:
    name: str
    path: Path
    manifest: Manifest

    @classmethod
    def open(cls, name: str, path: Path) -> Self:
        """The set in a folder named for its digest, if every row of both splits is as it was frozen."""
        manifest = Manifest.read(path)
        opened = cls(name, path, manifest)
        faults = [fault for split in SPLITS if (fault := opened._fault(split, opened._bytes(split)))]
        if manifest.digest != path.name:
            faults.append(f"{MANIFEST}: edited")
        if faults:
            raise opened._changed(faults)
        return opened

    @property
    def digest(self) -> str:
        return self.path.name

    def file(self, split: Split) -> Path:
        return self.path / f"{split}.jsonl"

    def rows(self, split: Split) -> list[Row]:
        if fault := self._fault(split, content := self._bytes(split)):
            raise self._changed([fault])
        records = map(json.loads, content.splitlines())
        return [Row(**{key: record.pop(key) for key in _OWN_COLUMNS}, columns=record) for record in records]

    def _bytes(self, split: Split) -> bytes:
        return self.file(split).read_bytes() if self.file(split).exists() else b""

    def _fault(self, split: Split, content: bytes) -> str | None:
        record = self.manifest.splits[split]
        if hashlib.sha256(content).hexdigest() == record.sha256:
            return None
        return f"{split}.jsonl: {_difference([row[:2] for row in record.rows], content.splitlines())}"

    def _changed(self, faults: Sequence[str]) -> Refused:
        listed = "".join(f"\n  {fault}" for fault in faults)
        advice = f"Restore the files in {self.path}, or build the set again."
        return Refused(f'the set "{self.name}" changed after it was frozen{listed}\n{advice}')


_OWN_COLUMNS = ("id", "text", "label", "group", "cluster")


def write_split(path: Path, rows: Sequence[Drawn], ids: Mapping[str, str | int]) -> SplitRecord:
    """`ids` gives each text's id."""
    lines = []
    for row in rows:
        each = row.example
        own = dict(zip(_OWN_COLUMNS, (ids[each.text], each.text, each.label, each.group, row.cluster), strict=True))
        own["length"] = row.length
        others = {f"given_{key}" if key in own else key: value for key, value in sorted(each.columns.items())}
        lines.append(json.dumps(own | others).encode())
    path.write_bytes(content := b"".join(line + b"\n" for line in lines))
    return SplitRecord(
        sha256=hashlib.sha256(content).hexdigest(),
        content=hash_json(sorted([fingerprint(row.example.text), row.example.label] for row in rows)),
        strata=dict(sorted(Counter(f"{row.length} {row.example.label}" for row in rows).items())),
        human_clusters=len({row.cluster for row in rows if row.example.label == "human"}),
        repaired=Counter(sorted(str(row.example.label) for row in rows if row.original != row.example.text)),
        rows=[
            (ids[row.example.text], _hash(line), fingerprint(row.example.text))
            for row, line in zip(rows, lines, strict=True)
        ],
    )


def _hash(line: bytes) -> str:
    return hashlib.sha256(line).hexdigest()[:16]


def _difference(recorded: Sequence[tuple[str | int, str]], lines: Sequence[bytes]) -> str:
    was, by_hash = dict(recorded), {digest: id_ for id_, digest in recorded}
    now = [(by_hash.get(_hash(line)) or _id_in(line, number), _hash(line)) for number, line in enumerate(lines, 1)]
    counts = Counter(id_ for id_, _ in now)
    kept = [id_ for id_ in counts if id_ in was]
    changes = {
        "edited": [id_ for id_, digest in now if was.get(id_, digest) != digest],
        "missing": [id_ for id_ in was if id_ not in counts],
        "added": [id_ for id_, count in counts.items() if count > (id_ in was)],
        "moved": [a for a, b in zip(kept, (id_ for id_ in was if id_ in counts), strict=True) if a != b],
    }
    told = [f"{_count_rows(ids)} {change} ({some_ids(ids)})" for change, ids in changes.items() if ids]
    return ", ".join(told) or "its line ends changed"


def _id_in(line: bytes, number: int) -> str | int:
    try:
        id_ = json.loads(line)["id"]
    except ValueError, KeyError, TypeError:
        id_ = None
    return id_ if isinstance(id_, str | int) else f"at line {number}"


def _count_rows(ids: Sequence[object]) -> str:
    return "1 row" if len(ids) == 1 else f"{len(ids):,} rows"


def some_ids(ids: Sequence[object]) -> str:
    more = f" and {len(ids) - _NAMED_ROWS:,} more" if len(ids) > _NAMED_ROWS else ""
    return f"{'id' if len(ids) == 1 else 'ids'} {', '.join(map(str, ids[:_NAMED_ROWS]))}{more}"
