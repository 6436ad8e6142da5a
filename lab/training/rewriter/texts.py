"""The files of a run: human texts, each with a draft or still without one."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from lab.exclusions import tunable
from lab.files.examples import Labels, group_in
from lab.files.options import ReadOptions
from lab.files.pairs import SOURCES
from lab.files.rows import TEXT_COLUMNS, is_blank
from lab.files.table import Table, open_table, text_in
from lab.training.rewriter.options import Columns
from labcore.engine.errors import BadInput, located
from labcore.store.home import Home
from serving.rewriting.rewriter import check_rewritable
from testsets.examples import Example, fingerprint
from testsets.near_copies import Ties

log = logging.getLogger(__name__)

_USUAL_PAIRS = (("source_text", "rewrite"), ("text", "original"), ("generation", "original"))  # draft, then target


@dataclass(frozen=True)
class Text:
    id: str
    human: str
    draft: str | None
    cluster: int  # shared by a group's rows, and by near copies


@dataclass(frozen=True)
class _Row:
    id: str
    human: str
    draft: str | None
    group: str

    @property
    def examples(self) -> list[Example]:
        return [Example(self.id, text, group=self.group) for text in (self.human, self.draft) if text]


def read_texts(
    home: Home,
    files: Sequence[str | Path],
    exclude: Sequence[str | Path],
    read: ReadOptions,
    columns: Columns,
) -> list[Text]:
    """In an order that does not depend on the files'. A row of a test split is refused, on either side of a pair."""
    landmarks = [*TEXT_COLUMNS, "original", "source_text", *filter(None, (columns.draft, columns.target))]
    every: list[_Row] = []
    for file in files:
        with open_table(file, read, landmarks) as table:
            every += _rows(table, columns, read)
    every.sort(key=lambda row: (fingerprint(row.human), row.human, row.draft or "", row.group, row.id))
    examples = [each for row in every for each in row.examples]
    allowed = {each.text for each in tunable(home, examples, exclude, read, columns.labels)}
    rows = [row for row in every if all(each.text in allowed for each in row.examples)]
    clusters = Ties([row.examples[0] for row in rows]).clusters
    texts = {
        (row.human, row.draft): Text(row.id, row.human, row.draft, n) for row, n in zip(rows, clusters, strict=True)
    }
    log.info(
        "Read %d rows. Left out: %d excluded, %d repeats.", len(every), len(every) - len(rows), len(rows) - len(texts)
    )
    if not texts:
        raise BadInput("no human text is left to train on")
    return list(texts.values())


def _rows(table: Table, columns: Columns, read: ReadOptions) -> Iterator[_Row]:
    keys = _pair_columns(table, columns) or (table.text_column,)
    group = table.column(columns.labels.group_column, ["group"])
    labels = Labels(table, columns.labels) if len(keys) == 1 else None
    if len(keys) == 2:
        log.info('%s: "%s" is the draft, and "%s" the human target.', table.name, *keys)
    elif any(map(table.has, SOURCES)) and not read.text_column:
        raise BadInput(f"{table.name} holds pairs. Say which side is human, with --draft-column and --target-column.")
    empty = labelled_ai = 0
    for id_, row in table.identified():
        if not row.error and any(is_blank(row.cells.get(key)) for key in keys):
            empty += 1
        elif labels and not row.error and labels.of(row) == "ai":
            labelled_ai += 1
        else:
            found = [text_in(row, id_, key) for key in keys]
            *draft, human = (_checked(each.text, each.error, table.name, row.where) for each in found)
            tie = group_in(row.cells.get(group or "")) or fingerprint(human)
            yield _Row(str(id_), human, draft[0] if draft else None, tie)
    if empty or labelled_ai:
        log.warning("%s: left out %d rows without a text, and %d labelled ai", table.name, empty, labelled_ai)


def _pair_columns(table: Table, columns: Columns) -> tuple[str, ...] | None:
    if not (columns.draft or columns.target):
        return next((pair for pair in _USUAL_PAIRS if all(table.column(None, [key]) for key in pair)), None)
    draft, target = table.column(columns.draft, []), table.column(columns.target, [])
    if not draft or not target or draft == target:
        raise BadInput("--draft-column and --target-column go together, and name two columns")
    return draft, target


def _checked(text: str, error: str | None, file: str, where: str) -> str:
    if error:
        raise BadInput(f"{file}, {error}")
    with located(f"{file}, {where}"):
        check_rewritable(text)
    return text
