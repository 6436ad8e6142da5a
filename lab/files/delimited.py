"""CSV and TSV, with any of the usual separators."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

from lab.files.grid import Header, Line, find_header, rows_under
from lab.files.rows import MAX_ROW_CHARACTERS, Rows, Source
from labcore.engine.errors import BadInput

_NO_SEPARATOR = "\x1f"
_CELL = r'(?:"(?:[^"]++|"")*+"|[^"\t\r\n]*+)'
_WELL_QUOTED = re.compile(rf"{_CELL}(?:\t{_CELL})*")
_MOST_LINES_IN_A_ROW = 100_000
_LINES_SAMPLED = 50


@dataclass(frozen=True)
class _Dialect:
    separator: str
    quoted: bool = True
    padded: bool = False


def read_delimited(source: Source) -> Rows:
    found = _layout(source)
    if found is None:
        return lambda: iter(())
    header, dialect = found
    if header.known and len(header.names) == 1:
        dialect = _Dialect(_NO_SEPARATOR)  # with one column, a comma is part of the text
    elif not header.line and _reads_as_prose(source, dialect):
        raise BadInput(
            f'{source.name} has no header, and its "{dialect.separator}" may be part of its texts\n'
            "Add a header, or pass --format lines."
        )
    elif dialect.separator == "\t" and _has_bare_quotes(source, header):
        dialect = replace(dialect, quoted=False)
    elif len(header.names) > 1 and all(name.startswith(" ") for name in header.names[1:]):
        dialect = replace(dialect, padded=True)
    return lambda: rows_under(header, _lines(source, dialect, strict_after=header.line), "line")


def looks_delimited(source: Source) -> bool:
    """Whether a file with no telling extension is a table. Prose has commas too, so it takes a header or tabs."""
    found = _layout(source)
    if found is None:
        return False
    header, dialect = found
    if header.width < 2:
        return False
    if dialect.separator != "\t":
        return header.known > 1 or (header.known == 1 and header.line == 1 and not any(" " in n for n in header.names))
    lines = _lines(source, _Dialect("\t", quoted=False))
    return bool(header.known) or all(len(cells) == len(header.names) and cells[0] for _, cells in lines if cells)


def _layout(source: Source) -> tuple[Header, _Dialect] | None:
    readings = ((find_header(_lines(source, _Dialect(each)), source.landmarks), _Dialect(each)) for each in "\t,;|")
    found = [(header, dialect) for header, dialect in readings if header]
    return max(found, key=lambda reading: reading[0].merit, default=None)


def _reads_as_prose(source: Source, dialect: _Dialect) -> bool:
    """A space follows each separator, and what comes before the first is no number or id."""
    rows = [cells for _, cells in islice(_lines(source, dialect), _LINES_SAMPLED) if len(cells) > 1]
    spaced = all(cell.startswith(" ") for cells in rows for cell in cells[1:])
    return dialect.separator in ",;" and spaced and any(not re.search(r"\d", cells[0]) for cells in rows)


def _has_bare_quotes(source: Source, header: Header) -> bool:
    """Spreadsheets quote a TSV's cells. Scripts often just join them with tabs, and then a quote is text."""
    row: list[str] = []
    open_quote = False
    with source.open() as file:
        for line in islice(file, header.line, None):
            row.append(line)
            open_quote ^= line.count('"') % 2 == 1
            if not open_quote or len(row) > _MOST_LINES_IN_A_ROW:
                if not _WELL_QUOTED.fullmatch("".join(row).rstrip("\r\n")):
                    return True
                row = []
    return bool(row)


def _lines(source: Source, dialect: _Dialect, strict_after: int | None = None) -> Iterator[Line]:
    csv.field_size_limit(MAX_ROW_CHARACTERS)
    with source.open() as file:
        reader = csv.reader(
            file,
            delimiter=dialect.separator,
            quoting=csv.QUOTE_MINIMAL if dialect.quoted else csv.QUOTE_NONE,
            skipinitialspace=dialect.padded,
            strict=strict_after is not None,
        )
        while True:
            number = reader.line_num + 1
            try:
                yield number, next(reader)
            except StopIteration:
                return
            except csv.Error as error:
                if strict_after is not None and number > strict_after:
                    raise BadInput(
                        f"{source.name}, line {number}: {error}\n"
                        'A cell that starts with a quote must end with one, and a quote inside is written twice ("").'
                    ) from None
