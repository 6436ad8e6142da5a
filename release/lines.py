"""The JSON Lines files that `lab.toml` names under [release]."""

from pathlib import Path

from pydantic import ValidationError

from labcore.engine.errors import BadInput, problems
from labcore.engine.values import Value


def read_lines[Line: Value](path: Path, kind: type[Line]) -> list[Line]:
    """There must be some."""
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except (OSError, UnicodeDecodeError) as error:
        raise BadInput(f"cannot read {path}: {getattr(error, 'strerror', 'it is not in UTF-8')}") from None
    found = []
    for number, line in enumerate(lines, 1):
        try:
            found += [kind.model_validate_json(line)] if line.strip() else []
        except ValidationError as error:
            raise BadInput(f"{path}, line {number}, cannot be used\n{problems(error)}") from None
    if not found:
        raise BadInput(f"{path} is empty")
    return found
