"""Users' files of texts that are to be left out of something else."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lab.files.examples import group_in
from lab.files.options import ReadOptions
from lab.files.pairs import REWRITES, SOURCES
from lab.files.rows import TEXT_COLUMNS, column_key, is_blank
from lab.files.table import Table, named_format, open_table
from labcore.engine.errors import BadInput, located
from labcore.engine.windows import check_text
from testsets.examples import Example, Examples


@contextmanager
def open_excluded(file: str, read: ReadOptions, group_column: str | None) -> Iterator[Examples]:
    """The options were given for other files, so each applies only where it fits. A pair gives both of its texts."""
    kind = named_format(Path(file))
    own = ReadOptions(
        format=read.format if kind in (None, "text") else None,
        encoding=read.encoding,
        sheet=read.sheet if kind == "xlsx" else None,
    )
    texts = [*filter(None, [read.text_column]), *TEXT_COLUMNS, *REWRITES]
    with open_table(file, own, [name for name in (*texts, *SOURCES) if not name.isdigit()]) as table:
        found = (next(filter(table.has, names), None) for names in (texts, SOURCES, REWRITES))
        text, source, rewrite = (name and column_key(name) for name in found)
        keys = set(filter(None, [text, source, source and rewrite])) or {table.text_column}
        group = table.column(group_column if table.has(group_column) else None, ["group"])
        yield lambda: _examples(table, sorted(keys), group)


def _examples(table: Table, keys: list[str], group: str | None) -> Iterator[Example]:
    for row in table.rows():
        given = [row.cells[key] for key in keys if not is_blank(row.cells.get(key))]
        texts = [each for each in given if isinstance(each, str)]
        with located(f"{table.name}, {row.where}"):
            if row.error or (given and not texts):
                raise BadInput(row.error or "its text is not a string")
            for text in texts:
                check_text(text)
        yield from (Example(None, text, group=group_in(row.cells.get(group or ""))) for text in texts)
