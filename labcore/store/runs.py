"""Runs: what a command found, with all that it takes to check it later. A run never changes."""

import json
import platform
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

from labcore.engine.errors import BadInput, Unavailable
from labcore.engine.hardware import cpu_family
from labcore.engine.values import Value, hash_file, hash_json
from labcore.store.atomic import move_in
from labcore.store.home import Home

_RECORD, _ROWS = "run.json", "rows.jsonl"
_ID_DIGITS = 12


class RunHeader(Value):
    id: str
    kind: str
    title: str
    time: datetime
    command: str | None
    digests: dict[str, str]
    versions: dict[str, str]


class Run(RunHeader):
    format: Literal[1] = 1
    rows_sha256: str
    result: dict[str, Any]

    @property
    def header(self) -> RunHeader:
        return RunHeader(**{key: getattr(self, key) for key in RunHeader.model_fields})


class RunListing(Value):
    runs: list[RunHeader]


@dataclass(frozen=True)
class Runs:
    home: Home

    def record(
        self,
        kind: str,
        title: str,
        command: str | None,
        digests: Mapping[str, str],
        result: Value,
        rows: Iterable[Value],
        before_visible: Callable[[Run], None] | None = None,
    ) -> Run:
        versions = {name: version(name) for name in ("paritylab", "onnxruntime", "tokenizers", "numpy")}
        if (cluster := self.home.cluster) and cluster.machines:
            versions |= {"workers": cluster.cpu, "workers' runtime": cluster.runtime}
        with self.home.scratch() as draft:
            (draft / _ROWS).write_text("".join(row.model_dump_json() + "\n" for row in rows), encoding="utf-8")
            unnamed = Run(
                kind=kind,
                title=title,
                time=datetime.now(UTC),
                command=command,
                digests=dict(digests),
                versions=versions | {"python": platform.python_version(), "cpu": cpu_family()},
                rows_sha256=hash_file(draft / _ROWS),
                result=result.model_dump(mode="json"),
                id="",
            )
            stored = unnamed.model_dump(mode="json")
            stored["id"] = _id_of(stored)
            (draft / _RECORD).write_text(json.dumps(stored, indent=1) + "\n", encoding="utf-8")
            run = Run.model_validate(stored)
            if before_visible:
                before_visible(run)
            move_in(draft, self._path / run.id)
        self.publish(run.id)
        return run

    def publish(self, run: str) -> None:
        if self.home.shared:
            self.home.shared.send(self._path / run, self._verified)

    def has(self, run: str) -> bool:
        self._fetch(run)
        return (self._path / run).exists()

    def open(self, run: str) -> Run:
        """The run whose id starts so, if it is as it was recorded."""
        self._fetch(run)
        folders = list(self._path.glob(f"{run}*")) if re.fullmatch("[0-9a-f]{4,}", run) else []
        if len(folders) != 1:
            raise BadInput(f'"{run}" does not name one run. `lab runs` lists them.')
        return self._verified(folders[0])

    def _verified(self, folder: Path) -> Run:
        try:
            stored = json.loads((folder / _RECORD).read_bytes())
            intact = {_RECORD: _id_of(stored) == folder.name, _ROWS: hash_file(folder / _ROWS) == stored["rows_sha256"]}
            if changed := [name for name, same in intact.items() if not same]:
                raise Unavailable(f"{' and '.join(changed)} changed after the run was recorded. Restore {folder}.")
            return Run.model_validate(stored)
        except ValueError, KeyError, TypeError:
            raise Unavailable(f"the run in {folder} is damaged, or from a later paritylab") from None

    def all(self) -> list[Run]:
        self._fetch("")
        return sorted((self._verified(folder) for folder in self._path.glob("[0-9a-f]*")), key=lambda run: run.time)

    def listing(self) -> RunListing:
        return RunListing(runs=[run.header for run in self.all()])

    def rows_path(self, run: Run) -> Path:
        return self._path / run.id / _ROWS

    def _fetch(self, start: str) -> None:
        if shared := self.home.shared:
            for run in shared.names_in(self._path):
                if run.startswith(start):
                    shared.fetch(self._path / run, self._verified)

    @property
    def _path(self) -> Path:
        return self.home.path / "runs"


def _id_of(stored: dict[str, Any]) -> str:
    return hash_json(stored | {"id": ""})[:_ID_DIGITS]
