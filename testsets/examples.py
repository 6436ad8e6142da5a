"""A labelled text, and the identity that it keeps through changes of case, spacing and punctuation."""

import hashlib
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

Label = Literal["human", "ai"]
LABELS: tuple[Label, ...] = ("human", "ai")

_PUNCTUATION = re.compile(r"[^\w\s]+")


@dataclass(frozen=True, slots=True)
class Example:
    id: str | int | None
    text: str
    label: Label | None = None
    group: str | None = None
    columns: Mapping[str, Any] = field(default_factory=dict)  # the user's others


Examples = Callable[[], Iterator[Example]]
"""Reads them afresh each time, so that none need be held."""


def words(text: str) -> list[str]:
    return _PUNCTUATION.sub(" ", unicodedata.normalize("NFKC", text).casefold()).split()


def fingerprint(text: str) -> str:
    """Bundles record these for the texts that they were tuned on, so the recipe must never change."""
    letters = "".join(words(text)) or text
    return hashlib.sha256(letters.encode()).hexdigest()[:16]
