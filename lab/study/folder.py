"""The folder that a study writes, and what an earlier study left in it."""

import json
from dataclasses import dataclass
from pathlib import Path

from lab.study.options import STEPS, Step
from labcore.engine.errors import BadInput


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

    def check(self, *inputs: str | Path | None) -> None:
        """A study overwrites only what a study wrote."""
        if self.path.exists() and not self.path.is_dir():
            raise BadInput(f"{self.path} is a file, and --out names a folder for the report")
        there = [file for file in (self.report, self.summary, *map(self.rows, STEPS)) if file.exists()]
        given = {Path(file).resolve() for file in inputs if file}
        for file in there:
            if file.resolve() in given or not self.registration.exists():
                raise BadInput(f"the study would overwrite {file}. Choose another folder for --out.")

    def steps_done(self, inputs: str) -> list[Step]:
        """The steps of the report that is there, if it was made from the same inputs."""
        try:
            earlier = json.loads(self.summary.read_bytes())
            return [step for step in STEPS if earlier["inputs"] == inputs and step in earlier["steps"]]
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return []

    def keep_only(self, steps: list[Step]) -> None:
        """Rows from other inputs must not lie beside this report as if they backed it."""
        for step in set(STEPS) - set(steps):
            self.rows(step).unlink(missing_ok=True)
