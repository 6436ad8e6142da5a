"""Writing `--out`: JSON Lines, CSV or Parquet, whole or not at all."""

import csv
import json
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from lab.files.rows import ESCAPED
from labcore.engine.errors import BadInput
from labcore.store.atomic import replacing

Columns = Mapping[str, Any]
"""Each column's type: `str`, `int`, `float`, `bool`, `[type]` for a list, or a dict of types."""

_FORMULA_STARTS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")


def check_destination(out: Path, *inputs: str | Path, also: Sequence[str] = ()) -> None:
    *most, last = endings = [*also, *_WRITERS]
    if out.suffix.lower() not in endings:
        raise BadInput(f"cannot write {out}: its name must end in {', '.join(most)} or {last}")
    if out.is_dir():
        raise BadInput(f"cannot write {out}: it is a folder")
    if out.exists() and any(Path(file).exists() and out.samefile(file) for file in inputs):
        raise BadInput(f"{out} is the input, and writing it would lose the texts. Choose another file.")


def write_rows(out: Path, columns: Columns, rows: Iterable[Mapping[str, Any]], private: bool = False) -> None:
    """A column that a row lacks is null. A private file can be read by its owner alone."""
    check_destination(out)
    with replacing(out.resolve()) as draft:
        if private:
            draft.chmod(0o600)
        _WRITERS[out.suffix.lower()](draft, columns, ({name: row.get(name) for name in columns} for row in rows))


def _write_json_lines(path: Path, columns: Columns, rows: Iterable[dict[str, Any]]) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)


def _write_csv(path: Path, columns: Columns, rows: Iterable[dict[str, Any]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow([*columns, ESCAPED])
        for row in rows:
            risky = [name for name, value in row.items() if isinstance(value, str) and _could_run(value)]
            row |= {name: "'" + row[name] for name in risky}
            cells = [json.dumps(value) if isinstance(value, list | tuple) else value for value in row.values()]
            writer.writerow([*cells, " ".join(risky)])


def _could_run(text: str) -> bool:
    return text.startswith(("\t", "\r", "\n")) or text.lstrip().startswith(_FORMULA_STARTS)


def _write_parquet(path: Path, columns: Columns, rows: Iterable[dict[str, Any]]) -> None:
    import pyarrow
    import pyarrow.parquet

    def arrow(kind: Any) -> Any:
        if isinstance(kind, list):
            return pyarrow.list_(arrow(kind[0]))
        if isinstance(kind, Mapping):
            return pyarrow.struct({name: arrow(each) for name, each in kind.items()})
        return {str: pyarrow.string(), int: pyarrow.int64(), float: pyarrow.float64(), bool: pyarrow.bool_()}[kind]

    schema = pyarrow.schema(arrow(columns))
    # A column has one type, and users' ids and other cells come as both numbers and strings.
    strings = [name for name, kind in columns.items() if kind is str]
    typed = (row | {name: str(row[name]) for name in strings if row[name] is not None} for row in rows)
    with pyarrow.parquet.ParquetWriter(path, schema) as writer:
        while group := list(islice(typed, 5_000)):
            writer.write_table(pyarrow.Table.from_pylist(group, schema))


_WRITERS = {".jsonl": _write_json_lines, ".csv": _write_csv, ".parquet": _write_parquet}
