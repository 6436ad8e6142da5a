import os
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from xray.controls import contracted, curly_apostrophes
from xray.edits import KINDS, Edit, apply, candidates, confirmed
from xray.grammar import Mistake

PARAGRAPH = (
    "The students 😀 spend a lot of time in the library. They have several reasons for this, "
    "and she is certain that it offers the best chance of passing."
)
WORDS = [*PARAGRAPH.split(), "I", "was", "do", "not", "it's", "café", "\n", "an", "\ud83d"]
texts = st.lists(st.sampled_from(WORDS) | st.text(max_size=4), max_size=30).map(" ".join)


def at(text, part):
    return Mistake(start=text.index(part), end=text.index(part) + len(part), rule="R")


def edit_of(text, kind, part, replacement):
    return Edit(kind, text.index(part), text.index(part) + len(part), replacement)


@given(texts, st.sampled_from(KINDS), st.integers())
def test_an_edit_does_what_its_kind_says_and_nothing_else(text, kind, seed):
    for edit in candidates(text, kind, seed):
        old, new = text[edit.start : edit.end], edit.replacement
        assert apply(text, [edit]) == text[: edit.start] + new + text[edit.end :] != text
        assert edit.kind == kind
        if kind == "swapped letters":
            first, second = (index for index, (a, b) in enumerate(zip(old, new, strict=True)) if a != b)
            assert (second - first, sorted(old)) == (1, sorted(new))
        elif kind == "dropped article":
            assert (old in ("a ", "an ", "the "), new) == (True, "")
        elif kind == "doubled word":
            assert new.split() == [old, old]
        else:
            assert {old, new} in ({"is", "are"}, {"was", "were"}, {"has", "have"}, {"do", "does"}, {"offer", "offers"})


def test_order_depends_on_the_seed_and_not_on_the_process():
    script = f"from xray.edits import *; print(ascii([candidates({PARAGRAPH!a}, kind, 7) for kind in KINDS]))"
    elsewhere = subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": "1"})
    assert elsewhere.decode().strip() == ascii([candidates(PARAGRAPH, kind, 7) for kind in KINDS])
    assert candidates(PARAGRAPH, "doubled word", 7) != candidates(PARAGRAPH, "doubled word", 8)


@pytest.mark.parametrize("kind", KINDS)
def test_addresses_numbers_and_names_are_left_alone(kind):
    text = (
        "Margaret Thatcher 12345 3rd https://example.org/they/have/the/thing someone@example.org iPhone file_name.txt"
    )
    assert candidates(text, kind, 0) == []


@pytest.mark.parametrize("text", ["If I was rich.", "We want to have lunch.", "She might have left."])
def test_agreement_is_broken_only_where_there_is_some(text):
    assert {text[edit.start : edit.end] for edit in candidates(text, "broken agreement", 0)} <= {"want"}


@pytest.mark.parametrize("kind", KINDS)
def test_languagetool_confirms_the_first_candidate(checker, kind):
    edits = candidates(PARAGRAPH, kind, 0)[:1]
    before, after = checker.check([PARAGRAPH, apply(PARAGRAPH, edits)])
    assert before == []
    assert confirmed(edits, before, after)


def test_languagetool_confirms_two_errors_at_once_and_no_harmless_change(checker):
    dropped = edit_of(PARAGRAPH, "dropped article", "a ", "")
    for second, expected in (("has", True), ("had", False)):
        edits = [edit_of(PARAGRAPH, "broken agreement", "have", second), dropped]
        assert confirmed(edits, *checker.check([PARAGRAPH, apply(PARAGRAPH, edits)])) == expected


def test_overlapping_edits_are_refused():
    with pytest.raises(ValueError, match="overlap"):
        apply("one two", [Edit("doubled word", 0, 3, "one one"), Edit("swapped letters", 0, 3, "oen")])


def test_a_dropped_article_is_confirmed_on_either_neighbour_and_no_further():
    edits, edited = [edit_of("we saw the old man", "dropped article", "the ", "")], "we saw old man"
    assert [confirmed(edits, [], [at(edited, word)]) for word in edited.split()] == [False, True, True, False]


def test_no_edits_confirm_nothing():
    assert not confirmed([], [], [Mistake(start=0, end=1, rule="R")])


@given(st.lists(st.tuples(st.integers(1, 5), st.integers(0, 9), st.booleans(), st.booleans()), min_size=1, max_size=8))
def test_confirmation_follows_words_across_edits(plan):
    """The oracle counts words, so it needs no offsets. A word is its length, its new length (0: unedited) and flags."""
    edits, before, after, old_at, new_at = [], [], [], 0, 0
    for length, edited, was_wrong, is_wrong in plan:
        new_length = edited or length
        edits += [Edit("swapped letters", old_at, old_at + length, "x" * edited)] * bool(edited)
        before += [Mistake(start=old_at, end=old_at + length, rule="R")] * was_wrong
        after += [Mistake(start=new_at, end=new_at + new_length, rule="R")] * is_wrong
        old_at, new_at = old_at + length + 1, new_at + new_length + 1
    expected = [is_wrong and not was_wrong for _, edited, was_wrong, is_wrong in plan if edited]
    assert confirmed(edits[::-1], before, after) == (bool(expected) and all(expected))
    assert apply(" ".join("o" * word[0] for word in plan), edits[::-1]) == " ".join(
        "x" * edited or "o" * length for length, edited, _, _ in plan
    )


def test_only_apostrophes_in_words_are_curled():
    text = "It's O'Neil's 'best' work, 5'10 at https://example.org/it's"
    assert curly_apostrophes(text) == "It’s O’Neil’s 'best' work, 5'10 at https://example.org/it's"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Do not go. We will not stay, and cannot.", "Don't go. We won't stay, and can't."),
        ("It is late, but they are here. I have been ill.", "It's late, but they're here. I've been ill."),
        ("It is not Ann’s.", "It isn’t Ann’s."),
    ],
)
def test_contractions_are_made(text, expected):
    assert contracted(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "",
        "Yes, it is.",
        "I have a dog.",
        "I have not a penny.",
        "I am.",
        "The point of it is clear.",
        "Ann is taller than I am now.",
        "Tom and I are friends.",
        "World War I is over.",
        "They know who I am deep down.",
        "Cats are not only small.",
        "We do nothing.",
    ],
)
def test_no_contraction_is_made_where_it_would_be_wrong(text):
    assert contracted(text) == text


def test_the_controls_add_no_error(checker):
    text = "It is late and we do not know Ann's plan, but they are sure that it will work."
    controls = [contracted(text), curly_apostrophes(text)]
    assert text not in controls
    assert checker.check(controls) == [[], []]
