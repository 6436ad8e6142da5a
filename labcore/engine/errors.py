"""Expected failures. A message says what is wrong, where, and what to do."""

import math
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from pydantic import ValidationError


class LabError(Exception):
    exit_code: int
    details: Mapping[str, str] = {}  # for --json


class Refused(LabError):
    """A gate said no."""

    exit_code = 1


class BadInput(LabError):
    """A file, option or text cannot be used as it is."""

    exit_code = 2


class TooLarge(BadInput):
    """Input is past a stated limit."""


class Unavailable(LabError):
    """Something that the job needs is missing or failed: a model, a server, the disk."""

    exit_code = 3


def problems(error: ValidationError) -> str:
    """One indented line for each key that failed validation."""
    lines = []
    for problem in error.errors():
        unknown = problem["type"] == "extra_forbidden"
        message = "unknown key" if unknown else problem["msg"].removeprefix("Value error, ")
        key = ".".join(map(str, problem["loc"]))
        lines.append(f"  {key}: {message}" if key else f"  {message}")
    return "\n".join(lines)


@contextmanager
def located(where: str) -> Iterator[None]:
    """Say where bad input lies."""
    try:
        yield
    except BadInput as error:
        raise type(error)(f"{where}: {error}") from None


def check_time(deadline: float) -> None:
    """A deadline is a reading of `time.monotonic()`."""
    if time.monotonic() > deadline:
        raise TimeoutError


def check_finite(logits: Iterable[float]) -> None:
    if not all(map(math.isfinite, logits)):
        raise Unavailable("the model answered NaN or infinity, so its weights are unsound")
