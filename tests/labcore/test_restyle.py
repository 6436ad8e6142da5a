import os
import subprocess
import sys
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from lab import samples
from labcore.engine.restyle import STEPS, Draft, Level, Rates, restyle
from labcore.engine.sentences import sentence_spans
from labcore.engine.style import Style

PLAIN = (
    "The council met on Monday to discuss the plan for the old harbour, but it was unable to agree on the budget. "
    "We asked the clerk for the minutes. They were sent to us a week later. It is a long and careful document."
)


def at(rate, *steps):
    return Rates(**{step: [Level(rate=rate)] for step in steps or STEPS})


def totals(text):
    style, sentences = Style.of(text), len(sentence_spans(text))
    rates = style.filler_rate, style.hedge_rate, style.cushion_rate, style.self_correction_rate
    return [sentences, *(round(rate * sentences) for rate in rates)]


@given(st.text(), st.integers())
def test_default_rates_change_nothing(text, seed):
    assert restyle(PLAIN + text, Rates(), seed) == PLAIN + text


@pytest.mark.parametrize(
    ("step", "after"),
    [
        ("fillers", [4, 4, 0, 0, 0]),
        ("splits", [5, 0, 0, 0, 0]),
        ("joins", [2, 0, 0, 0, 0]),
        ("interjections", [8, 0, 0, 0, 0]),
        ("hedges", [4, 0, 4, 0, 0]),
        ("cushions", [4, 0, 0, 4, 0]),
        ("self_corrections", [4, 0, 0, 0, 3]),
    ],
)
def test_a_step_adds_what_its_feature_counts_and_nothing_else(step, after):
    for seed in range(20):
        assert totals(restyle(PLAIN, at(1, step), seed)) == after


@given(st.sampled_from(samples.model_written()), st.floats(0, 1), st.integers(0, 99))
def test_every_edit_is_counted_when_steps_share_a_sentence(text, rate, seed):
    made = Draft.of(text, seed).counts(at(rate))
    added = [b - a for a, b in zip(totals(text), totals(restyle(text, at(rate), seed)), strict=True)]
    assert added[1:] == [made[step] for step in ("fillers", "hedges", "cushions", "self_corrections")]
    unjoined = totals(restyle(text, at(rate).without("joins"), seed))[0]
    assert unjoined - totals(text)[0] == made["splits"] + made["interjections"]
    assert 0 <= unjoined - totals(text)[0] - added[0] <= made["joins"]


@given(st.sampled_from(STEPS), st.integers(0, 999))
def test_turning_a_step_off_leaves_the_other_edits_in_place(step, seed):
    def words(rates):
        return [word.strip(".,:;").lower() for word in restyle(PLAIN, rates, seed).split()]

    rates = at(0.5) if step == "joins" else at(0.5).without("joins")  # a join takes the room that the others leave
    full = iter(words(rates))
    assert all(word in full for word in words(rates.without(step)))


def test_another_process_writes_the_same():
    code = "import sys; from labcore.engine.restyle import *; _, text, rates = sys.argv; "
    code += "print(restyle(text, Rates.model_validate_json(rates), 7), end='')"
    command = [sys.executable, "-c", code, PLAIN, at(0.5).model_dump_json()]
    other = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PYTHONHASHSEED": "5"})
    assert other.stdout == restyle(PLAIN, at(0.5), 7) != restyle(PLAIN, at(0.5), 8)


def test_a_share_of_paragraphs_gets_each_rate():
    rates = Rates(hedges=[Level(rate=1, share=0.2), Level(rate=0.125, share=0.6)])
    hedges = [totals(restyle(PLAIN, rates, seed))[2] for seed in range(1000)]
    # An eighth of four places is one edit, half of the time.
    assert [hedges.count(n) / 1000 for n in (0, 1, 4)] == pytest.approx([0.5, 0.3, 0.2], abs=0.04)


@pytest.mark.parametrize("levels", [[{"rate": 1.1}], [{"rate": 0.1, "share": 0.6}, {"rate": 0.2, "share": 0.6}]])
def test_impossible_rates_are_refused(levels):
    with pytest.raises(ValidationError):
        Rates(fillers=levels)


@pytest.mark.parametrize(
    ("text", "ending"),
    [
        ("The ship was late.", ", the ship was late."),
        ("I'm sure that it was late.", ", I'm sure that it was late."),
        ("NASA was late with it.", ", NASA was late with it."),
        ("Baker was late, as we told Baker.", ", Baker was late, as we told Baker."),
        ("Ships are late, as ships are.", ", ships are late, as ships are."),
    ],
)
def test_names_and_i_keep_their_capitals(text, ending):
    written = restyle(text, at(1, "cushions"), 0)
    assert written.endswith(ending)
    assert written[0].isupper()


@pytest.mark.parametrize(
    "text",
    [
        "Baker was late with it.",
        "Will Smith said that he will come.",
        "However, the ship was late.",
        "But the ship was late.",
        "Was the ship late, as it was before?",
        "The State of the Harbour",
        "Le port est vieux et le bateau est petit.",
    ],
)
def test_no_word_goes_before_a_sentence_that_may_not_take_one(text):
    assert restyle(text, at(1).without("interjections"), 0) == text


