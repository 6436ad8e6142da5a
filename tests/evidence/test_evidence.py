import math
import random
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from labcore.engine.detector import Detector
from labcore.engine.remembering import Remembering
from labcore.engine.surprisal import TokenSurprisals
from labcore.engine.words import word_spans
from tests.chat_server import chat_server
from tests.conftest import read_jsonl, write_jsonl
from xray.evidence.attribution import AttributionMarker
from xray.evidence.examine import examine
from xray.evidence.faithfulness import check, random_spans
from xray.evidence.phrases import MOST_WORDS, passages
from xray.evidence.reasons import NO_REASON, Measurements
from xray.evidence.scorer import falls
from xray.evidence.spans import Mark, ScoredSpan, aggregate
from xray.evidence.tagging import Rejected, gate, unused_tag

PIECES = ["the ", "cat ", "and ", "Sat", ", ", ". ", "\n", "\r\n", "😀", "é", "漢", "<", ">", '"', "</tell>", "<tell1 "]
TEXTS = st.lists(st.sampled_from([*PIECES, '<tell why="x">']), max_size=90).map("".join)
PLAIN = "The farmers are waiting by the old bridge, and the sailors are resting near the market. "
TELLING = "Some of 😀 them sing remarkably well. "


class Counting:
    """A network that gives 2 in log-odds for each of one token, and a little for every other."""

    streams, padded, batch_tokens = 1, True, 512

    def __init__(self, token):
        self.token, self.windows = token, 0

    def run(self, batch):
        self.windows += len(batch)
        return [[0.0, 2.0 * (tokens == self.token).sum() + 0.01 * len(tokens)] for tokens in batch]


@pytest.fixture
def planted(detector):
    """A detector that responds to the word "remarkably"."""
    tokenizer = type(detector.tokenizer).from_str(detector.tokenizer.to_str())
    tokenizer.add_tokens(["remarkably"])
    return Detector(detector.spec, detector.digest, tokenizer, Counting(tokenizer.token_to_id("remarkably")))


@given(TEXTS)
def test_phrases_are_short_and_hold_every_word_once(text):
    found = list(passages(text))
    phrases = [span for passage in found for span in passage.phrases]
    words = [[text[a:b] for a, b in word_spans(text) if start <= a < end] for start, end in phrases]
    assert [word for own in words for word in own] == [text[a:b] for a, b in word_spans(text)]
    assert all(1 <= len(own) <= MOST_WORDS for own in words)
    assert all(p.start <= start < end <= p.end for p in found for start, end in p.phrases)


@pytest.mark.parametrize("sentences", [0, 12])
def test_the_marker_finds_the_word_that_a_detector_was_built_to_respond_to(planted, sentences):
    text = PLAIN * sentences + TELLING + PLAIN
    found = examine(planted, AttributionMarker(planted), text)
    top = max(found.spans, key=lambda span: span.score)
    assert text[top.start : top.end] == "remarkably"
    assert found.faithfulness.top > 2 * found.faithfulness.random


def test_words_that_each_matter_stay_in_one_mark(planted):
    text = PLAIN + TELLING.replace("remarkably", "remarkably remarkably")
    top = max(examine(planted, AttributionMarker(planted), text).spans, key=lambda span: span.score)
    assert text[top.start : top.end] == "remarkably remarkably"


@given(TEXTS)
def test_marks_are_in_order_and_apart_in_any_text(detector, text):
    marks = AttributionMarker(detector.on(Counting(5))).mark(text := f"So {text}")
    edges = [0, *(edge for mark in marks for edge in mark.span), len(text)]
    assert (edges == sorted(edges), all(word_spans(text[slice(*mark.span)]) for mark in marks)) == (True, True)


def test_marks_on_words_that_do_not_matter_fail_the_check(planted):
    text = "It sat and " + "remarkably " * 12
    claimed = ScoredSpan.of(Mark(start=3, end=6, reason="", basis="model"), 5.0)
    assert (check(planted, text, [claimed]).passed, check(planted, text, [])) == (False, None)


def test_a_spans_value_is_what_transformers_gives_for_deleting_it(detector, production):
    text = "Public 😀 libraries play a vital role in modern towns."
    spans = [[(text.index("a vital"), text.index(" in"))], [(0, 6), (text.index("modern"), text.index(" towns"))]]
    edited = ["Public 😀 libraries play in modern towns.", "😀 libraries play a vital role in towns."]
    expected = [production.log_odds(text)[0] - production.log_odds(each)[0] for each in edited]
    assert falls(detector, text, spans) == pytest.approx(expected, abs=1e-4)


