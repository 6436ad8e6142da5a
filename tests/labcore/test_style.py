import pytest

from labcore.engine.style import Style


@pytest.mark.parametrize(
    ("text", "fillers"),
    [
        ("I like pizza.", 0),
        ("The well is dry, so we left as well.", 0),
        ("Do you know him?", 0),
        ("I mean what I say.", 0),
        ("Well, I like pizza.", 1),
        ("So, it was, like, huge, you know.", 3),
        ('"Honestly, it is basically done."', 2),
    ],
)
def test_fillers_are_found_by_position(text, fillers):
    assert Style.of(text).filler_rate == fillers


def test_the_six_features_worked_out_on_paper():
    # Sentences of 2, 6, 8 and 4 words: the mean is 5, and the standard deviation the root of 5.
    style = Style.of(
        "Sure, fine. I think it is probably late. Wait, this kind of bus never runs late. Well, we can walk."
    )
    assert style.model_dump() == pytest.approx(
        {
            "filler_rate": 1 / 4,
            "words_per_sentence": 5,
            "sentence_length_cv": 5**0.5 / 5,
            "hedge_rate": 2 / 4,
            "cushion_rate": 1 / 4,
            "self_correction_rate": 1 / 4,
        }
    )


@pytest.mark.parametrize("text", ["", "...", " \n"])
def test_a_text_without_words_has_no_style(text):
    assert set(Style.of(text).model_dump().values()) == {0}
