"""Blinded pairs for people to rate, and what their ratings come to.

sheet = export_pairs(home, [run], Path("pairs.csv"))
rated = read_ratings(home, ["pairs-filled-in.csv"])
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Literal

from guards.passages import plain
from lab.files.cells import is_missing
from lab.files.options import ReadOptions
from lab.files.output import check_destination, write_rows
from lab.files.rows import Row
from lab.files.table import open_table
from lab.files.truth import truth_in
from lab.grading.rewrites.compare import paired_rows
from lab.grading.rewrites.figures import Judged
from lab.grading.rewrites.results import open_rewriter_grade
from labcore.engine.errors import BadInput, Unavailable
from labcore.engine.values import Value, hash_json
from labcore.stats.paired import Paired
from labcore.stats.rates import Rate
from labcore.store.atomic import write_text
from labcore.store.home import Home

NATURAL, FAITHFUL, SAME = "more_natural", "more_faithful", "same_meaning"
_ID = re.compile(r"(s[0-9a-f]{8})-\d+")  # with a letter first, so that no spreadsheet takes it for a number
_CHOICES = {"left": "left", "l": "left", "right": "right", "r": "right", "tie": "tie", "t": "tie", "same": "tie"}


class Place(Value):
    id: str | int
    paragraph: int
    cluster: str
    b_is: Literal["left", "right"]


class Key(Value):
    """A is the source and B its rewrite, or they are the rewrites of two runs."""

    format: Literal[1] = 1
    runs: list[str]
    a: str
    b: str
    seed: int
    places: list[Place]

    @property
    def sheet(self) -> str:
        return f"s{hash_json(self.model_dump())[:8]}"

    @property
    def questions(self) -> tuple[str, str]:
        return NATURAL, SAME if len(self.runs) == 1 else FAITHFUL


class Exported(Value):
    out: Path
    key: Path
    pairs: int
    available: int
    questions: tuple[str, ...]


class Preference(Value):
    a: Rate
    b: Rate
    tie: Rate
    p_value: float  # the exact sign test, flipping all of a source's ratings together


class Rated(Value):
    runs: list[str]
    a: str
    b: str
    pairs: int
    sheets: int
    unanswered: dict[str, int]  # by question, over all sheets
    more_natural: Preference | None
    more_faithful: Preference | None
    same_meaning: Rate | None


@dataclass(frozen=True)
class _Filled:
    file: str
    row: Row
    place: Place


def export_pairs(home: Home, runs: Sequence[str], out: Path, size: int = 100, seed: int = 0) -> Exported:
    """One run's changed paragraphs beside their sources, or two runs' rewrites where both changed one."""
    if len(runs) not in (1, 2):
        raise BadInput("name one rewriter's grade, or two")
    check_destination(out)
    if out.exists():
        raise BadInput(f"{out} exists, and may hold ratings. Choose another file, or delete it.")
    records, grades, rows = zip(*(open_rewriter_grade(home, run) for run in runs), strict=True)
    offered: dict[tuple[str, str], Judged]  # by A's text and B's, spaced and quoted alike so that neither is told by it
    if alone := len(runs) == 1:
        offered = {(plain(row.source_text), plain(row.rewrite)): row for row in rows[0] if row.changed}
    else:
        pairs = paired_rows(records[0], rows[0], records[1], rows[1])
        alike = ((x, y) for x, y in pairs if x.changed and y.changed and x.whole == y.whole)
        offered = {(plain(x.rewrite), plain(y.rewrite)): x for x, y in alike if plain(x.rewrite) != plain(y.rewrite)}
    if not offered:
        raise BadInput(f"there is nothing to rate: no paragraph was changed{'' if alone else ' by both, differently'}")
    dice = Random(seed)
    drawn = dice.sample(list(offered.items()), min(size, len(offered)))
    sides = dice.sample(["left", "right"] * ((len(drawn) + 1) // 2), len(drawn))
    key = Key(
        runs=[run.id for run in records],
        a="the source" if alone else grades[0].rewriter,
        b=grades[-1].rewriter,
        seed=seed,
        places=[
            Place(id=row.id, paragraph=row.paragraph, cluster=row.cluster, b_is=side)
            for (_, row), side in zip(drawn, sides, strict=True)
        ],
    )
    sheet = (
        {"id": id_, "original": plain(row.source_text), "left": a, "right": a, side: b}
        for id_, ((a, b), row), side in zip(_places(key), drawn, sides, strict=True)
    )
    write_text(file := _key_file(home, key.sheet), key.model_dump_json(indent=1) + "\n")
    write_rows(out, dict.fromkeys(["id", *["original"] * (not alone), "left", "right", *key.questions], str), sheet)
    return Exported(out=out, key=file, pairs=len(drawn), available=len(offered), questions=key.questions)


def read_ratings(home: Home, files: Sequence[str | Path], read: ReadOptions | None = None) -> Rated:
    """Each file is one rater's copy of the same sheet, with its rows in any order."""
    if len({Path(file).resolve() for file in files}) < len(files):
        raise BadInput("a file is named twice, and its ratings would count twice")
    key: Key | None = None
    filled: list[_Filled] = []
    for file in files:
        with open_table(file, read, [NATURAL]) as table:
            rows = [(str(id_).strip(), row) for id_, row in table.identified()]
            key = key or _open_key(home, table.name, *rows[0])
            if absent := [each for each in key.questions if each not in table.columns]:
                raise BadInput(f'{table.name} has lost its column "{absent[0]}"')
        places = _places(key)
        for id_, row in rows:
            if row.error or id_ not in places:
                problem = row.error or f'the id "{id_[:40]}" is repeated, or not of the sheet {key.sheet}'
                raise BadInput(f"{table.name}, {row.where}: {problem}")
            filled.append(_Filled(table.name, row, places.pop(id_)))
    if key is None:
        raise BadInput("name the sheets that were filled in")
    answers = {q: [each for each in filled if not is_missing(each.row.cells.get(q))] for q in key.questions}
    if not any(answers.values()):
        raise BadInput(f"no pair has been rated. Fill in the columns {' and '.join(key.questions)}.")
    same = [(truth_in(each.row, SAME, each.file), each.place.cluster) for each in answers.get(SAME, [])]
    return Rated(
        **key.model_dump(include={"runs", "a", "b"}),
        pairs=len(key.places),
        sheets=len(files),
        unanswered={question: len(key.places) * len(files) - len(own) for question, own in answers.items()},
        more_natural=_preference(NATURAL, answers[NATURAL]),
        more_faithful=_preference(FAITHFUL, answers.get(FAITHFUL, [])),
        same_meaning=Rate.among(*zip(*same, strict=True)) if same else None,
    )