@pytest.mark.parametrize(
    ("text", "joined"),
    [
        ("The ship was late. We waited for it.", "The ship was late; we waited for it."),
        ("The ship was late. But I waited for it.", "The ship was late; but I waited for it."),
        ("The ship was late. However, it was safe.", "The ship was late; however, it was safe."),
        ("The ship was late. In the end it came.", "The ship was late; in the end it came."),
        ("The ship was late. Baker waited for it.", None),
        ("The ship was late. Was it safe at all?", None),
        ("The ship was late.\nWe waited for it.", None),
        ("The ship had nets, ropes, etc. We waited for it.", None),
        ("Do not open the door. You will let it out.", "Do not open the door; you will let it out."),
        ("They say that it was late. We were at home.", "They say that it was late; we were at home."),
        ("The ship was sold to Acme Corp. We waited for it.", None),
        (f"The ship was {'very ' * 40}late. We waited for it.", None),
        ('We read "The ship was late. We waited for it."', None),
    ],
)
def test_two_statements_are_joined_only_where_that_keeps_their_sense(text, joined):
    assert restyle(text, at(1, "joins"), 0) == (joined or text)


LEFT = "The council met on Monday and the plan for the old harbour was put to a vote"


@pytest.mark.parametrize(
    ("rest", "parted"),
    [
        (", but it was thrown out by the members.", ". But it was thrown out by the members."),
        (", and I spoke for an hour or more.", ". And I spoke for an hour or more."),
        (", so the members were all in the hall.", ". So the members were all in the hall."),
        ("; however, they left before the count.", ". However, they left before the count."),
        (", which meant a late night for the clerk.", ". This meant a late night for the clerk."),
        (", leading to a late night for the clerk.", ". This led to a late night for the clerk."),
        (", so that it was settled before the summer.", None),
        (", and then to a second vote of the board.", None),
        (", but not to the people who were there.", None),
        (", which was held in the old town hall.", None),
        (", causing a row and ending the long truce.", None),
        (" (a close one, but it was fair to all sides).", None),
    ],
)
def test_a_sentence_is_split_only_between_main_clauses(rest, parted):
    assert restyle(LEFT + rest, at(1, "splits"), 0) == LEFT + (parted or rest)


@pytest.mark.parametrize(
    "text",
    [
        "If the council meets on Monday as planned, and we are all there in time, the vote will pass.",
        "The mayor of the town, her deputy for the harbour district, and the clerk were all at the meeting.",
        "On the first Monday of the month the mayor, her deputy, and I went down to the old harbour.",
        "Not only was the plan for the old harbour put to a vote, but it was passed by all of them.",
        "The council met on Monday and at last it voted for plan B, but it was thrown out by the court.",
        "The vote was held, but it was very close.",
    ],
)
def test_conditions_lists_and_short_sentences_stay_whole(text):
    assert restyle(text, at(1, "splits"), 0) == text


@pytest.mark.parametrize(
    "kept",
    [
        '"{}"',
        "“{}”",
        "'It's the boys' turn. {}'",
        "‘{}’",
        "« {} »",
        "`{}`",
        "``a ` b. {}``",
        "[{}](https://example.org/a_(b).)",
        '<a href="x">See it. {}</a>',
        "(see (a) and (b). {})",
        "\n\n```\n{0}\n\n{0}\n```\n\n",
        "\n\n> {}\n\n",
        "\n\n- {}\n\n",
        "\n\n# {}\n\n",
        "\n\n    # It is the first of two.\n    print(1)  # It is the last.\n\n",
        "\n\n- It is an item, and it is long.\n  It goes on in a second line.\n\n",
        "*{}*",
        '"It was late.\n{}"',
        "(it was late.\n{})",
        '<a href="x"><b>See</b> it. {}</a>',
        "https://example.org/the.Page;it,and.",
    ],
)
def test_quotations_code_and_links_are_never_edited(kept):
    kept = kept.format(PLAIN)
    written = restyle(f"It is on the wall. We read {kept} and we left. They were all at home.", at(1), 0)
    assert kept in written
    assert "they were all at home. " in written


@pytest.mark.parametrize("mark", '"\u201c\u2018')
def test_a_quotation_left_open_is_kept_to_the_end_of_its_paragraph(mark):
    written = restyle(f"She wrote {mark}{PLAIN}\n\nThey were all at home.", at(1), 0)
    assert f"{mark}{PLAIN}\n\n" in written
    assert "they were all at home. " in written


@pytest.mark.parametrize(
    "piece", ['"', " 'a", "(", "`", "` ``", "<a ", "the a, and it is ", "It is the end. ", " \n", "a"]
)
def test_a_long_repetitive_text_takes_little_time(piece):
    began = time.process_time()
    restyle(piece * (50_000 // len(piece)) + ".", at(1), 0)
    assert time.process_time() - began < 3
