"""A labelled text, and the identity that it keeps through changes of case, spacing and punctuation."""

import hashlib
import math
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from labcore.engine.errors import BadInput

Label = Literal["human", "ai"]
LABELS: tuple[Label, ...] = ("human", "ai")
MAGNITUDE = "magnitude"  # the column that says how far an edit moved from its original

_PUNCTUATION = re.compile(r"[^\w\s]+")


@dataclass(frozen=True, slots=True)
class Example:
    id: str | int | None
    text: str
    label: Label | None = None
    group: str | None = None
    columns: Mapping[str, Any] = field(default_factory=dict)  # the user's others

    @property
    def mention(self) -> str:
        """How a message names it."""
        return f"the text {self.text[:40]!r}" if self.id is None else f"id {self.id}"

    @property
    def magnitude(self) -> float | None:
        given = self.columns.get(MAGNITUDE)
        try:
            value = None if given is None else float(str(given).replace(",", "."))
        except ValueError:
            value = math.nan
        if value is not None and not 0 <= value <= 2:
            raise BadInput(f'the magnitude "{str(given)[:40]}" of {self.mention} is not a number from 0 to 2')
        return value


Examples = Callable[[], Iterator[Example]]
"""Reads them afresh each time, so that none need be held."""


def words(text: str) -> list[str]:
    return _PUNCTUATION.sub(" ", unicodedata.normalize("NFKC", text).casefold()).split()


def fingerprint(text: str) -> str:
    """Bundles record these for the texts that they were tuned on, so the recipe must never change."""
    letters = "".join(words(text)) or text
    return hashlib.sha256(letters.encode()).hexdigest()[:16]
