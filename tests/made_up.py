"""Seeded texts of any length that share no passage. Each label favours its own half of the vocabulary."""

import random

from tests import tiny

WORDS = sorted({word for text in tiny.corpus() for word in text.split() if word.isalpha() and word.islower()})
LENGTHS = ("--medium-from", 20, "--long-from", 40)


def text(dice, length, label="human", lean=0.7):
    own = WORDS[label == "ai" :: 2]
    return " ".join(dice.choice(own if dice.random() < lean else WORDS) for _ in range(length))


def rows(count, seed=0, labels=("human", "ai")):
    dice = random.Random(seed)
    return [
        {
            "id": f"{seed}-{n}",
            "text": text(dice, [12, 30, 50][n % 3] + dice.randrange(6), label),
            "label": label,
            "source": dice.choice(["news", "essays"]),
        }
        for n in range(count)
        for label in [labels[n % len(labels)]]
    ]


def edits(count, seed):
    """The editor swaps a share of the words for its own."""
    dice, rows = random.Random(seed), []
    for number in range(count):
        words = text(dice, [12, 30, 45][number % 3], lean=1).split()
        for share in (0.15, 0.6):
            edited = [dice.choice(WORDS[1:20:2]) if dice.random() < share else word for word in words]
            rows.append({"original": " ".join(words), "text": " ".join(edited)})
    return rows


def overlap(a, b):
    """The share of the shorter text's four-word runs that are in the other, counted the slow way."""
    first, second = ({tuple(words[i : i + 4]) for i in range(len(words) - 3)} for words in (a.split(), b.split()))
    return len(first & second) / min(len(first), len(second))
