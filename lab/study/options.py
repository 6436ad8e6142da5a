"""What a study is asked to do."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from labcore.store.starters import LANGUAGE_MODEL

Step = Literal["perplexity", "injection", "confound", "room", "deletion", "gradients", "inside"]
STEPS: tuple[Step, ...] = get_args(Step)


@dataclass(frozen=True)
class Samples:
    """How many paragraphs each costly step takes."""

    injection: int = 100  # of each label
    deletion: int = 100
    gradients: int = 30
    inside: int = 400


@dataclass(frozen=True)
class StudyOptions:
    plan: Path | None = None
    steps: Sequence[str] = ()  # all of them, if none
    samples: Samples = Samples()
    cohort: Sequence[str] = ()  # source and label, if none
    source_column: str | None = None
    rewrites: str | Path | None = None
    language_model: str = LANGUAGE_MODEL
    languagetool: str | None = None  # a server's address, or "off"
    cache: bool = True
