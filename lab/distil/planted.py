"""Changes whose effect is known without a judge, to plant in a text."""

import re
from collections.abc import Callable, Sequence
from random import Random

from guards.settings import Task
from labcore.engine.sentences import sentence_spans
from xray import edits

Planter = Callable[[str, Sequence[str], Random], list[str]]
"""From a text and some unrelated ones, each way to make the change."""

_NUMBER = re.compile(r"(?<![\w.,:/-])\d{1,6}(?=[ %]|[.,] )")
_AUXILIARY = re.compile(r"(?<=\w )(?:is|are|was|were|will|should|would|could) (?!not\b|n't|never\b|no\b)(?=[a-z])")
_NOT = re.compile(r"(?:(?<=\bis)|(?<=\bare)|(?<=\bwas)|(?<=\bwere)|(?<=\bwill)|(?<=\bdo)) not(?= (?!only|just)[a-z])")
_QUALIFIER = re.compile(
    r"(?<= )(?:(?:about|around|nearly|almost|approximately|roughly|up to|at least|more than|an estimated)"
    r" (?=[$\u00a3]?\d)"
    r"|(?:probably|possibly|perhaps|often|usually|sometimes|generally|typically|mostly|largely|partly|apparently"
    r"|reportedly|allegedly) (?=[a-z])|(?:may|might) (?=have\b|[a-z]{4}))"
)
_SHORTEST_SENTENCE = 8  # words; a shorter one may say nothing


def _each(pattern: re.Pattern[str], text: str, replacement: Callable[[str], str]) -> list[str]:
    return [text[: found.start()] + replacement(found[0]) + text[found.end() :] for found in pattern.finditer(text)]


def _sentences(text: str) -> list[tuple[int, int]]:
    return [(start, end) for start, end in sentence_spans(text) if len(text[start:end].split()) >= _SHORTEST_SENTENCE]


def _number(text: str, others: Sequence[str], chance: Random) -> list[str]:
    return _each(_NUMBER, text, lambda digits: str(int(digits) + chance.randint(1, 9)))


def _negation(text: str, others: Sequence[str], chance: Random) -> list[str]:
    return _each(_AUXILIARY, text, lambda verb: f"{verb}not ") + _each(_NOT, text, lambda _: "")


def _dropped_sentence(text: str, others: Sequence[str], chance: Random) -> list[str]:
    spans = _sentences(text)
    return [text[:start] + text[end:].lstrip() for start, end in spans] if len(spans) > 1 else []


def _invented_sentence(text: str, others: Sequence[str], chance: Random) -> list[str]:
    other = chance.choice(others) if others else ""
    foreign = [other[start:end] for start, end in _sentences(other) if other[start:end] not in text]
    return [f"{text[:end]} {chance.choice(foreign)}{text[end:]}" for _, end in sentence_spans(text)] if foreign else []


def _dropped_qualifier(text: str, others: Sequence[str], chance: Random) -> list[str]:
    return _each(_QUALIFIER, text, lambda _: "")


def _error(kind: edits.Kind) -> Planter:
    return lambda text, others, chance: [edits.apply(text, [edit]) for edit in edits.candidates(text, kind, 0)]


PLANTERS: dict[Task, dict[str, Planter]] = {
    "meaning": {
        "changed number": _number,
        "negation": _negation,
        "dropped sentence": _dropped_sentence,
        "invented sentence": _invented_sentence,
        "dropped qualifier": _dropped_qualifier,
    },
    "readability": {kind: _error(kind) for kind in edits.KINDS},
}


def plant(planter: Planter, texts: Sequence[str], most: int, seed: int) -> dict[str, str]:
    """Up to `most` of the texts that allow the change, each with a copy that has it once."""
    chance = Random(seed)
    planted: dict[str, str] = {}
    for text in chance.sample(texts, len(texts)):
        if len(planted) == most:
            break
        if found := planter(text, texts, chance):
            planted[text] = chance.choice(found)
    return planted
