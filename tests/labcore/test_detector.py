import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from labcore.engine.detector import Detector, Failure
from labcore.engine.hardware import cores
from labcore.engine.network import ExactNetwork
from labcore.engine.scale import Bands, combine, logit, sigmoid
from labcore.engine.windows import MAX_TEXT_BYTES


def test_score_does_not_depend_on_batch_order_or_threads(bundle, detector, short, long):
    texts = [*short, *long]
    alone = {text: detector.score([text])[0] for text in texts}
    random.Random(0).shuffle(texts)
    threaded = Detector.load(bundle, lambda b: ExactNetwork(b.graph, threads=4, threads_per_batch=2))
    assert detector.score(texts) == threaded.score(texts) == [alone[text] for text in texts]


@pytest.mark.parametrize("overlap", [0, 16])
def test_windows_score_as_transformers_overflowing_tokens_do(variant, production, long, overlap):
    detector = Detector.load(variant(f'[windows]\nsize = 48\noverlap = {overlap}\ncombine = "max"'))
    for text, score in zip(long, detector.score(long), strict=True):
        expected = production.log_odds(text, max_length=48, stride=overlap, return_overflowing_tokens=True)
        assert [window.log_odds for window in score.windows] == pytest.approx(expected, abs=1e-4)
        assert score.log_odds == pytest.approx(max(expected), abs=1e-4)


def test_the_end_of_a_long_text_counts(detector, long):
    a, b = detector.score([long[0] + " The end.", long[0] + " Or is it?"])
    assert a.log_odds != b.log_odds
    assert a.cautions == ()


def test_truncation_is_explicit_and_marked(variant, production, long):
    [score] = Detector.load(variant("[windows]\ntruncate = true")).score(long[:1])
    assert score.cautions == ("truncated",)
    assert score.windows[0].end < len(long[0])
    assert [score.log_odds] == pytest.approx(production.log_odds(long[0]), abs=1e-4)


def test_calibration_and_a_single_threshold_apply(variant, detector, short):
    calibrated = Detector.load(variant("[calibration]\nslope = 2\nintercept = -1\n[bands]\nthreshold = 0.5"))
    for plain, score in zip(detector.score(short), calibrated.score(short), strict=True):
        assert score.log_odds == 2 * plain.log_odds - 1
        assert score.probability == pytest.approx(1 / (1 + math.exp(-score.log_odds)))
        assert score.band == ("ai" if score.log_odds >= 0 else "human")


@pytest.mark.parametrize(
    ("text", "reason"),
    [("", "empty"), (" \n", "empty"), ("a\ud800", "surrogate"), ("é" * (MAX_TEXT_BYTES // 2 + 1), "limit")],
    ids=["empty", "blank", "surrogate", "huge"],
)
def test_a_text_that_cannot_be_scored_keeps_its_place(detector, text, reason):
    before, failure, after = detector.score(["One.", text, "Two."])
    assert isinstance(failure, Failure)
    assert reason in failure.error
    assert [before, after] == detector.score(["One.", "Two."])


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("mean", math.log(3) / 2),
        ("weighted-mean", math.log(3) / 4),
        ("mean-probability", math.log(5 / 3)),  # (1/2 + 3/4) / 2 = 5/8
        ("weighted-mean-probability", math.log(9 / 7)),  # (3/2 + 3/4) / 4 = 9/16
        ("median", math.log(3) / 2),
        ("max", math.log(3)),
        ("min", 0),
    ],
)
def test_windows_combine_as_worked_on_paper(rule, expected):
    assert combine(rule, [0, math.log(3)], [3, 1]) == pytest.approx(expected)


def test_mean_probability_keeps_its_digits_far_out():
    assert combine("mean-probability", [60, 60], [1, 1]) == pytest.approx(60)


@given(st.floats(-15, 15))
def test_logit_undoes_sigmoid(log_odds):
    assert logit(sigmoid(log_odds)) == pytest.approx(log_odds, abs=1e-8)


def test_an_edge_belongs_to_the_band_above_it():
    assert Bands(human_below=0.5, ai_from=0.9).of(0) == "mixed"
    assert Bands(human_below=0.1, ai_from=0.5).of(0) == "ai"


@pytest.mark.parametrize(
    "files", [{"cpu.max": "50000 100000\n"}, {"cpu/cpu.cfs_quota_us": "100000\n", "cpu/cpu.cfs_period_us": "100000\n"}]
)
def test_threads_follow_the_containers_quota(tmp_path, files):
    (tmp_path / "cpu").mkdir()
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    assert cores(tmp_path) == 1
