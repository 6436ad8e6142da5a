import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guards.loading import load_guard
from lab.files.options import LabelOptions, ReadOptions
from lab.training.rewriter.drafting import Drafter, drafted_pairs, reordered
from lab.training.rewriter.gate import Gate, gate_yield
from lab.training.rewriter.ladder import held_out
from lab.training.rewriter.options import Columns, DraftOptions, GateOptions
from lab.training.rewriter.pairs import Pair, aligned
from lab.training.rewriter.rewards import Reward
from lab.training.rewriter.texts import Text, read_texts
from labcore.engine.errors import BadInput
from labcore.store.progress import untracked
from tests import drafted
from tests.chat_server import chat_server
from tests.conftest import write_jsonl

HUMAN = "We fixed the  roof in May. It cost a lot. The tiles came from Spain.\n\nNobody saw the leak again."
TARGET = "We fixed that roof in May for 40 pounds."
DRAFT = "Additionally, in May, the roof was comprehensively repaired for 40 pounds."


def test_sentences_find_their_targets_in_any_order_and_the_targets_stay_untouched():
    draft = "Spain supplied the  tiles. Weather is fickle. In May the roof was fixed, at a cost of a lot."
    assert list(aligned(draft, HUMAN, "sentence")) == [
        ("Spain supplied the tiles.", "The tiles came from Spain."),
        ("Weather is fickle.", ""),
        ("In May the roof was fixed, at a cost of a lot.", "We fixed the  roof in May. It cost a lot."),
    ]


def test_paragraphs_are_paired_whole():
    assert list(aligned("# Roofs\n\nThe leak was never seen again, by anybody.", HUMAN, "paragraph")) == [
        ("The leak was never seen again, by anybody.", "Nobody saw the leak again.")
    ]


@pytest.fixture(scope="module")
def judge(home, facts_guard):
    guards = [load_guard(facts_guard)]

    def run(*pairs, guards=guards, detector=None, margin=0.5):
        gate = Gate(Reward(guards, detector), lambda draft, target: len(target) < 200, GateOptions(margin=margin))
        return gate.judge([Pair("id", 0, *pair) for pair in pairs], home.cache, untracked)

    return run


@pytest.mark.parametrize(
    ("draft", "target", "cause"),
    [
        (DRAFT, TARGET, None),
        ("", TARGET, "no draft"),
        (DRAFT, "", "no counterpart"),
        (DRAFT, TARGET * 6, "does not fit"),
        ("We renovated that rooftop in May for 40 pounds.", TARGET, "reuse"),
        (f"{DRAFT} Subsequently, leaks ceased.", f"{TARGET} So our leaks stopped.", "one to one"),
        (f"Leaks subsequently ceased. {DRAFT}", f"{TARGET} So our leaks stopped.", None),
        (DRAFT, TARGET.replace("May", "may"), "format"),
        (DRAFT, TARGET.replace(".", " ."), "format"),
        (DRAFT, TARGET.removesuffix("."), "format"),
        (TARGET, DRAFT, "not like AI"),
        (DRAFT.replace("40", "50"), TARGET, "facts"),
        (DRAFT.replace("40", "about 40"), TARGET, "facts"),
        (DRAFT, TARGET.replace("40", "about 40"), "facts"),
    ],
)
def test_the_gate_names_the_check_that_a_pair_fails(judge, draft, target, cause):
    assert judge((draft, target)) == [cause]


def test_the_gate_follows_the_models_of_its_guards(judge, nli_guard, cola_guard):
    pairs = [(row["text"], row["original"]) for row in drafted.rows(20)]
    for bundle, task in (nli_guard, "meaning"), (cola_guard, "readability"):
        guard = load_guard(bundle)
        risks = [guard.check(draft, [target])[0].risk for draft, target in pairs]
        # Some are over the threshold, some within the margin, and the rest are clear of it.
        edge, threshold = (sum(sorted(risks)[place : place + 2]) / 2 for place in (6, 13))
        guard.settings = guard.settings.model_copy(update={"threshold": threshold})
        causes = judge(*pairs, guards=[guard], margin=threshold - edge)
        assert causes == [task if risk >= edge else None for risk in risks]


def test_a_detector_decides_what_reads_as_ai_when_the_run_has_one(judge, detector, production):
    causes = judge((DRAFT, TARGET), (TARGET, DRAFT), detector=detector)
    higher = production.log_odds(DRAFT) > production.log_odds(TARGET)
    assert causes == ([None, "not like AI"] if higher else ["not like AI", None])


