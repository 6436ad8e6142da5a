"""The folder that a study writes, and what an earlier study left in it."""

import json
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lab.study.options import STEPS, Step
from labcore.engine.errors import BadInput
from labcore.engine.values import hash_json
from labcore.store.atomic import locked
from labcore.store.home import Home


@dataclass(frozen=True)
class Folder:
    path: Path

    @property
    def report(self) -> Path:
        return self.path / "report.html"

    @property
    def summary(self) -> Path:
        return self.path / "xray.json"

    @property
    def registration(self) -> Path:
        return self.path / "registration.json"

    def rows(self, step: Step) -> Path:
        return self.path / f"{step}.jsonl"

    def lock(self, home: Home) -> AbstractContextManager[object]:
        return locked(home.path / "plans" / f".{hash_json(str(self.path))}.lock")

    def check(self, *inputs: str | Path | None) -> None:
        """A study overwrites only what a study wrote."""
        if self.path.exists() and not self.path.is_dir():
            raise BadInput(f"{self.path} is a file, and --out names a folder for the report")
        there = [file for file in (self.report, self.summary, *map(self.rows, STEPS)) if file.exists()]
        given = {Path(file).resolve() for file in inputs if file}
        for file in there:
            if file.resolve() in given or not self.registration.exists():
                raise BadInput(f"the study would overwrite {file}. Choose another folder for --out.")

    def earlier_inputs(self) -> dict[str, str]:
        """For each step of the report that is there, the digest of what it was made from."""
        return self._earlier("inputs")

    def earlier_samples(self) -> dict[str, int]:
        return self._earlier("samples")

    def _earlier(self, key: str) -> dict[str, Any]:
        try:
            return dict(json.loads(self.summary.read_bytes())[key])
        except FileNotFoundError, ValueError, KeyError, TypeError:
            return {}

    def clear(self) -> None:
        """A report must never lie beside rows from other inputs, as if they backed it."""
        for file in (self.summary, self.report, *map(self.rows, STEPS)):
            file.unlink(missing_ok=True)