def _preference(question: str, filled: Sequence[_Filled]) -> Preference | None:
    if not filled:
        return None
    chosen, clusters = [_chosen(question, each) for each in filled], [each.place.cluster for each in filled]
    wins = {side: [each == side for each in chosen] for side in ("a", "b", "tie")}
    rates = {side: Rate.among(own, clusters) for side, own in wins.items()}
    return Preference(**rates, p_value=Paired.of(wins["a"], wins["b"], clusters).p_value)


def _chosen(question: str, filled: _Filled) -> str:
    written = str(filled.row.cells[question]).strip()
    if (choice := _CHOICES.get(written.casefold())) is None:
        raise BadInput(f'{filled.file}, {filled.row.where}: "{written[:40]}" in {question} is not left, right or tie')
    return "tie" if choice == "tie" else "b" if choice == filled.place.b_is else "a"


def _places(key: Key) -> dict[str, Place]:
    sheet = key.sheet
    return {f"{sheet}-{number}": place for number, place in enumerate(key.places, 1)}


def _key_file(home: Home, sheet: str) -> Path:
    return home.path / "ratings" / f"{sheet}.json"


def _open_key(home: Home, table: str, id_: str, row: Row) -> Key:
    if not (found := _ID.fullmatch(id_)):
        raise BadInput(f"{table}, {row.where}: {row.error or 'its id is not one that `lab ratings export` wrote'}")
    if not (file := _key_file(home, found[1])).exists():
        raise Unavailable(f"the key to {table} is not at {file}\nCopy it there from the lab that exported the sheet.")
    try:
        if (key := Key.model_validate_json(file.read_bytes())).sheet == found[1]:
            return key
    except ValueError:
        pass
    raise Unavailable(f"{file} changed after the sheet was exported. Export it again, with the same options.")
