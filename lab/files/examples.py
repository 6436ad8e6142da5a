"""Users' files as labelled examples, for sets and for training."""

import json
import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from lab.files.cells import is_missing
from lab.files.options import LabelOptions, ReadOptions
from lab.files.rows import Row, is_blank
from lab.files.table import Table, as_name, open_table
from lab.models.labels import author_of
from labcore.engine.errors import BadInput, located
from labcore.engine.windows import check_text
from testsets.examples import Example, Examples, Label

log = logging.getLogger(__name__)


@contextmanager
def open_examples(
    files: Sequence[str | Path], read: ReadOptions | None, labels: LabelOptions | None
) -> Iterator[Examples]:
    """A row that cannot be read is an error. One with an empty text is left out, with a warning."""
    with ExitStack() as stack:
        tables = [stack.enter_context(open_table(file, read)) for file in files]
        readers = [_Reader(table, labels or LabelOptions()) for table in tables]
        yield lambda: (example for reader in readers for example in reader.examples())


def label_in(value: object, options: LabelOptions) -> Label | None:
    given, ai, human = (as_name(each).casefold() for each in (value, options.ai_value, options.human_value))
    return "human" if given == human else "ai" if given == ai else author_of(given)


def group_in(value: object) -> str | None:
    """R's NA, Python's NaN and the like say that a row has no group. As a name, they would tie all such rows."""
    name = as_name(value)
    return None if is_missing(name) or name.casefold() == "nan" else name


class Labels:
    """What a table says of who wrote its texts: in a column, or else by being named `human` or `ai`."""

    def __init__(self, table: Table, options: LabelOptions) -> None:
        self._name, self._options = table.name, options
        self.column = table.column(options.label_column, ["label"])
        self._all_are = label_in(Path(table.name).stem, LabelOptions())
        self.are_given = bool(self.column or self._all_are)

    def of(self, row: Row) -> Label | None:
        if not self.column:
            return self._all_are
        if said := label_in(value := row.cells.get(self.column), self._options):
            return said
        raise BadInput(
            f'{self._name}, {row.where}: the label "{as_name(value)[:40]}" is neither human nor ai\n'
            "If the file has other words or numbers for them, name those with --ai-value and --human-value."
        )


class _Reader:
    def __init__(self, table: Table, options: LabelOptions) -> None:
        self._table, self._labels = table, Labels(table, options)
        if not self._labels.are_given:
            raise table.missing("label", "--label-column. A file of one label can instead be named `human` or `ai`")
        self._group = table.column(options.group_column, ["group"])
        self._warned = False

    def examples(self) -> Iterator[Example]:
        table, empty = self._table, []
        text_key, id_key = table.text_column, table.id_column
        own = {text_key, id_key, self._labels.column, self._group}
        for text in table.texts():
            cells, where = text.row.cells, f"{table.name}, {text.row.where}"
            if not text.row.error and is_blank(cells.get(text_key)):
                empty.append(text.row.where)
                continue
            if text.error:
                raise BadInput(f"{table.name}, {text.error}")
            with located(where):
                check_text(text.text)
            yield Example(
                id=None if is_blank(cells.get(id_key or "")) else text.id,
                text=text.text,
                label=self._labels.of(text.row),
                group=group_in(cells.get(self._group or "")),
                columns={key: _plain(value) for key, value in cells.items() if key not in own and not is_blank(value)},
            )
        if empty and not self._warned:
            log.warning("%s: left out %d rows without a text, the first in %s", table.name, len(empty), empty[0])
        self._warned = True


def _plain(value: Any) -> Any:
    """As JSON holds it."""
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value if isinstance(value, str | int | float) else json.loads(json.dumps(value, default=str))
