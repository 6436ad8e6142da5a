"""Finding each row of a split in a file that was made elsewhere."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from lab.files.cells import is_missing
from lab.files.rows import Row as FileRow
from lab.files.table import Table, text_in
from labcore.engine.errors import BadInput
from testsets.examples import fingerprint
from testsets.frozen import Row, some_ids

Matches = list[tuple[Row, list[FileRow]]]
"""Each row of the split, with the file's rows that claim to be it."""


def by_id(table: Table, rows: Sequence[Row]) -> Matches:
    ids = {str(row.id) for row in rows}

    def as_wanted(id_: str) -> str:  # pandas writes the id 7 as 7.0 once its column has a gap
        return id_ if id_ in ids else re.sub(r"(?<=\d)\.0$", "", id_.strip())

    given = ((id_, row) for id_, row in table.identified() if not is_missing(row.cells.get(table.id_column or "")))
    return _matches(rows, lambda row: str(row.id), ((as_wanted(str(id_)), row) for id_, row in given))


def by_text(table: Table, rows: Sequence[Row], column: str) -> Matches:
    given = ((fingerprint(text_in(row, id_, column).text), row) for id_, row in table.identified())
    return _matches(rows, lambda row: fingerprint(row.text), given)


def one_each(
    table: Table, matches: Matches, is_empty: Callable[[FileRow], bool], must: str, *advice: str
) -> list[FileRow]:
    """The file's row for each of the split's. `must` completes "The file must ..."."""
    faults = {
        "missing": [row.id for row, found in matches if not found],
        "repeated": [row.id for row, found in matches if len(found) > 1],
        "empty": [row.id for row, found in matches if len(found) == 1 and is_empty(found[0])],
    }
    if told := [f"  {len(ids):,} {fault} ({some_ids(ids)})" for fault, ids in faults.items() if ids]:
        broken = [f"  {row.where}: {row.error}" for row in table.rows() if row.error][:1]
        raise BadInput("\n".join([f"{table.name} must {must}", *told, *broken, *advice]))
    return [found for _, (found,) in matches]


def _matches(rows: Sequence[Row], key_of: Callable[[Row], str], given: Iterable[tuple[str, FileRow]]) -> Matches:
    found: defaultdict[str, list[FileRow]] = defaultdict(list)
    for key, row in given:
        found[key].append(row)
    return [(row, found[key_of(row)]) for row in rows]
