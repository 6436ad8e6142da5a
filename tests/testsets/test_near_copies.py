import random
from itertools import combinations

from hypothesis import given
from hypothesis import strategies as st

from tests import made_up
from testsets.examples import fingerprint
from testsets.near_copies import NearCopies


@given(st.integers())
def test_the_index_finds_what_comparing_every_pair_finds(seed):
    dice = random.Random(seed)
    texts = [made_up.text(dice, dice.randint(5, 400))]
    for _ in range(8):
        words, share = dice.choice(texts).split(), dice.random() / 4
        start = dice.randrange(len(words) - 4)
        passage = words[start : start + dice.randint(5, 400)]
        edited = " ".join("other" if dice.random() < share else word for word in passage)
        texts.append(f"{edited} {made_up.text(dice, dice.choice([1, 1, 500]))}")
    index, clusters = NearCopies(texts), NearCopies(texts).clusters([None] * len(texts))
    for text in texts:
        assert index.of(text) == [n for n, other in enumerate(texts) if made_up.overlap(text, other) >= 0.5]
    assert all(
        clusters[a] == clusters[b] for a, b in combinations(range(9), 2) if made_up.overlap(texts[a], texts[b]) >= 0.5
    )


def test_groups_and_copies_chain_and_strangers_stay_apart():
    a, b, c = (made_up.text(random.Random(seed), 60) for seed in range(3))
    assert NearCopies([a, b, b.upper() + "!", c]).clusters(["g", "g", None, None]) == [0, 0, 0, 3]


def test_a_fingerprint_ignores_case_spacing_and_punctuation_and_never_changes():
    # The first 16 digits of `printf idontknow | sha256sum`.
    assert fingerprint("I do n't  know .") == fingerprint("i don’t know") == "35f82c04d6d4e4e6"
