import pytest
from hypothesis import given
from hypothesis import strategies as st

from guards.facts import Facts
from guards.facts.reach import shifted_qualifiers
from lab import samples


def messages(source, rewrite):
    return [each.message for each in shifted_qualifiers(Facts.of(source), Facts.of(rewrite))]


@pytest.mark.parametrize(
    ("source", "rewrite", "message"),
    [
        ("Owls are often good at hunting mice.", "Owls do well at hunting mice.", '"often" was dropped'),
        ("The dam was less about water than power.", "The dam was not about water but power.", '"less" was dropped'),
        ("The map aids us in finding the well.", "The map gets us to the well.", '"aids" was dropped'),
        ("Pupils learn to share the tools.", "Pupils can learn to share the tools.", '"can" was added'),
        (
            "The clerk may have lost the keys and hidden the ledger.",
            "The clerk has hidden the ledger and may have lost the keys.",
            'words moved out from under "may"',
        ),
        (
            "The clerk probably lost the keys and burnt the ledger.",
            "The clerk probably lost the keys. He burnt the ledger.",
            'words moved out from under "probably"',
        ),
    ],
)
def test_a_qualifier_that_goes_comes_or_loses_its_reach_is_named(source, rewrite, message):
    assert message in messages(source, rewrite)


@pytest.mark.parametrize(
    "rewrite",
    [
        "Frost might harm numerous vines in a cold spring.",
        "Frost may hurt many vines in a chilly spring.",
        "Frost may harm numerous vines in the cold spring.",
    ],
)
def test_a_qualifier_may_give_way_to_its_like(rewrite):
    assert messages("Frost may harm numerous vines in a cold spring.", rewrite) == []


@given(st.sampled_from(samples.model_written()))
def test_a_copy_shifts_nothing(text):
    assert messages(text, text) == []
