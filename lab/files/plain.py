"""Plain text: a file, a folder of files, or a text to a line."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from lab.files.rows import MAX_ROW_CHARACTERS, Row, Rows, Source

log = logging.getLogger(__name__)

_TEXT_FILES = (".txt", ".md", ".text")


def undecodable(error: UnicodeError) -> str:
    return (
        f"it is not in {getattr(error, 'encoding', 'that encoding').upper()}. Name its encoding with --encoding: "
        "Windows-1252, which Excel's plain CSV uses in Western Europe and the Americas, is cp1252"
    )


def read_text(source: Source) -> Rows:
    return lambda: iter([_document(source)])


def read_lines(source: Source) -> Rows:
    def rows() -> Iterator[Row]:
        with source.open(newline=None) as file:
            for number, line in enumerate(file, 1):
                if line.strip():
                    yield Row(f"line {number}", {"id": number, "text": line.removesuffix("\n")})

    return rows


def read_folder(source: Source) -> Rows:
    visible = _visible(source.path)
    if others := [name for name in visible if name.suffix.lower() not in _TEXT_FILES]:
        log.warning("%s: left out %d files that are not .txt or .md, such as %s", source.name, len(others), others[0])

    def rows() -> Iterator[Row]:
        for name in (name for name in visible if name.suffix.lower() in _TEXT_FILES):
            try:
                yield _document(replace(source, path=source.path / name, name=name.as_posix()))
            except UnicodeError as error:
                yield Row(str(name), {"id": name.as_posix()}, undecodable(error))

    return rows


def holds_texts(folder: Path) -> bool:
    return any(name.suffix.lower() in _TEXT_FILES for name in _visible(folder))


def _visible(folder: Path) -> list[Path]:
    names = (file.relative_to(folder) for file in folder.rglob("*") if file.is_file())
    return sorted(name for name in names if not any(part.startswith(".") for part in name.parts))


def _document(source: Source) -> Row:
    with source.open() as file:
        text = file.read(MAX_ROW_CHARACTERS)
    if len(text) == MAX_ROW_CHARACTERS:
        return Row(source.name, {"id": source.name}, f"it is over the limit of {MAX_ROW_CHARACTERS:,} characters")
    return Row(source.name, {"id": source.name, "text": text})
