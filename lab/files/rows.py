"""What every format is read into."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, TextIO

MAX_ROW_CHARACTERS = 64_000_000

TEXT_COLUMNS = ("text", "document", "generation", "inputs")

# A column that our own CSV files carry: which of the row's cells were given a leading apostrophe.
ESCAPED = "escaped_cells"


@dataclass(frozen=True)
class Row:
    where: str
    cells: Mapping[str, Any] = field(default_factory=dict)
    error: str | None = None


Rows = Callable[[], Iterator[Row]]
"""Reads the file from its start each time."""


@dataclass(frozen=True)
class Source:
    """A file, and the columns by which its header is told from a title."""

    path: Path
    name: str
    landmarks: frozenset[str]
    encoding: str | None = None

    @property
    def codec(self) -> str:
        """UTF-8, UTF-16 and UTF-32 show in a file's first bytes. Nothing shows which other code page it is in."""
        with self.path.open("rb") as file:
            return self.encoding or json.detect_encoding(file.read(4))

    def open(self, newline: str | None = "") -> TextIO:
        return self.path.open(encoding=self.codec, newline=newline)


@lru_cache(maxsize=1024)
def column_key(name: str) -> str:
    """One spelling for `Log odds`, `log-odds` and `LOG_ODDS`."""
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", name).casefold()).strip("_")


@lru_cache(maxsize=64)
def column_keys(names: tuple[str, ...]) -> list[str]:
    """A key for each column. One without a name goes by its number, and a repeat becomes `name#2`."""
    seen: Counter[str] = Counter()
    keys = []
    for number, name in enumerate(names, 1):
        key = column_key(name) or str(number)
        seen[key] += 1
        keys.append(key if seen[key] == 1 else f"{key}#{seen[key]}")
    return keys


def cells_of(record: Mapping[str, Any]) -> dict[str, Any]:
    """A record's values by key. `{"result": {"score": 1}}` has the column `result.score`."""
    flat = list(_flatten(record, ""))
    return dict(zip(column_keys(tuple(name for name, _ in flat)), (value for _, value in flat), strict=True))


def _flatten(record: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def is_prose(value: object) -> bool:
    return isinstance(value, str) and len(value.split(maxsplit=5)) > 5
