"""The one reader. A table streams, so its length does not matter to memory.

with open_table("essays.csv") as table:
    for text in table.texts():
        ...
"""

import codecs
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from lab.files import delimited, plain, records
from lab.files.options import Format, ReadOptions
from lab.files.rows import TEXT_COLUMNS, Row, Rows, Source, column_key, is_blank, is_prose
from labcore.engine.errors import BadInput

Id = str | int

_EXTENSIONS: dict[str, Format] = {
    ".json": "json", ".jsonl": "json", ".ndjson": "json",
    ".csv": "csv", ".tsv": "csv", ".tab": "csv",
    ".md": "text",
    ".src": "lines", ".tgt": "lines", ".ref": "lines",
}  # fmt: skip
_BINARY: dict[str, Format] = {".parquet": "parquet", ".xlsx": "xlsx"}
_MAGIC: dict[bytes, Format] = {b"PAR1": "parquet", b"PK\x03\x04": "xlsx"}
_UNREADABLE = {b"%PDF": "a PDF", b"\xd0\xcf\x11\xe0": "an old Office file", b"\x1f\x8b": "compressed with gzip"}
_MOST_COLUMNS = 1_000


@dataclass(frozen=True)
class Text:
    """A row with its id and text found. With an `error`, the text is empty."""

    id: Id
    text: str
    row: Row
    error: str | None = None


class Table:
    def __init__(self, name: str, rows: Rows, options: ReadOptions, texts: Sequence[str] = TEXT_COLUMNS) -> None:
        """Reads the file through once, so that a fault in it shows before any work is done."""
        self.name, self._rows, self._options, self._texts = name, rows, options, texts
        self.size = 0
        self.columns: dict[str, int] = {}  # with how many of each one's cells are sentences
        first_error = ""
        for row in rows():
            self.size += 1
            first_error = first_error or (f": in {row.where}, {row.error}" if row.error else "")
            if len(self.columns) < _MOST_COLUMNS:
                for key, value in row.cells.items():
                    self.columns[key] = self.columns.get(key, 0) + (key.isdigit() and is_prose(value))
        if not self.columns:
            raise BadInput(f"{name} has no rows that can be read{first_error}" if self.size else f"{name} has no rows")

    def rows(self) -> Iterator[Row]:
        """The rows that were there at the start, though a service may still be appending."""
        return (row for _, row in zip(range(self.size), self._rows(), strict=False))

    def column(self, given: str | None, usual: Sequence[str]) -> str | None:
        """The key of the column that the user named, or else of the first usual one."""
        if given is not None:
            return self._named(given)
        key = next((key for key in usual if key in self.columns), None)
        if f"{key}#2" in self.columns:
            raise BadInput(f'{self.name} has more than one column named "{key}". Rename all but one.')
        return key

    def missing(self, what: str, option: str) -> BadInput:
        listed = ", ".join(key[:40] for key in list(self.columns)[:30])
        return BadInput(f"{self.name} has no {what} column. Its columns are: {listed}\nName it with {option}.")

    def has(self, name: str | None) -> bool:
        return name is not None and column_key(name) in self.columns

    @property
    def text_column(self) -> str:
        return self.column(self._options.text_column, self._texts) or self._unnamed_text_column()

    @property
    def id_column(self) -> str | None:
        return self.column(self._options.id_column, ["id"])

    def texts(self) -> Iterator[Text]:
        text_key = self.text_column
        return (text_in(row, id_, text_key) for id_, row in self.identified())

    def identified(self) -> Iterator[tuple[Id, Row]]:
        """Each row with its id, which is its number if it has none."""
        key = self.id_column or ""
        return ((as_id(row.cells.get(key), number), row) for number, row in enumerate(self.rows(), 1))

    def _named(self, given: str) -> str:
        key = given if given in self.columns else column_key(given)
        if key not in self.columns:
            raise self.missing(f'"{given}"', "one of those")
        return key

    def _unnamed_text_column(self) -> str:
        prose = [key for key, sentences in self.columns.items() if sentences]
        if len(prose) != 1 or not all(key.isdigit() for key in self.columns):
            raise self.missing("text", "--text-column")
        return prose[0]


def as_id(value: object, default: Id) -> Id:
    if is_blank(value):
        return default
    if isinstance(value, float) and value.is_integer():  # a spreadsheet has no other kind of number
        return int(value)
    return value if type(value) is int else str(value).encode(errors="backslashreplace").decode()


