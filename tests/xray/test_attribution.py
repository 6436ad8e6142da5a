import re
from itertools import pairwise

import numpy as np
import pytest
import torch
from captum.attr import LayerIntegratedGradients
from hypothesis import given
from hypothesis import strategies as st

from lab.models.adding import add_model
from lab.models.opened import OpenedDetector
from labcore.engine.detector import Detector, Failure
from labcore.engine.words import word_and_mark_spans, word_spans
from tests import tiny
from xray import pushes
from xray.deletion import MOST_WORDS, by_deletion, without
from xray.gradients import by_gradients
from xray.paragraphs import Paragraph
from xray.vectors import pooled_vectors, verdict_direction

TEXT = "The list is empty, so \U0001f600 nothing (at all) isn't returned. Names are bound first."


def tolerance(found):
    return max(0.05, 0.01 * abs(found.log_odds - found.baseline_log_odds))


def test_deletion_equals_rescoring_the_edited_text(detector, production):
    text = "Tides rise twice a day. Ships wait (outside) for them."
    edited = [
        "rise twice a day. Ships wait (outside) for them.",
        "Tides rise twice a. Ships wait (outside) for them.",
        "Tides rise twice a day. Ships wait () for them.",
        "Ships wait (outside) for them.",
        "Tides rise twice a day.",
    ]
    [found] = by_deletion(detector, [text])
    values = [found.words[i].value for i in (0, 4, 7)] + [sentence.value for sentence in found.sentences]
    assert values == [found.log_odds - score.log_odds for score in detector.score(edited)]
    assert values == pytest.approx([production.log_odds(text)[0] - production.log_odds(t)[0] for t in edited], abs=1e-4)
    assert found.residual == pytest.approx(found.log_odds - found.baseline_log_odds - sum(w.value for w in found.words))


@pytest.mark.parametrize("split", ["tokens", "sentences"])
def test_deletion_in_a_long_text_equals_rescoring_all_its_windows(variant, long, split, monkeypatch):
    monkeypatch.setattr("xray.deletion._CHUNK_CHARACTERS", 9_000)
    detector, text = Detector.load(variant(f'[windows]\nsplit = "{split}"\noverlap = 8')), long[0]
    [found] = by_deletion(detector, [text])
    rescored = detector.score([without(text, span) for span in word_spans(text)])
    assert len(rescored[0].windows) > 2
    assert [word.value for word in found.words] == [found.log_odds - score.log_odds for score in rescored]


def test_deletion_takes_one_word_no_word_and_refuses_too_many(detector):
    one, marks, empty, huge = by_deletion(detector, ["Hello", "?!", " ", "a " * (MOST_WORDS + 1)])
    assert (one.words[0].value, one.residual) == (one.log_odds - one.baseline_log_odds, 0)
    assert (marks.words, empty.error) == ((), "the text is empty")
    assert "use gradients" in huge.error


