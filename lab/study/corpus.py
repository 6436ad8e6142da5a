"""A file as the paragraphs of a study."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from lab.files.examples import group_in, label_in
from lab.files.options import LabelOptions, ReadOptions
from lab.files.rows import Row
from lab.files.table import Id, as_id, open_table
from lab.study.options import StudyOptions
from labcore.engine.detector import Failure, Score
from labcore.engine.errors import BadInput, TooLarge
from labcore.engine.values import hash_json
from testsets.examples import LABELS, Label, fingerprint
from xray.paragraphs import Paragraph

MOST_PARAGRAPHS = 100_000
MOST_COHORTS = 60


@dataclass(frozen=True)
class Entry:
    """A row of the file. With an `error`, its text is empty."""

    id: Id
    text: str
    where: str
    error: str | None
    cohort: str
    source: str | None
    label: Label | None
    group: str | None

    def scored(self, score: Score | Failure) -> Paragraph | Failure:
        if isinstance(score, Failure):
            return Failure(error=self.error or f"{self.where}: {score.error}")
        # Copies of one text must not land on both sides of a validation.
        group = f"group {self.group}" if self.group else fingerprint(self.text)
        return Paragraph(self.id, self.text, score, group, self.cohort, self.source, self.label)


@dataclass(frozen=True)
class Corpus:
    name: str
    entries: Sequence[Entry]
    columns: dict[str, str]
    notes: Sequence[str]

    @property
    def digest(self) -> str:
        """Of the texts alone, in any order."""
        return hash_json(sorted({entry.text for entry in self.entries}))


def read_corpus(file: str | Path, options: StudyOptions, read: ReadOptions | None, labels: LabelOptions) -> Corpus:
    with open_table(file, read) as table:
        if table.size > MOST_PARAGRAPHS:
            raise TooLarge(f"{table.name} has {table.size:,} rows, and a study takes {MOST_PARAGRAPHS:,}: sample them")
        source, label = table.column(options.source_column, ["source"]), table.column(labels.label_column, ["label"])
        group = table.column(labels.group_column, ["group"])
        cohort = [table.column(name, []) for name in options.cohort] or list(filter(None, [source, label]))
        spellings: dict[tuple[str | None, str], str] = {}

        def name(row: Row, key: str | None) -> str | None:
            """`News` and `news ` are one name, spelt as it first was."""
            value = row.cells.get(key or "")
            spelt = (key == label and label_in(value, labels)) or " ".join(str(as_id(value, "")).split())
            return spellings.setdefault((key, unicodedata.normalize("NFKC", spelt).casefold()), spelt) or None

        entries = [
            Entry(
                id=text.id,
                text=text.text,
                where=text.row.where,
                error=text.error,
                cohort=" / ".join(name(text.row, key) or "(none)" for key in cohort) or "all",
                source=name(text.row, source),
                label=label_in(name(text.row, label), labels),
                group=group_in(text.row.cells.get(group or "")),
            )
            for text in table.texts()
        ]
    if (count := len({entry.cohort for entry in entries})) > MOST_COHORTS:
        raise BadInput(
            f"there are {count:,} cohorts by {' and '.join(map(str, cohort))}, and a report holds {MOST_COHORTS}\n"
            "Name columns with fewer values, with --cohort."
        )
    others = [spelt for (key, _), spelt in spellings.items() if key == label and spelt and spelt not in LABELS]
    note = (
        f"These labels are neither human nor ai, so their texts count as unlabelled: {', '.join(others[:5])[:100]}. "
        "Other words for the two can be named with --ai-value and --human-value."
    )
    used = {"source column": source, "label column": label, "group column": group}
    return Corpus(table.name, entries, {role: key for role, key in used.items() if key}, [note] if others else [])
