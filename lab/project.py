"""`lab.toml`, in the current folder."""

from pathlib import Path
from typing import Self

from lab.toml import read_value
from labcore.engine.values import Value


class Project(Value):
    detector: str = "starter"

    @classmethod
    def read(cls, path: Path = Path("lab.toml")) -> Self:
        return read_value(path, cls) if path.exists() else cls()