@pytest.mark.parametrize("family", ["roberta", "distilbert", "deberta-v2", "gpt2"])
def test_gradients_agree_with_captum_on_the_transformers_model(home, tmp_path, family, monkeypatch):
    monkeypatch.setattr("xray.gradients.ABSOLUTE_TOLERANCE", 1e-3)
    monkeypatch.setattr("xray.gradients.RELATIVE_TOLERANCE", 0)
    folder = tiny.save_model(tmp_path, family, seed=1)
    bundle, plain = add_model(home, f"opened-{family}", folder), tiny.Production(folder)
    detector, opened = Detector.load(bundle), OpenedDetector(bundle)
    [found] = by_gradients(detector, opened, [TEXT])

    encoded = plain.tokenizer(TEXT, return_tensors="pt", return_special_tokens_mask=True, return_offsets_mapping=True)
    own = encoded.special_tokens_mask == 0
    blank = plain.tokenizer.mask_token_id or plain.tokenizer.unk_token_id
    hidden = encoded.input_ids.masked_fill(own, blank)
    plain.model.config.pad_token_id = plain.model.config.pad_token_id or -1

    def log_odds(ids):
        return plain.model(input_ids=ids).logits.diff(dim=1)[:, 0]

    method = LayerIntegratedGradients(log_odds, plain.model.get_input_embeddings())
    theirs = method.attribute(encoded.input_ids, hidden, n_steps=400).sum(2)[own]
    ends = (encoded.offset_mapping[own] + torch.tensor([1, 0])).amax(1)  # a space's token has no length
    starts = [word.start for word in found.words] + [len(TEXT)]
    expected = [theirs[(ends > start) & (ends <= end)].sum().item() for start, end in pairwise(starts)]
    assert found.converged
    assert [word.value for word in found.words] == pytest.approx(expected, abs=5e-3)
    assert found.baseline_log_odds == pytest.approx(log_odds(hidden).item(), abs=1e-4)

    # The log-odds are linear in the pooled vector, along the verdict's direction.
    texts = [TEXT, "Names are bound first.", "Nothing is returned."]
    along = np.array(pooled_vectors(detector, opened, texts)) @ verdict_direction(bundle.spec, opened)
    assert np.diff(along) == pytest.approx(np.diff([score.log_odds for score in detector.score(texts)]), abs=1e-3)


@pytest.mark.parametrize("rule", ["weighted-mean", "max", "median", "mean-probability"])
def test_gradients_of_a_long_text_add_up_under_any_rule(variant, long, rule):
    bundle = variant(f'[windows]\ncombine = "{rule}"\noverlap = 10\n[calibration]\nslope = -3.0\nintercept = 1.0')
    detector = Detector.load(bundle)
    [found], [score] = by_gradients(detector, OpenedDetector(bundle), long[:1]), detector.score(long[:1])
    assert (found.converged, found.log_odds, len(score.windows) > 2) == (True, score.log_odds, True)
    for parts in (found.words, found.sentences):
        assert sum(part.value for part in parts) + found.residual == pytest.approx(
            found.log_odds - found.baseline_log_odds
        )
    assert abs(found.residual) <= found.path_error + 1e-9 <= tolerance(found) + 1e-9


class Wavy:
    """A score that jumps up and later down again, between the points of a coarse rule."""

    blank, blank_name = 4, "<mask>"

    def __init__(self, opened):
        self.opened = opened

    def logits(self, tokens, presence):
        at = presence[:, 1:-1].mean(1, keepdim=True)
        spike = 3 * torch.tanh(300 * (at - 0.31)) - 3 * torch.tanh(300 * (at - 0.69))
        return self.opened.logits(tokens, presence) + spike * torch.tensor([0, 1])


def test_errors_of_opposite_sign_do_not_pass_for_convergence(bundle, detector):
    wavy = Wavy(OpenedDetector(bundle))
    [coarse], [refined] = (by_gradients(detector, wavy, [TEXT], most) for most in (8, 400))
    assert abs(coarse.residual) < 1 < 10 < coarse.path_error
    assert (coarse.converged, refined.converged) == (False, True)

    paragraphs = [Paragraph(id_, TEXT, detector.score([TEXT])[0], id_) for id_ in "abc"]
    summary = pushes.summarise(paragraphs, [coarse, refined, Failure(error="no")])
    assert (summary.paragraphs, summary.not_converged, summary.failed) == (1, ["a"], ["c"])


@given(st.text(st.sampled_from("ab1 \n.,'-/\u2014\u0301\u4e2d\u3002\U0001f600_")))
def test_words_and_marks_hold_every_character_once(text):
    spans = word_and_mark_spans(text)
    assert "".join(text[start:end] for start, end in spans) == re.sub(r"\s", "", text)
    assert set(word_spans(text)) <= set(spans)


def test_words_of_other_scripts_are_whole():
    text = "\u0926\u0941\u0928\u093f\u092f\u093e \u4f60\u597d\u3002\u518d cafe\u0301."
    assert [text[a:b] for a, b in word_spans(text)] == [text[:6], "\u4f60", "\u597d", "\u518d", "cafe\u0301"]