def test_a_target_is_taught_from_three_drafts_at_most(judge):
    drafts = [DRAFT.replace("Additionally", word) for word in ("Moreover", "Moreover", "Notably", "Furthermore")]
    causes = judge(*((draft, TARGET) for draft in (DRAFT, *drafts)))
    assert (causes.count(None), causes.count("repeat")) == (3, 2)


def test_the_yield_counts_every_pair_once_with_wilsons_interval():
    pairs = [Pair("id", place, "", "", reordered=place < 4) for place in range(10)]
    found = gate_yield(pairs, [None, "reuse", "reuse", "reuse", None, None, None, None, "facts", "facts"])
    assert {cause: rate.hits for cause, rate in found.rejected.items()} == {"reuse": 3, "facts": 2}
    assert (found.accepted.low, found.accepted.high) == pytest.approx((0.2366, 0.7634), abs=1e-4)
    assert (found.accepted_if_reordered.hits, found.accepted_if_reordered.total) == (1, 4)


def test_points_are_reordered_and_none_is_lost():
    assert reordered("It rained all day, so we stayed in.", "sentence", random.Random(0)) == (
        "- so we stayed in\n- It rained all day"
    )
    assert reordered("One here. Two\nthere.", "paragraph", random.Random(0)) == "- Two there.\n- One here."
    assert reordered("Well, it rained.", "sentence", random.Random(0)) is None


def test_a_server_drafts_each_paragraph_once_and_some_from_reordered_points(home):
    texts = [Text(str(n), f"Room {n} is  small. It is cold too.", None, n) for n in range(40)]
    with chat_server(lambda body: f"Draft of {body['messages'][-1]['content']}") as server:
        drafter, options = Drafter(home, f"model@{server.url}"), DraftOptions(attempts=1, reordered=0.5)
        pairs, again = (drafted_pairs(home, texts, drafter, "paragraph", options, 0, untracked) for _ in range(2))
    assert (pairs, len(server.requests)) == (again, 40)
    assert [pair.target for pair in pairs] == [text.human for text in texts]
    assert [pair.reordered for pair in pairs] == [pair.draft.startswith("Draft of - It is") for pair in pairs]
    assert 12 <= sum(pair.reordered for pair in pairs) <= 28


def test_a_text_that_a_local_drafter_cannot_take_costs_no_other_its_draft(home, rewriter):
    texts = [Text("0", "Stop </s> here, if you would be so kind.", None, 0), Text("1", TARGET, None, 1)]
    drafter = Drafter(home, "tiny-rewriter")
    pairs = drafted_pairs(home, texts, drafter, "sentence", DraftOptions(attempts=6), 0, untracked)
    assert [pair.draft for pair in pairs[:6]] == [""] * 6
    assert [pair.draft for pair in pairs[6:]] == drafter.task(6, 0).compute([TARGET])[0]


def test_each_file_says_by_its_columns_which_side_is_human(home):
    files = [
        write_jsonl("a.jsonl", [{"original": "Human one.", "text": "Draft one."}, {"original": "", "text": "Lost."}]),
        write_jsonl("b.jsonl", [{"source_text": "Draft two.", "rewrite": "Human two."}]),
        write_jsonl("c.jsonl", [{"text": "Human three.", "label": "human"}, {"text": "Model.", "label": "ai"}]),
    ]
    assert {text.human: text.draft for text in read_texts(home, files, [], ReadOptions(), Columns())} == {
        "Human one.": "Draft one.",
        "Human two.": "Draft two.",
        "Human three.": None,
    }


def test_a_models_text_is_never_taken_for_a_human_target(home):
    def humans(*files, **labels):
        return [
            each.human for each in read_texts(home, files, [], ReadOptions(), Columns(labels=LabelOptions(**labels)))
        ]

    numbered = write_jsonl("n.jsonl", [{"text": "Human.", "label": 0}, {"text": "Model.", "label": 1}])
    assert humans(numbered, write_jsonl("ai.jsonl", ["Another model."]), ai_value="1", human_value="0") == ["Human."]
    with pytest.raises(BadInput, match="neither human nor ai"):
        humans(numbered)
    with pytest.raises(BadInput, match="which side is human"):
        humans(write_jsonl("p.jsonl", [{"source_text": "One.", "text": "Two."}]))


@given(st.lists(st.integers(1, 6), min_size=10, max_size=80), st.integers(5, 30), st.integers(0, 99))
def test_dev_shares_no_group_with_training(sizes, most, seed):
    pairs = [Pair("id", n, f"draft {n} {k}", f"target {n} {k}") for n, size in enumerate(sizes) for k in range(size)]
    train, dev = held_out(pairs, most, seed)
    groups = {pair.cluster for pair in dev}
    assert 5 <= len(groups) <= len(dev) <= most
    assert set(train) == {pair for pair in pairs if pair.cluster not in groups}
