"""Reading the TOML files that users write."""

import tomllib
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from labcore.engine.errors import BadInput, problems
from labcore.engine.values import Value


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not in UTF-8, which TOML requires. Save it again as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{path} is not valid TOML: {error}") from None


def read_value[Kind: Value](path: Path, kind: type[Kind]) -> Kind:
    try:
        return kind.model_validate(read_toml(path))
    except ValidationError as error:
        raise BadInput(f"{path} cannot be used\n{problems(error)}") from None
