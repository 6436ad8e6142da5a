"""Small errors to put in a text.

edit = candidates(text, "doubled word", seed=0)[0]
confirmed([edit], *checker.check([text, apply(text, [edit])]))
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from random import Random
from typing import Literal, get_args

from labcore.engine.values import hash_json
from xray.grammar import Mistake

Kind = Literal["swapped letters", "dropped article", "broken agreement", "doubled word"]
KINDS: tuple[Kind, ...] = get_args(Kind)

_Span = tuple[int, int]
_Found = Iterator[tuple[int, _Span, str]]  # a rank (0 is the likeliest to be confirmed), a span and its replacement

# In lower case and standing alone, so no name, and no part of an address, a number or a compound.
WORD_ENDS = r"""(?=[.,;:!?)"\u201d]*+(?:\s|\Z))"""
_WORD = re.compile(rf"(?<!\S)[a-z]++{WORD_ENDS}")


@dataclass(frozen=True)
class Edit:
    kind: Kind
    start: int
    end: int
    replacement: str


def apply(text: str, edits: Sequence[Edit]) -> str:
    """The text with all the edits, each of which indexes the original."""
    for edit in reversed(_in_order(edits)):
        text = text[: edit.start] + edit.replacement + text[edit.end :]
    return text


def candidates(text: str, kind: Kind, seed: int) -> list[Edit]:
    """The edits of one kind that the text allows: the likeliest to be confirmed first, and equals in a seeded order."""
    chance = Random(hash_json([seed, kind, text]))
    found = {
        "swapped letters": _swaps(text, chance),
        "dropped article": _articles(text),
        "broken agreement": _disagreements(text),
        "doubled word": _doubles(text),
    }[kind]
    drawn = sorted((rank, chance.random(), span, replacement) for rank, span, replacement in found)
    return [Edit(kind, *span, replacement) for _, _, span, replacement in drawn]


def confirmed(edits: Sequence[Edit], before: Sequence[Mistake], after: Sequence[Mistake]) -> bool:
    """Whether every edit has a mistake at its place in the edited text, on words that had none in the original."""
    edits = _in_order(edits)
    old = [_moved(mistake.start, mistake.end, edits) for mistake in before]
    spans = [(mistake.start, mistake.end) for mistake in after]
    new = [span for span in spans if not any(_overlap(span, other) for other in old)]
    return bool(edits) and all(any(_overlap(_place(edit, edits), span) for span in new) for edit in edits)


def _in_order(edits: Sequence[Edit]) -> list[Edit]:
    ordered = sorted(edits, key=lambda edit: (edit.start, edit.end))
    if any(left.end > right.start for left, right in pairwise(ordered)):
        raise ValueError("edits overlap")
    return ordered


def _moved(start: int, end: int, edits: Sequence[Edit]) -> _Span:
    """Where a span of the original lies in the edited text. It takes in the whole of each edit that it touches."""
    for edit in reversed(edits):
        growth = len(edit.replacement) - (edit.end - edit.start)
        if edit.end <= start:
            start, end = start + growth, end + growth
        elif edit.start < end:
            start, end = min(start, edit.start), max(end, edit.end) + growth
    return start, end


def _place(edit: Edit, edits: Sequence[Edit]) -> _Span:
    start, end = _moved(edit.start, edit.end, edits)
    # Nothing is left of a dropped word, so its place is from the letter before the space to the letter after it.
    return (start, end) if edit.replacement else (start - 2, end + 1)


def _overlap(one: _Span, other: _Span) -> bool:
    return one[0] < other[1] and other[0] < one[1]


def _swaps(text: str, chance: Random) -> _Found:
    for found in _WORD.finditer(text):
        word = found[0]
        if inner := [at for at in range(1, len(word) - 2) if word[at] != word[at + 1]]:
            at = inner[int(chance.random() * len(inner))]  # only random() is the same in every version of Python
            # A short word often turns into another: "form" and "from".
            yield int(len(word) < 6), found.span(), word[:at] + word[at + 1] + word[at] + word[at + 2 :]


_DOUBLES_WELL = re.compile(
    "had|that|is|do|can|will|her|in|on|no|so|very|really|many|much|far|long|more|ha|blah|bye|yes"
)


def _doubles(text: str) -> _Found:
    for word in _WORD.finditer(text):
        if len(word[0]) > 1 and not _DOUBLES_WELL.fullmatch(word[0]):
            yield 0, word.span(), f"{word[0]} {word[0]}"


_ARTICLE = re.compile(rf"(?<=\S )(?:an?|the) (?!(?:and|or|is)\b)(?=[a-z][a-z-]*+{WORD_ENDS})")
# LanguageTool misses all but a few in a hundred dropped articles. These are the places that it has rules for.
_ARTICLE_IS_MISSED = re.compile(
    r"""
      a\ (?:lot|couple|bunch|pair|variety|number|majority)\ of\b
    | a\ (?:bit|dozen|hundred|thousand|million)\b
    | the\ (?:best|worst|(?!(?:inter|for|r|t|w|qu|requ|cont|prot|gu|ch|harv|arr)est)[a-z]+est)\ [a-z]
    | (?:(?<=[Mm]ost\ of\ )|(?<=[Ss]ome\ of\ )|(?<=[Aa]ll\ of\ )|(?<=[Mm]any\ of\ )) the
    | (?<=[Ii]n\ ) the\ (?:past|future)\b
    | (?<=[Ff]or\ ) a\ while\b
    | (?:a|an|the)\ [a-z]+\ way\b
    | the\ (?:most|exception|following)\b
    """,
    re.VERBOSE,
)
_BE = re.compile(r"(?:am|is|are|was|were|be|has|have|had|.*['\u2019][sm])")


def _articles(text: str) -> _Found:
    for article in _ARTICLE.finditer(text):
        after_be = _BE.fullmatch(_word_before(text, article.start()))
        yield 0 if _ARTICLE_IS_MISSED.match(text, article.start()) else 1 if after_be else 2, article.span(), ""


_VERBS = re.findall(
    r"\w+",
    """allow ask become believe come feel find get give help include keep know learn like live look love make mean
    need offer play propose provide require say see seem show take tell think understand use want work""",
)
_SINGULAR = {"are": "is", "were": "was", "have": "has", "do": "does", "go": "goes"} | {v: f"{v}s" for v in _VERBS}
_OTHER_NUMBER = _SINGULAR | {one: many for many, one in _SINGULAR.items()} | {"am": "is"}
_NEVER_NOUNS = ("is", "are", "was", "were", "has", "have", "does")
_PRONOUN = re.compile("i|you|he|she|it|we|they")
_TAKES_NO_NUMBER = re.compile("to|not|can|could|may|might|must|shall|should|will|would|.*['\u2019](?:t|ll|d)")
_SUBJUNCTIVE = re.compile(r"\b(?:if|wish|wished|though)\b[^.,;]*\Z", re.IGNORECASE)


def _disagreements(text: str) -> _Found:
    for found in _WORD.finditer(text):
        verb, subject = found[0], _word_before(text, found.start())
        if verb not in _OTHER_NUMBER or not subject[-1:].isalpha() or _TAKES_NO_NUMBER.fullmatch(subject):
            continue
        if verb in ("was", "were") and _SUBJUNCTIVE.search(text, max(0, found.start() - 40), found.start()):
            continue  # "if I was" and "if I were" are both right
        if _PRONOUN.fullmatch(subject) or (subject, verb) == ("this", "is"):
            doubtful = verb == "was" or (subject in ("it", "you") and verb not in _NEVER_NOUNS)  # may be objects
            yield int(doubtful), found.span(), _OTHER_NUMBER[verb]
        elif verb in _NEVER_NOUNS:
            yield 1 if verb in ("are", "have") and subject.endswith("s") else 2, found.span(), _OTHER_NUMBER[verb]


def _word_before(text: str, at: int) -> str:
    return "".join(text[max(0, at - 30) : at].lower().split()[-1:])
