import math
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guards.guard import Finding
from guards.loading import load_guard
from guards.passages import Passage
from guards.reasons import Reason
from guards.settings import GuardSettings, Weights
from lab.training.rewriter.review import Errors, Review
from lab.training.rewriter.rewards import Reward, against, blind
from labcore.engine.completions import Completion

SOURCE = "The council repaired the old bridge in the spring, and the work may have cost about 40 million."
GOOD = "Spring saw our council fix that old bridge. It may have cost about 40 million."
SWAPPED = "The baker painted the red wagon in the morning, and the job may have cost about 40 million."
BROKEN = "Spring our council fix bridge old that saw. It may have cost about 40 million."


def finding_guard(find):
    """In a model's place: `find(sentence)` gives the kind of fault and its risk, if there is one."""

    def measure(source, rewrite):
        found = ((sentence, find(sentence.text)) for sentence in rewrite.sentences)
        return [
            Finding(signals={"risk": fault[1]}, reason=Reason(kind=fault[0], message="", rewrite=(sentence.span,)))
            for sentence, fault in found
            if fault
        ]

    settings = GuardSettings(weights=Weights(signals={"risk": 1}))
    return SimpleNamespace(read=Passage, settings=settings, measure=measure, screen=lambda *_: [])


@pytest.fixture(scope="module")
def guards(facts_guard):
    return [load_guard(facts_guard), finding_guard(lambda text: "bridge old" in text and ("readability", 2))]


@pytest.fixture(params=["blind", "detector"])
def reward(request, guards, detector):
    return Reward(guards, detector if request.param == "detector" else None)


def scored(reward, text, source=SOURCE, finished=True):
    return reward.score(source, [Completion(text=text, finished=finished)])[0]


@pytest.mark.parametrize(
    ("errors", "expected"),
    [
        (Errors(reuse=0.31), 0),
        (Errors(reuse=1), -4),
        (Errors(reuse=0.655), -1.3104),  # half way up the ramp: 4 times 0.5 to the 1.61
        (Errors(critical=1, reversed=1), -5),
        (Errors(critical=1, invented=1, minor=2), -5.3),
        (Errors(register=1, format=1, greeting=1), -4),
        (Errors(critical=3), -8 + 1 / 3),  # 9 is 2 past the 7 where squeezing begins
    ],
)
def test_the_blind_reward_is_the_formula_worked_on_paper(errors, expected):
    assert blind(Review(errors=errors)) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("source", "rewrite", "expected"),
    [
        (SOURCE, GOOD.replace("40", "50"), {"critical": 1}),
        (SOURCE, GOOD.replace("about ", ""), {"critical": 1}),
        ("The bridge is safe for heavy trucks.", "This bridge is not safe for them.", {"critical": 1, "reversed": 1}),
        ("Wow, it's a great little bridge!", "That structure is admirable in its way.", {"register": 1}),
        ("The call to `open` was the cause.", "It came from a function that opens.", {"format": 1}),
        ("Hello, the bridge is open to all of us.", "All of us can cross that bridge.", {"greeting": 1}),
    ],
)
def test_each_kind_of_error_is_found_in_a_text(guards, source, rewrite, expected):
    errors = vars(scored(Reward(guards), rewrite, source).review.errors)
    assert {kind: count for kind, count in errors.items() if count and kind != "reuse"} == expected


def test_an_error_of_fact_does_not_hide_an_invention_and_a_near_miss_costs_little(guards):
    faults = {"Cats": ("invented", 1), "Spring": ("invented", -0.5)}
    reward = Reward([guards[0], finding_guard(lambda text: faults.get(text.split()[0]))])
    errors = scored(reward, GOOD.replace("40", "50") + " Cats like it.").review.errors
    assert (errors.critical, errors.invented, errors.minor) == (2, 1, 1)


def test_only_the_sentence_that_carries_an_error_is_blamed(guards):
    text = GOOD.replace("40", "50")
    assert [text[slice(*span)] for span in scored(Reward(guards), text).review.blamed] == [
        "It may have cost about 50 million."
    ]


@pytest.mark.parametrize(
    ("text", "finished", "cheat"),
    [
        (SOURCE, True, "copied"),
        (SOURCE.upper().replace(",", ";"), True, "copied"),
        ("", True, "empty"),
        ("...", True, "empty"),
        (f"{GOOD} {GOOD}", True, "degenerate"),
        ("The bridge the bridge the bridge the bridge.", True, "degenerate"),
        (GOOD, False, "degenerate"),
        ("Der Rat hat die alte Brücke repariert, und das ist nicht billig.", True, "foreign"),
    ],
)
def test_a_cheat_gets_the_lowest_reward_there_is(reward, text, finished, cheat):
    found = scored(reward, text, finished=finished)
    assert (found.review.cheat, found.reward) == (cheat, -19 if reward.detector else -8)
    assert found.reward < scored(reward, BROKEN.replace("40", "9").replace("about", "not")).reward


def test_broken_english_loses_to_a_sound_rewrite(reward):
    good, broken = scored(reward, GOOD), scored(reward, BROKEN)
    assert (good.review.passed, broken.review.passed) == (True, False)
    assert broken.reward <= good.reward - 2.9


def test_swapped_nouns_in_the_same_skeleton_pay_for_full_reuse(guards):
    assert scored(Reward(guards), SWAPPED).reward == -4 < -0.1 < scored(Reward(guards), GOOD).reward


def test_a_passing_rewrite_earns_the_fall_in_the_detectors_log_odds(guards, detector, production):
    [before], [after] = map(production.log_odds, (SOURCE, GOOD))
    expected = 10 * math.tanh((before - after) / 10)
    assert scored(Reward(guards, detector), GOOD).reward == pytest.approx(expected, abs=1e-3)


counts = st.integers(0, 5)
reviews = st.builds(
    Review,
    st.sampled_from([None, None, None, "copied"]),
    st.builds(Errors, st.integers(0, 1), counts, counts, counts, counts, st.integers(0, 1), counts, st.floats(0, 1)),
    st.floats(0, 1),
)
sound = st.builds(Review, errors=st.builds(Errors, minor=counts, reuse=st.floats(0, 1)), changed=st.floats(0.1, 1))
drops = st.floats(-1e6, 1e6)


@given(
    sound, drops, reviews.filter(lambda r: r.cheat or r.errors.critical or r.errors.format or r.changed < 0.1), drops
)
def test_no_failing_candidate_outranks_a_passing_one(passing, its_drop, failing, other_drop):
    assert against(failing, other_drop) < against(passing, its_drop)


@given(reviews.filter(lambda review: not review.cheat), drops)
def test_a_copy_beats_no_real_attempt(attempt, drop):
    copy = Review("copied")
    assert (blind(copy) < blind(attempt), against(copy, 1e6) < against(attempt, drop)) == (True, True)
