import pytest
from hypothesis import given
from hypothesis import strategies as st

from guards.reuse import copied, reuse, skeleton_recall

SOURCE = "The cat sat on the mat, and the dog barked."


def test_copied_runs_are_counted_among_the_rewrites_own():
    # Of its four runs of five words, "the cat sat on the" and "cat sat on the mat" stand in the source.
    assert copied(SOURCE, "Yesterday THE cat sat on the mat quietly!") == 2 / 4


def test_the_skeleton_is_recalled_among_the_sources_runs():
    # "the _ _ on the _ , and the _ _ ." has eight runs, and "the _ _ on the _ ." shares the first two.
    assert skeleton_recall(SOURCE, "The hen slept on the roof.") == 2 / 8


def test_swapping_every_noun_and_verb_is_full_reuse():
    swapped = "The hen slept on the roof, and the fox waited."
    assert (copied(SOURCE, swapped), reuse(SOURCE, swapped)) == (0, 1)


@pytest.mark.parametrize("rewrite", ["", "While a dog was barking, our cat stayed seated upon its mat"])
def test_nothing_in_common_is_no_reuse(rewrite):
    assert reuse(SOURCE, rewrite) == 0


@given(st.text(max_size=60), st.text(max_size=60))
def test_a_copy_of_any_length_is_the_most_that_can_be_reused(source, rewrite):
    source += " word"
    assert 0 <= reuse(source, rewrite) <= reuse(source, source) == 1
