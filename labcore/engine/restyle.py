"""A rewriter made of seven seeded rules, each of which moves a feature of `Style`.

restyle(paragraph, Rates(hedges=(Level(rate=0.2),)), seed=0)
"""

import random
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, Self, get_args

from pydantic import AfterValidator, Field

from labcore.engine.places import Opening, Places
from labcore.engine.values import Value, hash_json

Step = Literal["fillers", "splits", "joins", "interjections", "hedges", "cushions", "self_corrections"]
STEPS: tuple[Step, ...] = get_args(Step)

# In the order that they take before one sentence, in which `Style` counts every one of them.
_OPENERS: dict[Step, tuple[str, ...]] = {
    "cushions": ("of course, ", "to be fair, ", "to be honest, ", "sure, "),
    "fillers": ("well, ", "you know, ", "honestly, ", "actually, ", "basically, ", "I mean, ", "anyway, "),
    "self_corrections": ("or rather, ", "what I mean is, ", "let me rephrase: "),
    "hedges": ("perhaps ", "maybe "),
}
_HEDGES_OF_A_SUBJECT = (*_OPENERS["hedges"], "I think ", "I guess ", "I suppose ", "I believe ")
# None holds a marker, so that they change only the lengths of sentences.
_INTERJECTIONS = ("Right.", "True.", "Okay.", "Interesting.", "Go figure.", "Worth noting.", "There it is.")


class Level(Value):
    rate: float = Field(ge=0, le=1)  # the share of a step's places that it edits
    share: float = Field(default=1, ge=0, le=1)  # of paragraphs, that get this rate


def _within_the_whole(levels: tuple[Level, ...]) -> tuple[Level, ...]:
    if sum(level.share for level in levels) > 1 + 1e-9:
        raise ValueError("the shares of a step's levels add up to more than 1")
    return levels


Levels = Annotated[tuple[Level, ...], AfterValidator(_within_the_whole)]


class Rates(Value):
    """People differ, so each paragraph draws a level for each step. The share that is left over gets no edit."""

    fillers: Levels = ()
    splits: Levels = ()
    joins: Levels = ()
    interjections: Levels = ()
    hedges: Levels = ()
    cushions: Levels = ()
    self_corrections: Levels = ()

    def levels(self, step: Step) -> tuple[Level, ...]:
        levels: tuple[Level, ...] = getattr(self, step)
        return levels

    def without(self, step: Step) -> Self:
        return self.model_copy(update={step: ()})


def restyle(text: str, rates: Rates, seed: int) -> str:
    draft = Draft.of(text, seed)
    return draft.written(draft.counts(rates))


@dataclass(frozen=True)
class _Edit:
    start: int
    end: int
    words: str
    letter: str = ""  # for an opener or a join, the letter that it stands before


@dataclass(frozen=True)
class _Draws:
    """All that chance decides for one step. None of it depends on a rate, or on another step."""

    level: float
    rounding: float
    edits: list[_Edit]  # in the order that they are made


@dataclass(frozen=True)
class Draft:
    """A text with every edit that the steps could make to it, to be written out at any rates."""

    text: str
    _draws: dict[Step, _Draws]

    @classmethod
    def of(cls, text: str, seed: int) -> Self:
        places, key, draws = Places.of(text), hash_json([seed, text]), {}
        for step in STEPS:
            # Python keeps the sequence of `random()` the same in every version, but not of `shuffle` or `choice`.
            dice = random.Random(f"{key} {step}")
            draws[step] = _Draws(dice.random(), dice.random(), list(_edits(step, places, dice)))
        return cls(text, draws)

    def counts(self, rates: Rates) -> dict[Step, int]:
        """How many edits each step makes."""
        return {step: self.count(step, _drawn(rates.levels(step), self._draws[step].level)) for step in STEPS}

    def count(self, step: Step, rate: float) -> int:
        """Rounded up or down by chance, so that the rate holds on average however short the text is."""
        draws = self._draws[step]
        return int(rate * len(draws.edits) + draws.rounding)

    def written(self, counts: Mapping[Step, int]) -> str:
        at: dict[tuple[int, int], list[_Edit]] = defaultdict(list)
        for step in (*_OPENERS, "splits", "interjections"):
            for edit in self._draws[step].edits[: counts[step]]:
                at[edit.start, edit.end].append(edit)
        taken = {end for _, end in at}
        for edit in self._draws["joins"].edits[: counts["joins"]]:
            if taken.isdisjoint((edit.start + 1, edit.end)):  # it gives way to an interjection or an opener
                at[edit.start, edit.end].append(edit)
        pieces, done = [], 0
        for (start, end), edits in sorted(at.items()):
            words = "".join(edit.words for edit in edits)
            pieces += [self.text[done:start], words[0].upper(), words[1:], edits[0].letter]
            done = end
        return "".join(pieces) + self.text[done:]


def _drawn(levels: Sequence[Level], draw: float) -> float:
    for level in levels:
        if (draw := draw - level.share) < 0:
            return level.rate
    return 0.0


def _edits(step: Step, places: Places, dice: random.Random) -> Iterator[_Edit]:
    if step == "splits":
        return (_Edit(joint.start, joint.end, joint.parted) for _, joint in _dealt(places.joints, dice))
    if step == "joins":  # "and" would draw the second sentence under a "they say" or a "do not" in the first
        return (_Edit(seam.start, seam.end, "; ", seam.letter) for _, seam in _dealt(places.seams, dice))
    if step == "interjections":
        return (_Edit(end, end, f" {_in_turn(_INTERJECTIONS, turn)}") for turn, end in _dealt(places.ends, dice))
    # The first sentence has nothing to correct.
    openings = [each for each in places.openings if each.follows or step != "self_corrections"]
    return (_opener(step, opening, turn) for turn, opening in _dealt(openings, dice))


def _opener(step: Step, opening: Opening, turn: int) -> _Edit:
    phrases = _HEDGES_OF_A_SUBJECT if step == "hedges" and opening.has_subject else _OPENERS[step]
    return _Edit(opening.at, opening.at + 1, _in_turn(phrases, turn), opening.letter)


def _dealt[Place](places: Sequence[Place], dice: random.Random) -> Iterator[tuple[int, Place]]:
    """Shuffled, and numbered from a random start: phrases go round in turn, so that few come twice."""
    return enumerate(sorted(places, key=lambda _: dice.random()), int(dice.random() * 2**16))


def _in_turn(phrases: Sequence[str], turn: int) -> str:
    return phrases[turn % len(phrases)]
