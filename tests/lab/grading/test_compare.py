from pathlib import Path

import pytest
from statsmodels.stats.contingency_tables import mcnemar

from tests.conftest import read_jsonl, write_jsonl


@pytest.fixture
def graded(lab, scores):
    return lambda gap, **options: (
        lab("grade", f"s/{options.get('split', 'dev')}", "--scores", scores("x.jsonl", gap, **options), "--json").json
    )


def test_the_counts_and_the_test_are_those_of_the_rows(lab, graded):
    a, b = graded(1), graded(3, seed=1)
    result = lab("compare", a["run"], b["run"], "--fail-on-regression", "--json")
    pairs = list(zip(read_jsonl(a["rows"]), read_jsonl(b["rows"]), strict=True))
    only_a, only_b = ([x["id"] for x, y in pairs if (x["correct"], y["correct"]) == want] for want in ((1, 0), (0, 1)))
    found = result.json
    assert (result.code, found["only_a"], found["only_b"]) == (0, len(only_a), len(only_b))
    assert found["p_value"] == pytest.approx(mcnemar([[0, len(only_a)], [len(only_b), 0]]).pvalue)
    assert found["auroc_difference"]["value"] == pytest.approx(b["auroc"]["value"] - a["auroc"]["value"])
    assert {row["id"] for row in read_jsonl(found["changes"])} == {*only_a, *only_b}
    assert sorted(id_ for part in found["slices"]["source"].values() for id_ in part["ids_only_a"]) == sorted(only_a)


def test_a_regression_fails_only_when_asked_to(lab, graded):
    good, bad = graded(3)["run"], graded(1)["run"]
    assert (lab("compare", good, bad).code, lab("compare", good, bad, "--fail-on-regression").code) == (0, 1)


def test_a_threshold_is_not_mistaken_for_quality(lab, graded):
    found = lab("compare", graded(2, shift=2)["run"], graded(2)["run"], "--json").json
    assert found["p_value"] < 1e-6
    assert found["auroc_difference"]["value"] == 0
    assert [each["difference"]["value"] for each in found["catch_differences"]] == [0, 0]


def test_a_set_too_small_to_tell_says_how_many_would_do(lab, graded):
    a, b = graded(2)["run"], graded(2.1, seed=2)["run"]
    assert lab("compare", a, b, "--json").json["texts_to_tell"] > 300
    assert "too small to tell" in lab("compare", a, b).out


def test_runs_on_other_texts_are_refused(lab, graded):
    result = lab("compare", graded(2)["run"], graded(2, split="test")["run"])
    assert (result.code, "cannot be paired" in result.err) == (2, True)


def test_band_changes_are_counted_on_an_unlabelled_log(lab, frozen, detector, short):
    Path("t.toml").write_text("[bands]\nai_from = 0.5")
    lab("models", "add", "eager", "--from", "tiny", "--settings", "t.toml")
    a, b = (lab("grade", "s/dev", "--detector", name, "--json").json["run"] for name in ("tiny", "eager"))
    log = lab("compare", a, b, "--log", write_jsonl("log.jsonl", [*short, ""]), "--json").json["log"]
    moved = sum(0.5 <= score.probability < 0.8 for score in detector.score(short))
    assert (log["moves"], log["changed"]["total"], log["unscored"]) == ({"mixed to ai": moved}, len(short), 1)
