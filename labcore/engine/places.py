"""Where a rule can edit English prose and leave it grammatical. A place that is in doubt is not offered."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from labcore.engine.blocks import prose_spans
from labcore.engine.sentences import sentence_spans
from labcore.engine.style import Tally
from labcore.engine.verbatim import verbatim
from labcore.engine.words import word_spans

LONG_SENTENCE = 16  # words
_LONGEST_SENTENCE = 200  # past this it is a list, or sentences run together
_SHORTEST_CLAUSE = 4
_LONGEST_JOINED = 40  # either sentence

_BETWEEN_BLANK_LINES = re.compile(r"\S(?:[^\n]++|\n(?![^\S\n]*+\n))*+")
_BRACKET = re.compile(r"[(\[{)\]}]")

_PRONOUN = "i|we|he|she|they"
_DETERMINER = "the|a|an|this|these|those|my|our|your|his|her|its|their|some|many|most|each|every|several|both|all"
_FINITE = "is|are|was|were|has|have|had|do|does|did|will|would|can|cannot|could|should|must|may|might"
_SUBORDINATOR = "if|unless|when|whenever|while|although|though|because|since|whereas|whether|once|until|as|after|before"
_RELATIVE = "that|which|who|whom|whose|where|what|how|why"

_SUBJECT = re.compile(rf"{_PRONOUN}|{_DETERMINER}|you|it|there|that|people|everyone|nobody|nothing")
_NEVER_A_NAME = re.compile(
    rf"{_SUBJECT.pattern}|{_SUBORDINATOR}|in|on|at|by|with|without|from|to|for|of|during|despite|through|one|another"
)
_CONNECTIVE = re.compile(
    r"(?:and|but|or|nor|so|yet|then|also|thus|hence|however|therefore|plus|not only|for (?:example|instance)"
    r"|in (?:conclusion|summary|addition|fact|short|contrast|other words)|on the other hand|as a result|dear|thanks?)\b"
    r"|\S+\s?[,:]",
    re.IGNORECASE,
)
_ENGLISH = re.compile(rf"\b(?:the|and|of|to|that|with|it|we|she|they|you|this|{_FINITE})\b", re.IGNORECASE)
_FIRST_WORD = re.compile(r"[A-Z][A-Za-z]*+(?![^\s'\u2019-])")
_CAPITAL_INSIDE = re.compile(r"(?<=[a-z,;] )[A-Z][a-z]+")
_LOWER_CASE = re.compile(r"\b[a-z]+\b")

# A subject and its verb. A noun phrase counts only with a plainly finite verb, before any other clause begins.
_CLAUSE = (
    rf"(?:I|we|he|she|they)\b(?!\s*(?:,|(?:and|or|who)\b))"
    rf"|(?:it|this|that|there|you)(?:['\u2019](?:s|ll|re|ve|d)|\s+(?:also\s+)?(?:{_FINITE})(?:n['\u2019]t)?)\b"
    r"|it\s+(?:also\s+)?[a-z]{2,}(?:ed|[^su]s)\b"
)
_NOUN_CLAUSE = (
    rf"(?:{_DETERMINER})\s+(?:(?!(?:{_RELATIVE}|{_SUBORDINATOR}|{_PRONOUN}|you|it|to|and)\b)[\w-]+\s+){{1,4}}?"
    rf"(?:{_FINITE})\b"
)
# Closing clauses that give the result of the whole clause before them, with the verb's present and past.
_RESULTS = {
    "allowing": ("allows", "allowed"),
    "causing": ("causes", "caused"),
    "demonstrating": ("demonstrates", "demonstrated"),
    "enabling": ("enables", "enabled"),
    "ensuring": ("ensures", "ensured"),
    "highlighting": ("highlights", "highlighted"),
    "indicating": ("indicates", "indicated"),
    "leading to": ("leads to", "led to"),
    "making it": ("makes it", "made it"),
    "making them": ("makes them", "made them"),
    "prompting": ("prompts", "prompted"),
    "resulting in": ("results in", "resulted in"),
    "sparking": ("sparks", "sparked"),
    "suggesting": ("suggests", "suggested"),
    "underscoring": ("underscores", "underscored"),
}
_PRESENT = re.compile(r"\b(?:is|are|has|have|can|do|does|[a-z]{2,}[^\Wsu]s(?= (?:an?|the|its|their) ))\b")
_PAST = re.compile(r"\b(?:was|were|had|did|[a-z]{2,}[^\We]ed(?= (?:an?|the|its|their|his|her) ))\b")
_UNREAL = re.compile(r"\b(?:will|would|could|should|must|may|might)\b")  # a result of these is no fact yet
_JOINT = re.compile(
    rf"""(?<=[\w%)])(?:
      ,\s+ (?P<conjunction>and|but|yet|so(?!\s+that\b)) (?=\s+(?:{_CLAUSE}|(?P<noun>{_NOUN_CLAUSE})))
    | ;\s+ (?=(?:(?:however|instead|therefore|moreover|rather),\s+)?(?:{_CLAUSE}|{_NOUN_CLAUSE})) (?P<word>[A-Za-z]+)
    | ,\s+ (?P<which>which)
      (?=\s+(?:means|meant|suggests|(?:makes|made)\s+it|(?:leads|led|(?:can|could|may)\s+lead)\s+to)\s[^,]*$)
    | ,\s+ (?P<result>{"|".join(map(re.escape, _RESULTS))})
      (?=\s(?![^,]*\b(?:and|or|but|while)\s+(?:\w+\s+)?\w+ing\b)[^,]*$)
    )""",
    re.VERBOSE,
)
_LINKED = re.compile(
    r"(?:And|But|Yet) (?=[a-z]|I\b)"
    r"|(?:However|Moreover|Furthermore|Additionally|Therefore|Thus|Instead|For example|In addition|As a result),"
)
_PLAIN_END = re.compile(r" [a-z][a-z-]{3,}\.\Z")  # another word's stop may be its own, as in "etc." or "Corp."
# What follows one of these may still belong to it: "If it rains, and we stay in, ...", "She said that ...".
_DEPENDENT = re.compile(
    rf"^(?:{_SUBORDINATOR}|given|despite|with)\b(?![^,]*,\s+(?:{_CLAUSE}|{_NOUN_CLAUSE}))"
    r"|\b(?:if|unless|whether|not only|either|neither|suppose|said|says|claim(?:s|ed)?|argue[sd]?)\b|:\s"
    r"|\b(?:although|though|because|when|while|whereas|that)\b[^,]*$",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Opening:
    """The start of a sentence, where words can go in front."""

    at: int
    letter: str  # its first, as it is written after them
    has_subject: bool  # it begins with one, so "I think" can lead
    follows: bool  # another sentence of its paragraph


@dataclass(frozen=True)
class Joint:
    """Between two main clauses."""

    start: int
    end: int
    parted: str  # what makes two sentences of them


@dataclass(frozen=True)
class Seam:
    """From one sentence's full stop to the next one's first letter."""

    start: int
    end: int
    letter: str  # as it is written inside a sentence


@dataclass(frozen=True)
class Places:
    openings: list[Opening]
    joints: list[Joint]
    seams: list[Seam]  # no two of which share a sentence
    ends: list[int]  # after which a sentence can be added

    @classmethod
    def of(cls, text: str) -> Self:
        kept, places, last = _kept(text), cls([], [], [], []), None
        stop: int | None = None  # of the last sentence, if another may be joined to it
        names, common = set(_CAPITAL_INSIDE.findall(text)), set(_LOWER_CASE.findall(text))
        for start, end in sentence_spans(text):
            sentence, follows, last = text[start:end], last is not None and "\n" not in text[last:start], end
            tally, before = Tally.of(sentence), stop if follows else None
            stop = None
            if not (_SHORTEST_CLAUSE <= tally.words <= _LONGEST_SENTENCE and _is_statement(sentence)):
                continue
            is_free, first = not (kept[start] or any(tally[1:])), _first_letter(sentence, names, common)
            if is_free and first:
                places.openings.append(Opening(start, *first, follows))
            if tally.words <= _LONGEST_JOINED:
                letter = sentence[0].lower() if _LINKED.match(sentence) else first and first[0]
                if before and is_free and letter:
                    places.seams.append(Seam(before, start + 1, letter))
                elif not kept[end - 1] and _PLAIN_END.search(sentence):
                    stop = end - 1
            if tally.words >= LONG_SENTENCE:
                places.joints.extend(_joints(text, start, end, kept))
            if not kept[end - 1] and _ends_sentence(sentence):
                places.ends.append(end)
        return places


def _kept(text: str) -> bytearray:
    """For each character, whether it is outside prose, in brackets, or in what must stay word for word."""
    kept = bytearray(b"\1" * len(text))
    for start, end in prose_spans(text):
        kept[start:end] = bytes(end - start)
    for part in _BETWEEN_BLANK_LINES.finditer(text):  # a quotation can run over a line break
        for start, end in (*(found.span() for found in verbatim(part[0])), *_bracketed(part[0])):
            kept[part.start() + start : part.start() + end] = b"\1" * (end - start)
    return kept


def _bracketed(prose: str) -> Iterator[tuple[int, int]]:
    """One that is never closed runs to the end."""
    depth = start = 0
    for mark in _BRACKET.finditer(prose):
        if mark.group() in "([{":
            start, depth = start if depth else mark.start(), depth + 1
        elif depth and not (depth := depth - 1):
            yield start, mark.end()
    if depth:
        yield start, len(prose)


def _is_statement(sentence: str) -> bool:
    return sentence.rstrip("\"'\u201d\u2019)").endswith(".") and _ENGLISH.search(sentence) is not None


def _ends_sentence(words: str) -> bool:
    """Not so after "plan B.", which reads as an initial."""
    return len(sentence_spans(f"{words[-8:].lstrip('.!? ')} A")) > 1


def _first_letter(sentence: str, names: set[str], common: set[str]) -> tuple[str, bool] | None:
    """None if the first word must stay first, or the text does not show whether it is a name."""
    if not (found := _FIRST_WORD.match(sentence)) or _CONNECTIVE.match(sentence):
        return None
    word, lower, rest = found.group(), found.group().lower(), sentence[found.end() :].lstrip()
    if word == "I" or (word[1:] and not word[1:].islower()):
        return word[0], True
    if _NEVER_A_NAME.fullmatch(lower) and not (word == "A" and re.match(rf"-|(?:{_FINITE}|and|or)\b", rest)):
        return lower[0], _SUBJECT.fullmatch(lower) is not None
    if word in names and lower not in common:
        return word[0], True
    if lower in common and word not in names and rest[:1].islower():
        return lower[0], False
    return None


def _joints(text: str, start: int, end: int, kept: bytearray) -> Iterator[Joint]:
    begun = start
    for found in _JOINT.finditer(text, start, end):
        before, after = text[start : found.start()], text[found.end() : end]
        clause = text[begun : found.start()]
        if (
            any(kept[found.start() : found.end()])
            or "\n" in found.group()
            or min(len(word_spans(clause)), len(word_spans(after))) < _SHORTEST_CLAUSE
            or _DEPENDENT.search(before)
            or _is_list(found, clause, after)
            or not _ends_sentence(f"{before}.")
        ):
            continue
        if words := _lead(found, clause):
            begun = found.end()
            yield Joint(*found.span(), f". {words[0].upper()}{words[1:]}")


def _lead(joint: re.Match[str], clause: str) -> str | None:
    """The words that the second sentence starts with. None if their tense is in doubt."""
    if not joint["result"]:
        return "this" if joint["which"] else joint["conjunction"] or joint["word"]
    is_past, is_present = (tense.search(clause) is not None for tense in (_PAST, _PRESENT))
    if is_past == is_present or _UNREAL.search(clause) or re.search(r",\s+\w+ing\b", clause):
        return None
    return f"this {_RESULTS[joint['result']][is_past]}"


def _is_list(joint: re.Match[str], before: str, after: str) -> bool:
    """As in "the mayor, her deputy, and the clerk were there"."""
    if joint["word"]:
        return ";" in before + after
    if joint["conjunction"] != "and" or "," not in before:
        return False
    return bool(joint["noun"]) or len(word_spans(before.rpartition(",")[2])) <= _SHORTEST_CLAUSE
