"""Which word of a rewrite stands for which word of its source.

After Heckel's diff: link the phrases that leave no doubt, longest first, and grow each link over equal neighbours.
That takes linear time, and follows text that has moved.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from guards.facts.words import FUNCTION_WORDS, Words, stem

_PHRASE_LENGTHS = (8, 4, 2, 1)
_COMMON = frozenset(map(stem, FUNCTION_WORDS)) | {"#", "@", "%", "$"}
_LONGEST_GAP = 8
_REACH = 12

Phrases = dict[tuple[str, ...], list[int]]


@dataclass(frozen=True)
class View:
    """One text, looking at the other."""

    own: Words
    other: Words
    links: list[int | None]
    returns: list[int | None]
    is_source: bool

    def gap(self, first: int, end: int) -> tuple[range, range] | None:
        """The edit that holds these words, as its words here and there, if the words on both sides stayed put."""
        links, left, right = self.links, first - 1, end
        while left >= 0 and links[left] is None and first - left <= _LONGEST_GAP:
            left -= 1
        while right < len(links) and links[right] is None and right - end < _LONGEST_GAP:
            right += 1
        low = links[left] if left >= 0 else -1
        high = links[right] if right < len(links) else len(self.returns)
        if low is not None and high is not None and 0 < high - low <= _LONGEST_GAP:
            return range(left + 1, right), range(low + 1, high)
        # At the start of a sentence that has moved, the right side alone decides.
        if high is not None and right == end < len(links) and opens(self.own, first):
            for start in range(high, max(-1, high - 3), -1):
                if start < len(self.returns) and opens(self.other, start):
                    return range(first, end), range(start, high)
        return None

    def is_only_edit(self, first: int, end: int) -> bool:
        """Whether the other text lacks these words, and is otherwise the same here."""
        gap = self.gap(first, end)
        return gap is not None and not gap[1] and gap[0] == range(first, end)

    def around(self, first: int, end: int) -> list[int]:
        """Where the nearest words of the same sentence went, nearest first."""
        sentences, found = self.own.sentences, []
        for step in range(_REACH):
            for place in (end + step, first - 1 - step):
                inside = 0 <= place < len(sentences) and sentences[place] == sentences[first]
                if inside and (link := self.links[place]) is not None:
                    found.append(link)
        return found

    def head(self, end: int) -> int | None:
        """Where the word went that a negation or qualifier ending here bears on."""
        for place in range(end, end + 4):
            if not self.own.joined(place):
                break
            key = self.own.keys[place]
            if key not in FUNCTION_WORDS and (self.links[place] is not None or not key.endswith("ly")):
                return self.links[place]
        return None


def align(source: Words, ours: list[str], rewrite: Words, theirs: list[str]) -> tuple[View, View]:
    forth: list[int | None] = [None] * len(ours)
    back: list[int | None] = [None] * len(theirs)

    def link(here: int, there: int) -> bool:
        free = 0 <= here < len(ours) and 0 <= there < len(theirs) and forth[here] is None and back[there] is None
        if free and ours[here] == theirs[there]:
            forth[here], back[there] = there, here
            return True
        return False

    def link_phrases(left: Phrases, right: Phrases, whole: bool = False) -> None:
        seeds = [
            (here, there, len(phrase))
            for phrase, places in left.items()
            if len(places) == len(right.get(phrase, ())) and (whole or len(places) == 1 or len(phrase) > 2)
            for here, there in zip(places, right[phrase], strict=True)
        ]
        for here, there, length in seeds:
            if forth[here + length - 1] is None:
                for step in range(length):
                    link(here + step, there + step)
        for here, there, length in seeds:
            if forth[here] == there:
                grow(here, there, -1)
            if forth[here + length - 1] == there + length - 1:
                grow(here + length - 1, there + length - 1, 1)

    def grow(here: int, there: int, step: int) -> None:
        while not (opens(source, here + (step > 0)) and opens(rewrite, there + (step > 0))):
            here, there = here + step, there + step
            if not link(here, there):
                break

    link_phrases(_sentences(source), _sentences(rewrite), whole=True)
    for length in _PHRASE_LENGTHS:
        link_phrases(_phrases(ours, forth, length), _phrases(theirs, back, length))
    # What is left is common or repeated, and is linked only to its like just after the last link.
    last = -1
    for here, found in enumerate(forth):
        if found is None:
            for there in range(last + 1, min(len(theirs), last + (3 if ours[here] in _COMMON else _LONGEST_GAP))):
                if back[there] is not None or link(here, there):
                    break
        if (found := forth[here]) is not None:
            last = found
    return View(source, rewrite, forth, back, True), View(rewrite, source, back, forth, False)


def opens(words: Words, place: int) -> bool:
    return not 0 < place < len(words.keys) or words.sentences[place] != words.sentences[place - 1]


def _runs(values: list[int] | list[bool]) -> Iterator[tuple[int, int]]:
    start = 0
    for _, run in groupby(values):
        end = start + len(list(run))
        yield start, end
        start = end


def _sentences(words: Words) -> Phrases:
    found: Phrases = defaultdict(list)
    for start, end in _runs(words.sentences):
        found[tuple(words.keys[start:end])].append(start)
    return found


def _phrases(slots: list[str], links: list[int | None], length: int) -> Phrases:
    found: Phrases = defaultdict(list)
    for start, end in _runs([link is None for link in links]):
        if links[start] is None:
            for place in range(start, end - length + 1):
                phrase = tuple(slots[place : place + length])
                if length > 2 or not _COMMON.issuperset(phrase):
                    found[phrase].append(place)
    return found
