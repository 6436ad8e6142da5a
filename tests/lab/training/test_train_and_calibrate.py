import random
from pathlib import Path

import numpy as np
import pytest

from lab.grading.fitting import fit_calibration
from lab.models.backends import TorchRoute
from lab.models.catalogue import find_model
from lab.models.encoder import Encoder
from lab.models.probe import Features
from lab.models.settings_file import Overrides
from lab.training.detector import train_detector
from lab.training.heads import HeadFitter
from lab.training.options import TrainOptions
from lab.training.reader import Reader
from lab.training.texts import training_texts
from labcore.engine.detector import Detector
from labcore.stats.ranking import Scored
from labcore.store.home import Home
from labcore.store.progress import untracked
from tests import made_up, tiny
from tests.conftest import bring, read_jsonl, split_rows, write_jsonl

TAUGHT = made_up.rows(600, seed=9)


@pytest.fixture(scope="module")
def backbone(tmp_path_factory):
    return tiny.save_model(tmp_path_factory.mktemp("backbone"), "bert", intermediate_size=256, initializer_range=0.05)


@pytest.fixture(scope="module")
def options(backbone):
    (settings := backbone / "scope.toml").write_text("[scope]\nmin_words = 0\nenglish_only = false")
    return TrainOptions(
        backbone=str(backbone), layers=2, regularisation=0.03, rate=0.05, leave_out=["source"], settings=settings
    )


@pytest.fixture(scope="module")
def trained(tmp_path_factory, options):
    folder = tmp_path_factory.mktemp("trained")
    return train_detector(Home(folder), "mine", [write_jsonl(folder / "rows.jsonl", TAUGHT)], options)


@pytest.fixture
def mine(trained, own_home):
    bring(own_home, trained, "mine")
    return find_model(own_home, "mine")


def test_a_head_learns_and_its_held_out_figures_foretell_its_grade(lab, build, trained, mine):
    build(made_up.rows(700), dev=0, test=600)
    grade = lab("grade", "s/test", "--detector", "mine", "--json").json
    assert grade["auroc"]["value"] > 0.8
    assert trained.held_out_auroc.value == pytest.approx(grade["auroc"]["value"], abs=0.05)
    assert grade["false_alarms"]["value"] <= 0.05
    assert grade["calibration_error"]["value"] < 0.08
    assert list(trained.left_out["source"]) == ["essays", "news"]


def test_labels_without_signal_are_not_flattered(own_home, options):
    dice = random.Random(0)
    rows = [row | {"text": made_up.text(dice, 40, lean=0), "group": n} for n, row in enumerate(TAUGHT[:200])]
    twins = [row | {"text": " ".join(reversed(row["text"].split()))} for row in rows]
    examples, truth = training_texts(own_home, [write_jsonl("rows.jsonl", rows + twins)], [])
    reader = Reader.open(options, Overrides())
    windows = reader.features(own_home, Features(Encoder(reader.backbone()), 2), examples, untracked)
    scored = Scored.of(HeadFitter(windows, truth, 0.001).held_out(), truth.is_ai, truth.clusters)
    assert scored.area(scored.once) == pytest.approx(0.5, abs=0.12)


def test_it_is_an_ordinary_bundle(mine):
    detector, texts = Detector.load(mine), [row["text"] for row in TAUGHT[:30]]
    scores = detector.score(texts)
    assert scores == [detector.score([text])[0] for text in texts]
    in_torch = detector.on(TorchRoute("cpu", "float32")(mine)).score(texts)
    assert [s.log_odds for s in in_torch] == pytest.approx([s.log_odds for s in scores], abs=1e-3)


def test_the_same_texts_in_another_order_give_the_same_digest(own_home, trained, options):
    again = train_detector(own_home, "again", [write_jsonl("rows.jsonl", reversed(TAUGHT))], options)
    assert again.digest == trained.digest


def test_training_refuses_test_rows_until_they_are_excluded(lab, build, backbone):
    rows = made_up.rows(300)
    build(rows)
    write_jsonl("edited.jsonl", [row | {"text": f"Well, {row['text']}"} for row in rows])
    command = ["train", "detector", "edited.jsonl", "--name", "t", "--backbone", backbone, "--layers", 1, "--json"]
    refused = lab(*command)
    assert (refused.code, '60 of these texts are in the test split of "s"' in refused.err) == (1, True)
    assert lab(*command, "--exclude", "s").json["texts"] == {"human": 90, "ai": 90}
    assert lab("grade", "s/test", "--detector", "t").code == 0