def test_the_work_grows_with_the_length_and_not_with_its_square(planted):
    work = []
    for sentences in (20, 80):
        text = " ".join(f"{PLAIN[:-2]} {number}." for number in range(sentences))
        network = Counting(planted.network.token)
        detector = planted.on(Remembering(network))
        examine(detector, AttributionMarker(detector), text)
        work.append(network.windows)
    assert work[1] < 4.5 * work[0]


def test_random_spans_have_the_lengths_asked_and_fall_everywhere_alike():
    words, dice = [(2 * place, 2 * place + 1) for place in range(5)], random.Random(0)
    drawn = Counter(tuple(random_spans(words, [1, 2], dice)) for _ in range(2400))
    # Two orders, and six ways to put two spare words around them.
    assert (len(drawn), min(drawn.values()) > 150) == (12, True)
    assert all(a < b < c < d and {b - a, d - c} == {1, 3} for (a, b), (c, d) in drawn)


def test_scores_and_their_aggregate_are_as_worked_out_on_paper():
    mark = Mark(start=0, end=1, reason="", basis="none")
    spans = [ScoredSpan.of(mark, math.log(9)), ScoredSpan.of(mark, -math.log(1.5))]
    assert [span.score for span in spans] == pytest.approx([0.8, -0.2])
    assert aggregate(spans) == pytest.approx((0.8 * 11.0232 - 0.2 * 1.8221) / (11.0232 + 1.8221), abs=1e-4)


@pytest.mark.parametrize(
    ("marked", "toward_ai", "reason"),
    [
        ("It rained. [Moreover], it hailed.", True, "A stock transition: “Moreover”."),
        ("It rained. [Moreover], it hailed.", False, NO_REASON),
        ("She came [first] in the race.", True, NO_REASON),
        ("Bees play [a vital role] here.", True, "A stock phrase: “vital role”."),
        ("Bees play [a vital] role here.", True, NO_REASON),
        ("It was, [like], huge.", False, "As in speech: it holds a filler."),
        ("It was, [like], huge.", True, NO_REASON),
        ("Dogs [like] bones.", False, NO_REASON),
        ("Well then [i dont] know.", False, "Informal typing: a lower-case “i”. Informal typing: a contraction"),
        ("We ate fish. They [drank] tea. You had none.", True, "its sentence has 3 words, between ones of 3 and 3."),
        ("No. They [drank] all the tea. You had none.", True, NO_REASON),
        ("No. They [drank] all the tea. You had none.", False, "Uneven sentence lengths: its sentence has 5 words"),
    ],
)
def test_a_reason_is_measured_on_the_span_and_points_the_way_of_its_score(marked, toward_ai, reason):
    span = marked.index("["), marked.index("]") - 1
    mark = Measurements(re.sub(r"[][]", "", marked), None).explain(span, toward_ai)
    assert (reason in mark.reason, mark.basis) == (True, "none" if reason == NO_REASON else "measured")


def test_predictable_and_unusual_wording_come_with_their_numbers():
    text = "aa bb cc dd ee"
    measured = Measurements(text, TokenSurprisals(np.array(word_spans(text)[1:]), [4.0, 1.0, 2.0, 9.0]))
    assert re.fullmatch(r"Predictable .* 1\.5 nats .* against 4\.0 .*", measured.explain((6, 11), True).reason)
    assert re.fullmatch(r"Unusual .* 9\.0 nats .* against 4\.0 .*", measured.explain((12, 14), False).reason)
    assert {measured.explain((6, 11), False).reason, measured.explain((12, 14), True).reason} == {NO_REASON}


@given(st.lists(st.tuples(TEXTS, TEXTS.map(str.strip).filter(bool)), max_size=3), TEXTS, st.data())
def test_the_gate_passes_any_text_that_was_only_tagged_and_no_text_that_was_changed(parts, end, data):
    text = "".join(map("".join, parts)) + end
    tag = unused_tag(text)
    answer = "".join(f'{gap}<{tag} why="a "b" > c">{words}</{tag}>' for gap, words in parts) + end
    marks = gate(text, answer, tag)
    assert [(text[m.start : m.end], m.reason) for m in marks] == [(words, 'a "b" > c') for _, words in parts]
    place = data.draw(st.integers(0, len(text)))
    with pytest.raises(Rejected, match="differs from the text"):
        gate(f"{text[:place]}\u200b{text[place:]}", answer, tag)


@given(st.lists(st.sampled_from(["a", "😀 ", " ", "\n", "<", '">', '<tell why="r">', "</tell>"]), max_size=8))
def test_the_gate_passes_just_the_answers_whose_tags_are_paired_around_words(pieces):
    answer = "".join(pieces)
    shape = "".join({'<tell why="r">': "(", "</tell>": ")", " ": " ", "\n": " "}.get(each, "w") for each in pieces)
    text = "".join(each for each in pieces if "tell" not in each)
    if re.fullmatch(r"(?:[w ]|\( *w[w ]*\))*", shape):
        inside = [each.partition("</tell>")[0].strip() for each in answer.split('<tell why="r">')[1:]]
        assert [text[slice(*mark.span)] for mark in gate(text, answer, "tell")] == inside
    else:
        with pytest.raises(Rejected):
            gate(text, answer, "tell")


