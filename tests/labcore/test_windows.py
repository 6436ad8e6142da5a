from functools import cache
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lab.models.pretrained import bare_tokenizer
from labcore.engine.normalisation import Normalisation, Step
from labcore.engine.sentences import sentence_spans
from labcore.engine.windows import Splitter, WindowPolicy, normalising
from tests import tiny

PIECES = [
    "The cat sat. ",
    "Dr. No left! ",
    "word ",
    "\n\n",
    "  ",
    "😀",
    "é",
    "e\u0301",
    "“Hm?” ",
    "ﬁ",
    "\u200b",
    "о",
    "\r\n",
]
texts = st.lists(st.sampled_from(PIECES), max_size=60).map(lambda parts: "".join(parts) + "end")


@cache
def tokenizer(*steps):
    return normalising(bare_tokenizer(tiny.tokenizer("roberta")), Normalisation(steps=steps))


@given(texts, st.integers(12, 40), st.integers(0, 8), st.sampled_from(["tokens", "sentences"]), st.booleans())
def test_windows_fit_and_cover_the_original_text(text, size, overlap, split, normalise):
    steps = get_args(Step) if normalise else ()
    policy = WindowPolicy(size=size, overlap=overlap, split=split)
    windows = Splitter(tokenizer(*steps), policy).split(text).windows
    assert all(2 < len(window.tokens) <= size and 0 <= window.start <= window.end <= len(text) for window in windows)
    assert [window.start for window in windows] == sorted(window.start for window in windows)
    covered = {index for window in windows for index in range(window.start, window.end)}
    assert all(index in covered for index, char in enumerate(text) if not char.isspace() and char != "\u200b")


def test_sentence_windows_hold_whole_sentences_and_repeat_the_overlap():
    text = "It is a list. It is a class. It is a name. It is a value."
    room = len(tokenizer().encode("It is a class. It is a value."))
    for overlap, expected in {
        0: ["It is a list. It is a class.", "It is a name. It is a value."],
        room // 2: ["It is a list. It is a class.", "It is a class. It is a name.", "It is a name. It is a value."],
    }.items():
        policy = WindowPolicy(size=room + 1, overlap=overlap, split="sentences")
        assert [text[w.start : w.end] for w in Splitter(tokenizer(), policy).split(text).windows] == expected


def test_spans_index_the_text_from_before_normalisation():
    text = "\u200b" * 50 + "The   value " * 20
    windows = Splitter(tokenizer("invisible", "whitespace"), WindowPolicy(size=12)).split(text).windows
    for window in windows:
        assert (
            tokenizer().decode(window.tokens.tolist()).split()
            == text[window.start : window.end].strip("\u200b").split()
        )


@pytest.mark.parametrize(
    ("step", "before", "after"),
    [
        ("nfc", "e\u0301ﬁ", "éﬁ"),
        ("nfkc", "ﬁＡ", "fiA"),
        ("invisible", "a\u200b\u00ad\ufeff\u2060\x00b\n", "ab\n"),
        ("lookalikes", "Тhе саt οn", "The cat on"),
        ("quotes", "“it’s”", '"it\'s"'),
        ("newlines", "a\r\nb\n\nc", "a b  c"),
        ("whitespace", " a\t\n b\u00a0c ", "a b c"),
        ("spacing", "I do n't , it ’s ( $ 5 ) or .5 'so' .", "I don't, it’s ($5) or .5 'so'."),
        ("strip", " a  b\n", "a  b"),
        ("lowercase", "ÉA", "éa"),
    ],
)
def test_what_a_named_step_does_never_changes(step, before, after):
    assert tokenizer(step).normalizer.normalize_str(before) == after


def test_sentences_end_where_a_reader_would_end_them():
    expected = ["Dr. J. Smith paid $3.50, e.g. for tea.", "“Really?”", "Yes!", "A heading", "So did I.", "Then 😀."]
    text = "Dr. J. Smith paid $3.50, e.g. for tea. “Really?” Yes! A heading\n\nSo did I. Then 😀. "
    assert [text[start:end] for start, end in sentence_spans(text)] == expected


@given(texts | st.text())
def test_sentences_hold_every_visible_character_once(text):
    assert "".join("".join(text[start:end] for start, end in sentence_spans(text)).split()) == "".join(text.split())
