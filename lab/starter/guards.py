"""The built-in guards: how each is made from its student. `rebuild_guards.py` writes the files."""

from pathlib import Path
from typing import Self

from guards.settings import GuardSettings, Task
from lab.models import making
from lab.starter import FOLDER
from labcore.engine.bundle import Bundle
from labcore.engine.values import Value
from labcore.store.home import Home
from labcore.store.toml import read_value

HEAD = FOLDER / "readability.safetensors"


class Recipe(Value):
    quantised: bool
    settings: GuardSettings

    @staticmethod
    def path(task: Task) -> Path:
        return FOLDER / f"{task}.toml"

    @classmethod
    def read(cls, task: Task) -> Self:
        return read_value(cls.path(task), cls)

    def apply(self, home: Home, student: Bundle) -> Bundle:
        model = making.quantised(home, student) if self.quantised else student
        return making.with_guard_settings(home, model, self.settings)
