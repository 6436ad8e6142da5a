"""Excel workbooks."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from zipfile import BadZipFile

import openpyxl
from openpyxl.utils.escape import unescape

from lab.files.grid import Line, find_header, rows_under
from lab.files.rows import Row, Rows, Source
from labcore.engine.errors import BadInput


def read_workbook(source: Source, sheet: str | None) -> Rows:
    """The named sheet, or the only one with a column of texts."""
    with _opened(source) as book:
        titles = [each.title for each in book.worksheets]
        wanted = [title for title in titles if sheet is None or title.casefold() == sheet.casefold()]
        headers = {title: header for title in wanted if (header := find_header(_lines(book[title]), source.landmarks))}
    usable = [title for title, header in headers.items() if header.known] or list(headers)
    if len(usable) > 1 or not wanted:
        raise BadInput(f"{source.name} has the sheets {', '.join(titles)}. Choose one with --sheet.")

    def rows() -> Iterator[Row]:
        for title in usable:
            with _opened(source) as book:
                yield from rows_under(headers[title], _lines(book[title]), "row")

    return rows


def _lines(sheet: Any) -> Iterator[Line]:
    sheet.reset_dimensions()  # some programs record a smaller range than they fill
    return enumerate(([_value(cell) for cell in cells] for cells in sheet.iter_rows()), 1)


def _value(cell: Any) -> Any:
    if cell.data_type == "e":
        return None
    if isinstance(cell.value, str):
        return unescape(cell.value)  # a carriage return is stored as _x000D_
    if isinstance(cell.value, int) and re.fullmatch("00+", cell.number_format):
        return str(cell.value).zfill(len(cell.number_format))  # 7, shown as 007
    return cell.value


@contextmanager
def _opened(source: Source) -> Iterator[Any]:
    with source.path.open("rb") as file:
        try:
            with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
                book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            yield book
        except (BadZipFile, KeyError, SyntaxError) as error:
            raise BadInput(f"{source.name} cannot be read as an xlsx workbook: {error}") from None
