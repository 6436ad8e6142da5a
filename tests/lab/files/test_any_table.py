"""Whatever the standard library, pyarrow or openpyxl writes, the reader gives back cell for cell."""

import csv
import json
from pathlib import Path

import openpyxl
import pyarrow
import pyarrow.parquet
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from lab.files.table import open_table

in_one_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])

# Pieces that could pass for a separator, a quote, a header, a number, a sentence or a line's end.
PIECES = [*"a7=\"',;|\t\r\n \\é😀\u2028\x85", "\r\n", "text", "id", "label", "NA", "007", "one two three four five six"]
STRINGS = st.lists(st.sampled_from(PIECES), max_size=4).map("".join)
ENCODINGS = st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
FLOATS = st.floats(allow_nan=False, allow_infinity=False)


def is_a_header(cells):
    written = " ".join(map(str, cells))
    return "text" in written and ("id" in written or "label" in written)


@st.composite
def tables(draw, others=(STRINGS,)):
    """Rows with a text, among up to three other columns of one kind each. No row is blank, or as good a header."""
    names = draw(st.lists(st.sampled_from(["id", "label", "group", "notes", "kind"]), max_size=3, unique=True))
    columns = {name: draw(st.sampled_from(others)) for name in names} | {"text": STRINGS.filter(str.strip)}
    order = draw(st.permutations(list(columns)))
    row = st.tuples(*map(columns.get, order)).filter(lambda cells: not is_a_header(cells))
    return [dict(zip(order, cells, strict=True)) for cells in draw(st.lists(row, min_size=1, max_size=5))]


def cells(name):
    with open_table(name) as table:
        return [row.error or row.cells for row in table.rows()]


@in_one_folder
@given(tables(), st.sampled_from(",;|\t"), st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), ENCODINGS)
def test_csv_and_tsv(rows, separator, quoting, encoding):
    name = "table.tsv" if separator == "\t" else "table.csv"
    with Path(name).open("w", encoding=encoding, newline="") as file:
        writer = csv.DictWriter(file, rows[0], delimiter=separator, quoting=quoting)
        writer.writeheader()
        writer.writerows(rows)
    assert cells(name) == rows


JSON_VALUES = (st.none() | st.booleans() | STRINGS, st.integers(-(2**64), 2**64), FLOATS, st.lists(FLOATS, max_size=2))


@in_one_folder
@given(tables(JSON_VALUES), st.sampled_from(["\n", "\r\n"]), st.booleans(), ENCODINGS)
def test_json_lines(rows, end, ascii_only, encoding):
    lines = (json.dumps(row, ensure_ascii=ascii_only) for row in rows)
    Path("table.jsonl").write_bytes(end.join(lines).encode(encoding))
    assert cells("table.jsonl") == rows


@in_one_folder
@given(tables(JSON_VALUES), st.booleans(), st.sampled_from([None, 2]), st.booleans(), ENCODINGS)
def test_json(rows, wrapped, indent, ascii_only, encoding):
    content = json.dumps({"count": 1, "rows": rows} if wrapped else rows, indent=indent, ensure_ascii=ascii_only)
    Path("table.json").write_bytes(content.encode(encoding))
    assert repr(cells("table.json")) == repr(rows)  # so that a Decimal does not pass for a float


@in_one_folder
@given(tables((st.none() | STRINGS, st.integers(-(2**63), 2**63 - 1), FLOATS)), st.integers(1, 5))
def test_parquet(rows, row_group_size):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), "table.parquet", row_group_size=row_group_size)
    assert cells("table.parquet") == rows


@settings(in_one_folder, max_examples=50)
@given(tables((STRINGS.filter(bool), st.integers(-(10**14), 10**14), st.booleans())))
def test_xlsx(rows):
    book = openpyxl.Workbook()
    for number, values in enumerate([rows[0], *(row.values() for row in rows)], 1):
        for column, value in enumerate(values, 1):
            cell = book.active.cell(number, column, value)
            if isinstance(value, str):  # as Excel stores a text: with its carriage returns escaped, and as no formula
                cell.value, cell.data_type = value.replace("\r", "_x000D_"), "s"
    book.save("table.xlsx")
    assert cells("table.xlsx") == rows
