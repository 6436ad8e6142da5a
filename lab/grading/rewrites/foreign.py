"""Rewrites that were made elsewhere, as something to grade."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from guards.passages import plain
from lab.files.options import PairOptions, ReadOptions
from lab.files.pairs import REWRITES, SOURCES
from lab.files.table import Table, Text, open_table, text_in
from lab.grading.joining import by_id, by_text, one_each
from lab.grading.rewrites.systems import Answer, Maker, Served, weights_of
from lab.models.tuning import Tuning
from labcore.engine.blocks import blocks
from labcore.engine.bundle import Bundle, Kind
from labcore.engine.errors import BadInput, located
from labcore.engine.values import hash_json
from labcore.engine.words import CHANGED_FROM, changed_share, changed_shares
from labcore.store.home import Home
from labcore.store.progress import Tracker
from serving.rewriting.rewriter import check_rewritable
from testsets.examples import fingerprint
from testsets.frozen import Row

_AS_IT_WAS, _BARELY = "it came back as it was", "under a tenth of its words changed"


@dataclass(frozen=True)
class RewritesFile:
    file: str | Path
    read: ReadOptions = field(default_factory=ReadOptions)
    columns: PairOptions = field(default_factory=PairOptions)


class Foreign:
    """Its digest is that of its rewrites. Its weights are their words, or those of a stored rewriter that it names."""

    seed = None

    def __init__(self, home: Home, given: RewritesFile, rows: Sequence[Row]) -> None:
        named = [name for name in vars(given.columns).values() if name and not name.isdigit()]
        with open_table(given.file, replace(given.read, text_column=None), named or [*SOURCES, *REWRITES]) as table:
            found, self.notes = _join(table, given, rows)
        self._rewrites = [each.text for each in found]
        pairs = sorted(zip((fingerprint(row.text) for row in rows), self._rewrites, strict=True))
        self.digest = self.system = hash_json(pairs)
        self.guards: dict[str, str] = {}
        # `lab rewrite` signs its rows, and a detour through a file must not wash that off.
        makers, choosers = _named(home, found, "digest", "rewriter"), _named(home, found, "chosen_by", "detector")
        tunings = [Tuning.of(each) for each in makers]
        tuning = Tuning(
            trained=frozenset().union(*(each.seen for each in tunings)),
            detectors=frozenset().union(*(each.detectors for each in tunings)),
        )
        self.maker = Maker(Path(given.file).name, tuning, frozenset(each.parts.weights for each in choosers))
        words = hash_json([fingerprint(rewrite) for _, rewrite in pairs])
        self.weights = weights_of(makers[0]) if len(makers) == 1 else words
        if not makers:
            self.notes.append("The lab cannot tell which detectors or texts the maker of these rewrites has seen.")

    def answers(self, rows: Sequence[Row], track: Tracker) -> list[Answer]:
        return [Answer(text, paragraphs(row.text, text)) for row, text in zip(rows, self._rewrites, strict=True)]


def paragraphs(source: str, rewrite: str) -> list[Served]:
    """One for each paragraph of the source. Where they do not line up, each stands for the whole text."""
    old, new = blocks(source), [rewrite[block.start : block.end] for block in blocks(rewrite)]
    prose = [(block.start, block.end) for block in old if block.kind == "paragraph"]
    if len(old) == len(new):
        pairs = [(block.kind, source[block.start : block.end], text) for block, text in zip(old, new, strict=True)]
        if not any(changed_share(before, after) for kind, before, after in pairs if kind != "paragraph"):
            return [Served(a, b, _why_unchanged(a, b)) for kind, a, b in pairs if kind == "paragraph"]
    flat, shares = plain(rewrite), changed_shares(source, prose, rewrite)
    reasons = (
        _AS_IT_WAS if plain(source[start:end]) in flat else _BARELY if share < CHANGED_FROM else None
        for (start, end), share in zip(prose, shares, strict=True)
    )
    return [Served(source, rewrite, why, whole=True) for why in reasons]


def _why_unchanged(source: str, rewrite: str) -> str | None:
    if plain(source) == plain(rewrite):
        return _AS_IT_WAS
    return _BARELY if changed_share(source, rewrite) < CHANGED_FROM else None


def _join(table: Table, given: RewritesFile, rows: Sequence[Row]) -> tuple[list[Text], list[str]]:
    """The rewrite of each row, and how it was found."""
    if (column := table.column(given.columns.rewrite_column, REWRITES)) is None:
        raise table.missing("rewrite", "--rewrite-column")
    source = table.column(given.columns.source_text_column, [each for each in (*SOURCES, "text") if each != column])
    if source == column:
        raise BadInput(f'"{source}" cannot hold both the source and its rewrite. Name both columns.')
    advice = "A text that was left alone needs a row too, with itself as the rewrite."
    if source and not given.read.id_column:
        by, matches = source, by_text(table, rows, source)
        advice += " To join by id, name the --id-column." * bool(table.id_column)
    elif table.id_column:
        by, matches = table.id_column, by_id(table, rows)
    else:
        raise table.missing("id or source_text", "--id-column or --source-text-column")
    must = f'rewrite each AI text of the split once, by its "{by}"'
    found = one_each(table, matches, lambda row: not text_in(row, "", column).text.strip(), must, advice)
    joined = [text_in(each, row.id, column) for row, each in zip(rows, found, strict=True)]
    for each in joined:
        with located(f"{table.name}, {each.row.where}"):
            check_rewritable(each.text)
    others = table.size - len(rows)
    notes = [f'The rewrites are the column "{column}", joined to the split by "{by}".']
    return joined, notes + [f"{others:,} rows of the file are not of this split's AI texts."] * bool(others)


def _named(home: Home, rewrites: Sequence[Text], column: str, kind: Kind) -> list[Bundle]:
    cells = {str(each.row.cells.get(column)) for each in rewrites}
    found = (home.models.find(cell) for cell in sorted(cells) if len(cell) == 64 and cell.isalnum())
    return [bundle for bundle in found if bundle and bundle.manifest.kind == kind]