def as_name(value: object) -> str:
    """A label or a group. pandas writes 1 as 1.0 in a column with a gap, and it must still match another file's 1."""
    return re.sub(r"^(-?\d+)\.0$", r"\1", str(as_id(value, "")).strip())


def text_in(row: Row, id_: Id, key: str) -> Text:
    value = row.cells.get(key)
    if isinstance(value, str) and not row.error:
        return Text(id_, value, row)
    problem = row.error or ("it has no text" if value is None else f"its text is not a string: {str(value)[:40]}")
    return Text(id_, "", row, f"{row.where}: {problem}")


@contextmanager
def open_table(
    file: str | Path,
    options: ReadOptions | None = None,
    landmarks: Sequence[str] = (),
    *,
    texts: Sequence[str] = TEXT_COLUMNS,
) -> Iterator[Table]:
    """Open a file, a folder of text files, or `-` for standard input.

    `texts` are the usual names of its text column. A header is a row with one of those, or else of the landmarks.
    """
    options = options or ReadOptions()
    name = "standard input" if str(file) == "-" else str(file)
    named = options.text_column and not options.text_column.isdigit()
    known = frozenset(map(column_key, [str(options.text_column)] if named else landmarks or texts))
    with ExitStack() as stack:
        try:
            source = Source(_rereadable(file, stack), name, known, _codec(options.encoding))
            table = Table(name, _reader(source, options), options, texts)
        except UnicodeError as error:
            raise BadInput(f"cannot read {name}: {plain.undecodable(error)}.") from None
        except OSError as error:
            raise BadInput(f"cannot read {error.filename or name}: {error.strerror or error}") from None
        yield table


def _codec(encoding: str | None) -> str | None:
    try:
        "".encode(encoding or "utf-8")  # unlike the look-up, this refuses codecs that are not for text
        name = encoding and codecs.lookup(encoding).name
    except LookupError:
        raise BadInput(f'there is no encoding "{encoding}". Usual ones are cp1252, cp1250 and mac-roman.') from None
    return "utf-8-sig" if name == "utf-8" else name


def _rereadable(file: str | Path, stack: ExitStack) -> Path:
    path = Path(file)
    if str(file) != "-" and (path.is_file() or path.is_dir()):
        return path
    stream = sys.stdin.buffer if str(file) == "-" else stack.enter_context(path.open("rb"))
    copy = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "stdin"
    with copy.open("wb") as sink:
        shutil.copyfileobj(stream, sink)
    return copy


def _reader(source: Source, options: ReadOptions) -> Rows:
    kind = "folder" if source.path.is_dir() else options.format or _format(source)
    if options.sheet and kind != "xlsx":
        raise BadInput(f"{source.name} is not a workbook, so --sheet does not apply")
    match kind:
        case "folder":
            return plain.read_folder(source)
        case "json":
            return records.read_json(source)
        case "parquet":
            return records.read_parquet(source)
        case "csv":
            return delimited.read_delimited(source)
        case "xlsx":
            from lab.files.workbook import read_workbook  # openpyxl is slow to import

            return read_workbook(source, options.sheet)
        case "lines":
            return plain.read_lines(source)
        case "text":
            return plain.read_text(replace(source, name=source.path.name))


def named_format(path: Path) -> Format | None:
    """What a file's extension says that it is."""
    return (_EXTENSIONS | _BINARY).get(path.suffix.lower())


def _format(source: Source) -> Format:
    with source.path.open("rb") as file:
        magic = file.read(4)
    for signature, kind in _UNREADABLE.items():
        if magic.startswith(signature):
            raise BadInput(f"{source.name} is {kind}. Save it as plain text, CSV, JSON Lines, Parquet or xlsx.")
    suffix = source.path.suffix.lower()
    if known := _MAGIC.get(magic) or _EXTENSIONS.get(suffix):
        return known
    if suffix in _BINARY:
        raise BadInput(f"{source.name} is not the {suffix[1:]} file that its name says. Name its --format.")
    with source.open() as file:
        start = "".join(file.read(1000).split())
    if start.startswith(('{"', '[{"', '["')):
        return "json"
    return "csv" if delimited.looks_delimited(source) else "text"
