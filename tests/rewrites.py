"""Paragraphs for rewriters to be graded on, and edits whose effect is known."""

import random

from tests import made_up

_FILLER = [word for word in made_up.WORDS if len(word) > 6 and word.endswith(("ion", "ions", "ent", "ents", "ing"))]
_SYNONYMS = {"repaired": "fixed", "lighter": "thinner", "bridge": "span"}


def paragraph(dice, words):
    filler = dice.sample(_FILLER, words - 13)
    return (
        f"Crews repaired the {' '.join(filler[:4])} bridge in about {dice.randrange(20, 90)} days, "
        f"and the {' '.join(filler[4:])} felt lighter today."
    )


def rows(count, seed):
    dice = random.Random(seed)
    return [{"id": n, "text": paragraph(dice, 20 + 4 * (n % 3)), "label": "ai"} for n in range(count)]


def reworded(text):
    """Three words of at most 28, and no fact."""
    return " ".join(_SYNONYMS.get(word, word) for word in text.split(" "))
