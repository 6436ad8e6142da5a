"""Reading a stored grade or comparison, and showing it with the looks at its split as they stand now."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

from lab.grading.figures import Graded
from lab.grading.rewrites.figures import Judged
from lab.grading.splits import FrozenSplit
from labcore.engine.errors import BadInput
from labcore.engine.values import Value
from labcore.stats.groups import grouped
from labcore.store.atomic import write_text
from labcore.store.home import Home
from labcore.store.runs import Run, Runs
from testsets.examples import fingerprint
from testsets.ledger import Kind, Look


def open_run[Result: Value, RunRow: (Graded, Judged)](
    home: Home, reference: str, kind: str, result: type[Result], row: type[RunRow]
) -> tuple[Run, Result, list[RunRow]]:
    run = Runs(home).open(reference)
    if run.kind != kind:
        raise BadInput(f"run {run.id} is a {run.kind}, not a {kind}")
    lines = Runs(home).rows_path(run).read_bytes().splitlines()
    return run, result.model_validate(run.result), [row.model_validate_json(line) for line in lines]


class _Shown(Value):
    run: str
    systems_seen: int | None  # on a test split
    looks: list[Look]

    @classmethod
    def _of(cls, run: Run, split: FrozenSplit, **fields: object) -> Self:
        looks = split.looks()
        return cls.model_validate(
            run.result | fields | {"run": run.id, "systems_seen": len(looks) or None, "looks": looks}
        )


class ShownComparison(_Shown):
    changes: Path

    @classmethod
    def open(cls, home: Home, reference: str, kind: Kind) -> Self:
        run = Runs(home).open(reference)
        return cls._of(run, FrozenSplit.open(home, run.result["split"], kind), changes=Runs(home).rows_path(run))


class ShownGrade(_Shown):
    stored: bool  # an earlier run, returned in place of a second look
    rows: Path
    report: Path

    @classmethod
    def on[RunRow: (Graded, Judged)](
        cls, split: FrozenSplit, run: Run, rows: Sequence[RunRow], stored: bool
    ) -> tuple[Self, list[RunRow]]:
        """And its rows as `split` names them. A set that was built again has the run's texts under other ids."""
        reports = split.home.path / "reports"
        if run.digests["set"] == split.frozen.digest:
            file = Runs(split.home).rows_path(run)
            return cls._of(run, split, stored=stored, rows=file, report=reports / f"{run.id}.html"), list(rows)
        by_text = grouped(rows, lambda row: row.fingerprint)
        rows = [
            each.model_copy(update={"id": row.id})
            for row in split.rows
            for each in by_text.get(fingerprint(row.text), ())  # a rewriter's run has the AI texts alone
        ]
        report = reports / f"{run.id}.{split.frozen.name}.html"
        write_text(file := report.with_suffix(".jsonl"), "".join(row.model_dump_json() + "\n" for row in rows))
        note = (
            f"This run graded the same texts in the set {run.result['set']}. Its rows are given the ids of {split}, "
            "but its groups, slices and notes are that set's."
        )
        return cls._of(run, split, stored=stored, rows=file, report=report, notes=[note, *run.result["notes"]]), rows
