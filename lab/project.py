"""`lab.toml`, in the current folder."""

from pathlib import Path
from typing import Self

from pydantic import ValidationError

from lab.toml import read_toml
from labcore.engine.errors import BadInput, problems
from labcore.engine.values import Value


class Project(Value):
    detector: str = "starter"

    @classmethod
    def read(cls, path: Path = Path("lab.toml")) -> Self:
        try:
            return cls.model_validate(read_toml(path) if path.exists() else {})
        except ValidationError as error:
            raise BadInput(f"{path} cannot be used\n{problems(error)}") from None
