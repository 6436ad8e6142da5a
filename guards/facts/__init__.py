"""The facts of a text, found by rule, and how those of a rewrite differ.

source = Facts.of("An estimated 4% of the bridges may fail.")
differences(source, Facts.of("4% of the bridges may fail."))  # "estimated" was dropped
"""

from dataclasses import dataclass

from guards.facts.alignment import align
from guards.facts.dates import is_named, read_dates
from guards.facts.marks import Marks
from guards.facts.names import name_changes, read_names
from guards.facts.negation import negation_changes, read_negations
from guards.facts.numbers import read_numbers
from guards.facts.qualifiers import qualifier_changes, read_qualifiers
from guards.facts.quantities import quantity_changes
from guards.facts.words import Words
from guards.reasons import Reason

KINDS = ("number", "unit", "date", "name", "negation", "qualifier", "claim")


@dataclass(frozen=True)
class Facts:
    words: Words
    slots: list[str]  # what each word is aligned by
    quantities: Marks
    names: Marks
    negations: Marks
    qualifiers: Marks

    @classmethod
    def of(cls, text: str) -> Facts:
        words = Words.of(text)
        quantities = read_dates(words, read_numbers(words))
        # All numbers look alike to the alignment, so that one is held against whatever took its place.
        slots = words.stems.copy()
        for mark in quantities.values():
            if mark.firm:
                slots[mark.first : mark.end] = ("@" if is_named(words, mark) else "#") * (mark.end - mark.first)
        qualifiers = read_qualifiers(words, quantities)
        return cls(words, slots, quantities, read_names(words, quantities), read_negations(words), qualifiers)


def differences(source: Facts, rewrite: Facts) -> list[Reason]:
    """Empty when the facts agree."""
    if source.words.text == rewrite.words.text:
        return []
    forth, back = align(source.words, source.slots, rewrite.words, rewrite.slots)
    return [
        *quantity_changes(forth, back, source.quantities, rewrite.quantities),
        *name_changes(forth, back, source.names, rewrite.names),
        *negation_changes(forth, back, source.negations, rewrite.negations),
        *qualifier_changes(forth, back, source.qualifiers, rewrite.qualifiers),
    ]
