"""The paragraphs of a study, with what is known of each."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, islice, zip_longest

from labcore.engine.detector import Score
from labcore.stats.groups import grouped
from testsets.examples import Label


@dataclass(frozen=True)
class Paragraph:
    id: str | int
    text: str
    score: Score
    group: str  # paragraphs of one group are kept together when validating and resampling
    cohort: str = "all"
    source: str | None = None
    label: Label | None = None


def sample(paragraphs: Sequence[Paragraph], size: int, seed: int) -> list[Paragraph]:
    """Distinct texts, from each cohort in turn. Their order in the file plays no part, and a larger sample holds a
    smaller one, so little is computed again when the file or the size changes."""
    ranked = sorted(paragraphs, key=lambda p: (hashlib.sha256(f"{seed} {p.text}".encode()).digest(), p.cohort))
    cohorts = grouped({paragraph.text: paragraph for paragraph in ranked}.values(), lambda p: p.cohort)
    return list(islice(filter(None, chain.from_iterable(zip_longest(*cohorts.values()))), size))


def groups_of(paragraphs: Iterable[Paragraph]) -> list[str]:
    return [paragraph.group for paragraph in paragraphs]


def sources_of(paragraphs: Iterable[Paragraph]) -> list[str]:
    """Paragraphs without a source count as one source."""
    return [paragraph.source or "" for paragraph in paragraphs]