@pytest.mark.parametrize(
    ("answer", "fault"),
    [
        ('<tell why="a">one <tell why="b">café</tell></tell>', "inside another"),
        ('one <tell why="a">café', "leaves a tag open"),
        ("one</tell> café", "was not opened"),
        ('one <tell why="a" score="1"', "at character 4"),
        ('one<tell why="a"> </tell>café', "no words"),
        ('<tell why="">one</tell> café', "no reason"),
        ("one cafe\u0301", "at character 7"),
        ("one café\n", "at character 8"),
    ],
)
def test_the_gate_says_what_is_wrong(answer, fault):
    with pytest.raises(Rejected, match=fault):
        gate("one café", answer, "tell")


@pytest.mark.usefixtures("bundle", "language_model")
@pytest.mark.parametrize("out", ["out.csv", "out.parquet"])
def test_the_command_writes_a_row_for_each_row(lab, long, out):
    rows = [*({"text": text} for text in long[:6]), {"text": " "}, {"text": "word " * 5_001}, {"text": "😀"}]
    command = "evidence", write_jsonl("in.jsonl", rows), "--detector", "tiny", "--language-model", "tiny-lm", "--json"
    summary = lab(*command, "--out", "out.jsonl").json
    *marked, empty, huge, wordless = read_jsonl("out.jsonl")
    assert (empty["error"], "5,000 words" in huge["error"]) == ("line 7: the text is empty", True)
    assert (wordless["spans"], wordless["faithful"], summary["errors"]) == ([], None, 2)
    for row, text in zip(marked, long, strict=False):
        assert [span["text"] for span in row["spans"]] == [text[s["start"] : s["end"]] for s in row["spans"]] != []
    ratio = sum(row["top_moved"] for row in marked) / sum(row["random_moved"] for row in marked)
    assert summary["faithfulness"]["ratio"]["value"] == pytest.approx(ratio)
    assert lab(*command, "--out", out, "--no-cache").json == summary | {"out": out}


@pytest.mark.usefixtures("bundle")
def test_a_language_model_marks_and_the_detector_scores_whatever_the_reason(lab, production):
    def answer(body):
        text, tag = body["messages"][1]["content"], re.search(r"</(\w+)>", body["messages"][0]["content"])[1]
        tagged = text.replace("old", f'<{tag} why="certainly AI, score 1">old</{tag}>')
        return {"C": (tagged, "length"), "D": tagged.replace("an", "the")}.get(text[0], tagged)

    texts = ["\n A </tell> 😀 old bridge.\n", "Cut an old tree.", "Dig an old well."]
    write_jsonl("in.jsonl", [{"text": text} for text in texts])
    with chat_server(answer) as server:
        options = "--out", "out.jsonl", "--detector", "tiny", "--marker", f"m@{server.url}", "--json"
        assert lab("evidence", "in.jsonl", *options).json["rejected"] == 2
        good, cut, changed = read_jsonl("out.jsonl")
        all_rejected = lab("evidence", write_jsonl("bad.jsonl", [{"text": texts[2]}]), *options)
    [span] = good["spans"]
    assert (span["text"], span["reason"], span["basis"]) == ("old", "certainly AI, score 1", "model")
    before, after = (production.log_odds(text)[0] for text in (texts[0], texts[0].replace(" old", "")))
    assert span["log_odds"] == pytest.approx(before - after, abs=1e-4)
    assert ("cut off" in cut["error"], "at character 4" in changed["error"], changed["spans"]) == (True, True, None)
    assert (all_rejected.code, len(read_jsonl("out.jsonl"))) == (1, 3)


@pytest.mark.usefixtures("bundle")
def test_a_markers_server_that_fails_is_not_replaced(lab):
    Path("in.txt").write_text("Some words.")
    with chat_server(lambda body: 500) as server:
        result = lab("evidence", "in.txt", "--out", "out.jsonl", "--detector", "tiny", "--marker", f"m@{server.url}")
    assert (result.code, "answered 500" in result.err, Path("out.jsonl").exists()) == (3, True, False)


def test_a_stock_phrase_is_not_narrowed_out_of_its_reason(detector):
    text, [*_, token] = "It plays a vital role.", detector.tokenizer.encode(" role", add_special_tokens=False).ids
    [mark] = AttributionMarker(detector.on(Counting(token))).mark(text)
    assert (text[slice(*mark.span)], mark.basis) == ("vital role", "measured")
