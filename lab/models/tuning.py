"""The texts that a bundle was tuned on, which it carries as fingerprints."""

import json
from pathlib import Path
from typing import Self

from labcore.engine.bundle import TUNING, Bundle
from labcore.engine.values import Value


class Tuning(Value):
    trained: frozenset[str] = frozenset()
    calibrated: frozenset[str] = frozenset()

    @classmethod
    def of(cls, bundle: Bundle) -> Self:
        return cls.model_validate_json(bundle.read(TUNING)) if TUNING in bundle.manifest.files else cls()

    @property
    def seen(self) -> frozenset[str]:
        return self.trained | self.calibrated

    def write(self, folder: Path) -> None:
        (folder / TUNING).write_text(json.dumps({use: sorted(texts) for use, texts in self}) + "\n")
