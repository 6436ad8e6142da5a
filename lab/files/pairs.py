"""Users' files as pairs of a text and its rewrite."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass, replace
from pathlib import Path

from lab.files.options import PairOptions, ReadOptions
from lab.files.rows import Row
from lab.files.table import Id, Table, open_table, text_in
from labcore.engine.errors import BadInput

SOURCES = ("source_text", "original")
REWRITES = ("rewrite", "text", "generation")


@dataclass(frozen=True)
class Pair:
    """With an `error`, one text or both are empty."""

    id: Id
    source: str
    rewrite: str
    row: Row
    error: str | None = None


class Pairs:
    def __init__(self, table: Table, options: PairOptions) -> None:
        self.table = table
        source = table.column(options.source_text_column, SOURCES)
        rewrite = table.column(options.rewrite_column, REWRITES)
        if not source:
            raise table.missing("source_text", "--source-text-column")
        if not rewrite:
            raise table.missing("rewrite", "--rewrite-column")
        if source == rewrite:
            raise BadInput(f'"{source}" cannot hold both the source and its rewrite. Name both columns.')
        self._keys = source, rewrite

    def __iter__(self) -> Iterator[Pair]:
        for id_, row in self.table.identified():
            source, rewrite = (text_in(row, id_, key) for key in self._keys)
            yield Pair(id_, source.text, rewrite.text, row, source.error or rewrite.error)


@contextmanager
def open_pairs(
    file: str | Path, read: ReadOptions | None = None, options: PairOptions | None = None
) -> Iterator[Pairs]:
    options = options or PairOptions()
    named = [name for name in astuple(options) if name and not name.isdigit()]
    with open_table(file, replace(read or ReadOptions(), text_column=None), named or [*SOURCES, *REWRITES]) as table:
        yield Pairs(table, options)


def holds_pairs(file: str | Path, read: ReadOptions | None = None, options: PairOptions | None = None) -> bool:
    """Whether it has a column of originals, as against single texts."""
    named = [options.source_text_column] if options and options.source_text_column else []
    with open_table(file, read, [*SOURCES, *REWRITES, *named]) as table:
        return any(map(table.has, named or SOURCES))
