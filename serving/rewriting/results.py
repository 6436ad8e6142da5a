"""What became of a text, and of each of its paragraphs."""

from typing import Literal

from pydantic import Field

from labcore.engine.blocks import Kind
from labcore.engine.values import Value

Outcome = Literal["rewritten", "kept", "rejected", "out of time", "failed"]


class Objection(Value):
    guard: str | None = Field(description="Its digest, or null for one of the rewriter's own rules.")
    kind: str
    message: str


class Candidate(Value):
    """For a paragraph, or for one of its sentences."""

    start: int = Field(description="Of what it would replace in the original text, in Unicode code points.")
    end: int
    text: str
    objections: tuple[Objection, ...] = ()
    risk: float | None = Field(default=None, description="To its meaning, less the guard's threshold.")


class Paragraph(Value):
    start: int
    end: int
    kind: Kind
    outcome: Outcome
    reason: str
    text: str = Field(description="As served. It is the original unless the outcome is `rewritten`.")
    words_changed: float = Field(default=0.0, description="As a share of the original's.")
    candidates: tuple[Candidate, ...] = ()


class Rewrite(Value):
    text: str
    changed: bool
    paragraphs: tuple[Paragraph, ...]
    seed: int
    digest: str
    guards: tuple[str, ...]
    chosen_by: str | None = Field(description="The detector that chose among candidates, if one did.")

    @property
    def is_complete(self) -> bool:
        return all(each.outcome not in ("out of time", "failed") for each in self.paragraphs)