def test_a_test_split_that_a_model_was_tuned_on_is_refused(lab, build, mine):
    rows = [*TAUGHT[:120], *made_up.rows(120)]
    build(rows)
    refused = lab("grade", "s/test", "--detector", "mine", "--reason", "Please")
    assert (refused.code, "was tuned on" in refused.err) == (1, True)
    assert "flatter" in lab("grade", "s/dev", "--detector", "mine").out
    build(rows, "--exclude", "mine", name="clean")
    assert lab("grade", "clean/test", "--detector", "mine").code == 0


def calibrate(lab, *options, split="s/dev"):
    return lab("calibrate", split, "--detector", "mine", "--name", "c", "--replace", *options, "--json")


def test_calibrating_gives_a_new_bundle_that_keeps_its_budget(lab, build, mine):
    build(made_up.rows(1500), dev=600, test=600)
    result = calibrate(lab, "--fpr", 0.01).json
    assert result["digest"] != mine.digest
    assert result["parts"]["weights"] == mine.parts.weights
    graded = read_jsonl(lab("grade", "s/dev", "--detector", "c", "--json").json["rows"])
    humans = sorted(row["log_odds"] for row in graded if row["label"] == "human")
    # 300 texts allow no false alarm, so the edge is just above the highest.
    assert result["settings"]["bands"]["ai_from"] == pytest.approx(1 / (1 + np.exp(-humans[-1])), abs=1e-4)
    assert result["false_alarms"]["all"]["hits"] == sum(r["band"] == "ai" for r in graded if r["label"] == "human") == 0
    assert lab("grade", "s/test", "--detector", "c", "--json").json["false_alarms"]["low"] < 0.01


def test_too_few_human_texts_are_refused_with_the_number_it_takes(lab, build, mine):
    build(made_up.rows(700), dev=600, test=0)
    assert calibrate(lab, "--fpr", 0.01).code == 0
    refused = calibrate(lab, "--fpr", 0.01, "--within", "source=Essays")
    assert (refused.code, "takes 299" in refused.err, "source=essays" in refused.err) == (1, True, True)


def test_a_budget_within_slices_protects_the_one_that_looks_like_ai(lab, build, mine):
    dice, rows = random.Random(0), made_up.rows(600)
    for row in rows[:150:2]:
        row |= {"source": "learners", "text": made_up.text(dice, len(row["text"].split()), "ai", lean=0.3)}
    build(rows, dev=600, test=0)
    rates = []
    for within in ([], ["--within", "source"]):
        calibrate(lab, "--fpr", 0.15, *within)
        slices = lab("grade", "s/dev", "--detector", "c", "--json").json["slices"]
        rates.append(slices["source"]["learners"]["false_alarms"]["value"])
    assert rates[0] > 0.15 > rates[1]


def test_calibrating_refuses_test_rows_and_records_its_own(lab, build, mine):
    built = build(made_up.rows(300), dev=120, test=120)
    assert calibrate(lab, "--fpr", 0.1, split="s/test").code == 1
    assert calibrate(lab, "--fpr", 0.1).code == 0
    build(split_rows(built, "dev"), name="later", dev=0, test=30)
    assert "was tuned on 30 rows" in lab("grade", "later/test", "--detector", "c").err
    assert calibrate(lab, "--fpr", 0.1).code == 1
    assert calibrate(lab, "--fpr", 0.1, "--exclude", "later").json["texts"] == 90


def test_platts_method_recovers_known_odds():
    is_ai = np.arange(40_000) % 2 == 0
    raw = np.random.default_rng(0).normal(2.0 * is_ai, 1)  # the log-odds are 2 * raw - 2
    fitted = fit_calibration(Scored.of(raw, is_ai, range(40_000)))
    assert (fitted.slope, fitted.intercept) == pytest.approx((2, -2), abs=0.05)


def test_calibrating_on_human_texts_alone_does_not_widen_the_human_band(lab, build, own_home, mine):
    Path("narrow.toml").write_text("[bands]\nhuman_below = 0.1\nai_from = 0.9")
    lab("models", "add", "narrow", "--from", "mine", "--settings", "narrow.toml")
    build(made_up.rows(400)[::2], dev=90, test=0)
    assert lab("calibrate", "s/dev", "--detector", "narrow", "--fpr", 0.05, "--name", "c").code == 0
    bands = find_model(own_home, "c").settings.bands
    assert (bands.human_below, bands.ai_from != 0.9) == (0.1, True)


def test_a_text_of_which_nothing_can_be_read_is_named_before_any_training(lab, backbone):
    write_jsonl("in.jsonl", [*made_up.rows(120), {"text": "***", "label": "ai"}])
    refused = lab("train", "detector", "in.jsonl", "--name", "t", "--backbone", backbone, "--layers", 1)
    assert (refused.code, "the text that starts '***'" in refused.err) == (2, True)
