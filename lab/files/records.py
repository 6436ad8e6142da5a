"""JSON Lines, JSON and Parquet: formats whose rows name their own values."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from functools import partial
from types import SimpleNamespace
from typing import Any

from lab.files.rows import MAX_ROW_CHARACTERS, Row, Rows, Source, cells_of, column_key
from labcore.engine.errors import BadInput


def read_json(source: Source) -> Rows:
    """Objects one to a line, a list of them, or an object that holds such a list."""
    with source.open(newline=None) as file:
        start = file.read(1_000_000).lstrip()
    first = _parse(start.partition("\n")[0], "")
    by_line = source.path.suffix.lower() in (".jsonl", ".ndjson")
    if start.startswith("["):
        return partial(_items, source, "item")
    texts = [cell for key, cell in first.cells.items() if key in source.landmarks]
    is_row = bool(texts) and ("\n" in start.rstrip() or not all(isinstance(cell, list) for cell in texts))
    if not start or by_line or is_row:
        return partial(_lines, source)
    return partial(_items, source, _place_of_rows(source))


def read_parquet(source: Source) -> Rows:
    import pyarrow.parquet

    def rows() -> Iterator[Row]:
        try:
            with pyarrow.parquet.ParquetFile(source.path, buffer_size=1 << 20, pre_buffer=False) as file:
                records = (record for batch in file.iter_batches(256) for record in batch.to_pylist())
                yield from (_row(record, f"row {number}") for number, record in enumerate(records, 1))
        except pyarrow.ArrowException as error:
            raise BadInput(f"{source.name} cannot be read as Parquet: {error}") from None

    return rows


def _lines(source: Source) -> Iterator[Row]:
    with source.open(newline=None) as file:
        for number, line in enumerate(iter(partial(file.readline, MAX_ROW_CHARACTERS), ""), 1):
            if len(line) == MAX_ROW_CHARACTERS:
                raise BadInput(f"{source.name}, line {number}: over the limit of {MAX_ROW_CHARACTERS:,} characters")
            if line := line.lstrip("\ufeff").strip():  # joined files have a byte-order mark at each seam
                yield _parse(line, f"line {number}")


def _parse(line: str, where: str) -> Row:
    try:
        return _row(json.loads(line), where)
    except (ValueError, RecursionError) as error:
        return Row(where, error=f"it is not JSON: {getattr(error, 'msg', error)}")


def _row(value: Any, where: str) -> Row:
    if isinstance(value, dict):
        return Row(where, cells_of(value))
    return Row(where, {"text": value}) if isinstance(value, str) else Row(where, error="it is not a JSON object")


def _items(source: Source, place: str) -> Iterator[Row]:
    with _streamed(source) as (ijson, file):
        # With ijson's own `use_float`, an integer past 63 bits, such as a hash for an id, is a parse error.
        events = ijson.parse(file, multiple_values=True)
        floated = ((at, event, float(value) if isinstance(value, Decimal) else value) for at, event, value in events)
        for number, value in enumerate(ijson.items(floated, place), 1):
            yield _row(value, f"item {number}")


def _place_of_rows(source: Source) -> str:
    """The top-level objects if they have a text, or else the one list inside."""
    lists = []
    with _streamed(source) as (ijson, file):
        for place, event, _ in ijson.parse(file, multiple_values=True):
            if event == "string" and column_key(place) in source.landmarks:
                return ""
            if event == "start_array" and "." not in place:
                lists.append(place)
            if event == "end_map" and not place:
                break
    if len(lists) > 1:
        raise BadInput(f"{source.name} holds several lists ({', '.join(lists)}). Save the one to read as its own file.")
    return f"{lists[0]}.item" if lists else ""


@contextmanager
def _streamed(source: Source) -> Iterator[tuple[Any, Any]]:
    import ijson

    try:
        with source.open() as file:
            yield ijson, SimpleNamespace(read=lambda size: file.read(size).encode())  # ijson reads UTF-8 alone
    except ijson.JSONError as error:
        raise BadInput(f"{source.name} is not valid JSON: {str(error).strip()}") from None
