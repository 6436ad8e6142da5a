"""The file of `--settings`: TOML that names only what differs from the defaults."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError

from lab.models.labels import ai_labels
from labcore.engine.errors import BadInput, problems
from labcore.engine.settings import DetectorSettings, DetectorSpec, Signature
from labcore.engine.values import Value
from labcore.store.toml import read_toml

# For a score that has no scale yet. Ordinary English passes the two steps unchanged, and a disguise does not.
UNSCALED: dict[str, Any] = {
    "normalisation": {"steps": ["invisible", "lookalikes"]},
    "scope": {"min_words": 30, "english_only": True, "calibrated": False},
}


@dataclass(frozen=True)
class Overrides:
    values: Mapping[str, Any] = field(default_factory=dict)
    where: str = "the settings"

    @classmethod
    def read(cls, path: Path | None, ai_label: Sequence[str] = ()) -> Self:
        values = read_toml(path) if path else {}
        if path and not values:
            raise BadInput(f"{path} sets nothing")
        bands = values.get("bands")
        if isinstance(bands, dict) and "threshold" in bands:
            if bands.keys() & {"human_below", "ai_from"}:
                raise BadInput(f"{path}: give either bands.threshold or the two edges, not both")
            if not (isinstance(bands["threshold"], float) and 0 < bands["threshold"] < 1):
                raise BadInput(f"{path}: bands.threshold is a probability, more than 0 and less than 1")
            bands["human_below"] = bands["ai_from"] = bands.pop("threshold")
        if ai_label:
            values["ai_labels"] = list(ai_label)
        return cls(values, f"the settings in {path}" if path else cls.where)

    def over(self, defaults: Mapping[str, Any]) -> dict[str, Any]:
        merged = dict(defaults)
        for key, value in self.values.items():
            both_tables = isinstance(value, dict) and isinstance(merged.get(key), dict)
            merged[key] = merged[key] | value if both_tables else value
        return merged

    @contextmanager
    def checked(self) -> Iterator[None]:
        try:
            yield
        except ValidationError as error:
            raise BadInput(f"{self.where} cannot be used\n{problems(error)}") from None

    def apply(self, signature: Signature, defaults: Mapping[str, Any]) -> DetectorSpec:
        merged = self.over(defaults)
        if "calibration" in self.values and isinstance(scope := merged.get("scope"), dict):
            merged["scope"] = scope | {"calibrated": True} | self.values.get("scope", {})
        given = merged.get("ai_labels", [])
        given = given if isinstance(given, list | tuple) else [given]
        with self.checked():
            settings = DetectorSettings.model_validate(merged | {"ai_labels": signature.labels})
            chosen = ai_labels(signature.labels, [str(label) for label in given])
            return DetectorSpec(signature=signature, settings=settings.model_copy(update={"ai_labels": chosen}))


def settings_toml(settings: Value) -> str:
    import tomlkit

    return tomlkit.dumps(settings.model_dump(mode="json", exclude_none=True))
