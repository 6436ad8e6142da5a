"""From the cells of a CSV file or a sheet to rows: finding the header under a title, or doing without one."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from lab.files.rows import ESCAPED, Row, column_key, column_keys, is_blank, is_prose

Line = tuple[int, Sequence[Any]]
"""A line's number and its cells."""

_SEARCHED_LINES = 50
_USUAL_COLUMNS = frozenset({"id", "label", "group", "score", "probability", "log_odds"})


@dataclass(frozen=True)
class Header:
    line: int  # 0 for a file without one
    names: tuple[str, ...]
    known: int  # how many of the names are usual ones, if one of them is a landmark
    even: bool  # with the wrong separator, rows come out in all widths

    @property
    def filled(self) -> int:
        return sum(not is_blank(name) for name in self.names)

    @property
    def width(self) -> int:
        """The columns that there is reason to believe in."""
        return self.filled if self.known else self.even * len(self.names)

    @property
    def merit(self) -> tuple[int, ...]:
        """Of two ways to read a file, the one with more is right. A table inside a text has known names too."""
        return (1, self.even and self.width > 1, self.known, -self.line, self.width) if self.known else (0, self.width)

    def is_repeated_by(self, cells: Sequence[Any]) -> bool:
        """As where files were joined. The first cell may then start with the later file's byte-order mark."""
        same_rest = len(cells) > 1 and tuple(cells[1:]) == self.names[1:]
        return same_rest and self.filled > 0 and column_key(str(cells[0])) == column_key(self.names[0])


def find_header(lines: Iterable[Line], landmarks: frozenset[str]) -> Header | None:
    top = [(number, cells) for number, cells in islice(lines, _SEARCHED_LINES) if not all(map(is_blank, cells))]
    headers = [_as_header(line, landmarks, top) for line in top]
    if not headers or any(header.known for header in headers):
        return max(headers, key=lambda header: header.known, default=None)
    fullest = max(header.filled for header in headers)
    first = next(header for header in headers if 2 * header.filled > fullest)  # past any title
    if any(map(is_prose, first.names)):  # a sentence names no column, so the file has no header
        return replace(first, line=0, names=("",) * len(first.names))
    return first


def rows_under(header: Header, lines: Iterable[Line], unit: str) -> Iterator[Row]:
    keys = column_keys(header.names)
    for number, cells in lines:
        if number <= header.line or header.is_repeated_by(cells) or all(map(is_blank, cells)):
            continue
        named = dict(zip(keys, cells, strict=False))
        for key in str(named.pop(ESCAPED, None) or "").split():
            if isinstance(named.get(key), str):
                named[key] = named[key].removeprefix("'")
        overflows = not all(map(is_blank, cells[len(keys) :]))
        error = f"it has {len(cells)} cells and the header {len(keys)}: is a separator in a text without quotes?"
        yield Row(f"{unit} {number}", named, error if overflows else None)


def _as_header(line: Line, landmarks: frozenset[str], top: Sequence[Line]) -> Header:
    number, cells = line
    names = tuple("" if cell is None else str(cell) for cell in cells)
    keys = {column_key(name): at for at, name in enumerate(names) if len(name) < 100 and not name.endswith(":")}
    marked = [keys[key] for key in keys.keys() & landmarks]
    # "text" can be a value too: then it has a sentence or a number beside it, or itself above or below.
    like_data = line != top[0] and (
        any(is_prose(name) or name.strip().isdigit() for name in names)
        or any(list(other[at : at + 1]) == [cells[at]] and other != cells for at in marked for _, other in top)
    )
    known = len(keys.keys() & (landmarks | _USUAL_COLUMNS)) if marked and not like_data else 0
    return Header(number, names, known, even=sum(len(other) == len(names) for _, other in top) > 0.8 * len(top))
