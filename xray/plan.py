"""The rules that a study is judged by, which are put on record before it runs."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field

from labcore.engine.errors import Unavailable
from labcore.engine.values import Value, hash_json
from labcore.store.atomic import write_text

_RULE_OF_SAMPLE = {"samples.injection": "fluency", "samples.deletion": "words", "samples.gradients": "words"}


class FluencyRule(Value):
    """A fluency detector: one confirmed error moves the median this far, either way."""

    log_odds: float = Field(default=2.0, ge=0)
    fewest_paragraphs: int = Field(default=10, ge=5)


class StyleRule(Value):
    """A learnable style: style tells which error-free texts score above their source's median, at this AUC."""

    auc: float = Field(default=0.8, ge=0, le=1)
    fewest_paragraphs: int = Field(default=30, ge=10)
    # An AUC is blind to scale, and the last digits of a flat score are nothing to learn.
    least_spread: float = Field(default=0.1, ge=0)


class SourceRule(Value):
    """The detector follows the source: the source alone explains this share of the variance in log-odds."""

    variance: float = Field(default=0.8, ge=0, le=1)


class WordRule(Value):
    """A word is listed if it is in this many paragraphs, and is a trigger if it moves them this far on average."""

    fewest_paragraphs: int = Field(default=5, ge=2)
    log_odds: float = Field(default=2.0, ge=0)


class Plan(Value):
    seed: int = Field(default=0, ge=0, lt=2**32)
    language: str = "en-US"
    fluency: FluencyRule = FluencyRule()
    style: StyleRule = StyleRule()
    source: SourceRule = SourceRule()
    words: WordRule = WordRule()

    @property
    def digest(self) -> str:
        return hash_json(self.model_dump())

    @property
    def entries(self) -> dict[str, Any]:
        tables = {key: value if isinstance(value, dict) else {"": value} for key, value in self.model_dump().items()}
        return {f"{name}.{key}".rstrip("."): value for name, table in tables.items() for key, value in table.items()}


class Change(Value):
    key: str
    was: str | float | int
    now: str | float | int

    @property
    def remeasures(self) -> bool:
        """Whether it changes what is measured, and not only how that is judged."""
        return "." not in self.key

    def bears_on(self, rule: str) -> bool:
        return self.remeasures or rule in (self.key.partition(".")[0], _RULE_OF_SAMPLE.get(self.key))

    @property
    def hides_verdict(self) -> bool:
        """Whether the verdict under the plan on record can no longer be had from what was measured."""
        return self.remeasures or _RULE_OF_SAMPLE.get(self.key) == "fluency"


class Registration(Value):
    """A plan on record. It can be replaced only until the first results exist."""

    format: Literal[1] = 1
    plan: Plan
    digest: str
    columns: dict[str, str]  # that give the source, the label and the group, which shape a verdict as much
    samples: Mapping[str, int]  # since a sample that grows until a rule is met is no test of it
    time: datetime
    has_results: bool = False
    seal: str = ""

    @classmethod
    def of(cls, plan: Plan, columns: dict[str, str], samples: dict[str, int]) -> Self:
        return cls(plan=plan, digest=plan.digest, columns=columns, samples=samples, time=datetime.now(UTC))

    def enter(self, files: Sequence[Path], has_results: bool = False) -> Self:
        """Put it in each file that is still open. Returns the record that binds: the first that it departs from."""
        records = []
        for file in files:
            record = self._read(file) if file.exists() else self
            if not record.has_results:
                record = self.model_copy(update={"has_results": has_results})
                record = record.model_copy(update={"seal": record._due_seal})
                write_text(file, record.model_dump_json(indent=1) + "\n")
            records.append(record)
        return next((record for record in records if record.changes(self)), records[0])

    def changes(self, later: Self) -> list[Change]:
        was, now = self._entries, later._entries
        return [Change(key=key, was=was[key], now=now[key]) for key in was if now.get(key, was[key]) != was[key]]

    @property
    def _due_seal(self) -> str:
        return hash_json(self.model_dump(mode="json", exclude={"plan", "seal"}))  # `digest` stands for the plan

    @property
    def _entries(self) -> dict[str, Any]:
        return self.plan.entries | self.columns | {f"samples.{step}": size for step, size in self.samples.items()}

    @classmethod
    def _read(cls, file: Path) -> Self:
        try:
            stored = cls.model_validate_json(file.read_bytes())
        except ValueError:
            raise Unavailable(f"{file} is not the record of a plan. Restore it, or choose another --out.") from None
        if (hash_json(stored.plan.model_dump(exclude_unset=True)), stored._due_seal) != (stored.digest, stored.seal):
            raise Unavailable(f"{file} was edited after it was recorded. Restore it, and give a new plan with --plan.")
        return stored
