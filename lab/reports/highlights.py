"""A text with each word shaded by its push, for a page or a terminal."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from lab.files.table import Text
from lab.reports.page import write_page
from labcore.engine.detector import Failure
from xray.explanation import Explanation, Method

SHADES = 4
# A text whose words all matter little must not look as loud as one with a decisive word.
_LEAST_FULL_SHADE = 0.4


@dataclass(frozen=True)
class Piece:
    text: str
    value: float | None = None
    shade: int = 0  # up to SHADES, and negative toward human


def pieces(text: str, explanation: Explanation) -> Iterator[Piece]:
    """Joined, they are the text."""
    full = max([_LEAST_FULL_SHADE, *(abs(word.value) for word in explanation.words)])
    done = 0
    for word in explanation.words:
        yield Piece(text[done : word.start])
        yield Piece(text[word.start : word.end], word.value, round(SHADES * word.value / full))
        done = word.end
    yield Piece(text[done:])


def write_explanations(
    path: Path, method: Method, detector: str, digest: str, answers: Sequence[tuple[Text, Explanation | Failure]]
) -> None:
    write_page(path, "explain.html", method=method, detector=detector, digest=digest, answers=answers, pieces=pieces)
