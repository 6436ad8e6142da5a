"""Yes and no, as people and programs write them."""

from lab.files.cells import is_missing
from lab.files.rows import Row
from lab.files.table import as_name
from labcore.engine.errors import BadInput

_YES = {"true", "yes", "y", "t", "1", "good", "pass", "passed", "kept", "acceptable"}
_NO = {"false", "no", "n", "f", "0", "bad", "fail", "failed", "changed", "unacceptable"}


def is_truth(value: object) -> bool:
    return _word(value) in _YES | _NO


def truth_in(row: Row, key: str, file: str) -> bool | None:
    """None for an empty cell."""
    value = row.cells.get(key)
    if is_missing(value):
        return None
    if not is_truth(value):
        raise BadInput(f'{file}, {row.where}: "{str(value)[:40]}" in the column {key} is neither true nor false')
    return _word(value) in _YES


def _word(value: object) -> str:
    return as_name(value).casefold()
