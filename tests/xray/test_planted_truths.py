"""Each instrument must find what a detector was built to respond to, and nothing else."""

import pytest

from tests.conftest import read_jsonl, write_jsonl
from tests.xray import planted


@pytest.fixture
def study(lab, home, tmp_path, languagetool_url, language_model):
    def run(make, steps):
        bundle = make(home, tmp_path / "model")
        write_jsonl("in.jsonl", planted.rows())
        samples = ("--injection-sample", 20, "--deletion-sample", 40, "--gradients-sample", 24)
        servers = ("--languagetool", languagetool_url, "--language-model", "tiny-lm")
        found = lab(
            "xray",
            "in.jsonl",
            "--out",
            "x",
            "--detector",
            bundle.digest,
            "--steps",
            steps,
            *samples,
            *servers,
            "--json",
        ).json
        return found | {"met": {test["rule"] for test in found["tests"] if test["met"]}}

    return run


def test_a_trigger_word_is_named_by_both_methods(study):
    found = study(planted.trigger_detector, "injection,confound,deletion,gradients")
    assert (found["verdict"], found["met"]) == ("neither", {"words"})
    for method in ("deletion", "gradients"):
        first, *others = found[method]["toward_ai"] + found[method]["toward_human"]
        assert (first["word"], found[method]["not_converged"]) == (planted.TRIGGER, [])
        assert first["mean"]["low"] > 5 > 10 * max(abs(word["mean"]["value"]) for word in others)


def test_a_detector_of_errors_is_a_fluency_detector(study):
    found = study(planted.error_detector, "injection,confound,inside")
    assert (found["verdict"], found["met"]) == ("fluency detector", {"fluency"})
    effects = {effect["change"]: effect for effect in found["injection"]["effects"]["ai"]}
    for kind in ("swapped letters", "broken agreement", "doubled word", "two errors"):
        assert effects[kind]["median"]["high"] < -5
        assert effects[kind]["reached_human_band"]["value"] == 1
    probe = found["inside"]["probe"]
    assert probe["auc"]["within_source"]["value"] > 0.95
    assert probe["cosine_with_verdict"] < -0.9
    assert {row["confirmed"] for row in read_jsonl("x/injection.jsonl") if row["change"] == "doubled word"} == {True}


def test_a_detector_of_sources_looks_like_style_only_when_pooled(study):
    found = study(planted.source_detector, "injection,confound,inside,perplexity")
    assert (found["verdict"], found["met"]) == ("neither", {"source"})
    style = found["confound"]["style"]
    assert style["pooled"]["low"] > 0.9 > 0.8 > style["within_source"]["value"]
    assert found["confound"]["spread_within_source"] < 0.1
    [with_style] = [each for each in found["perplexity"]["variance_explained"] if each["name"] == "with style"]
    assert with_style["pooled"]["value"] > 0.9 > 0.3 > with_style["within_source"]["value"]
    first = found["inside"]["directions"][0]
    assert min(first["variance"], first["cosine_with_verdict"]) > 0.95
    for each in found["inside"]["distances"]:
        same_source = len({cohort.split(" / ")[0] for cohort in each["cohorts"]}) == 1
        assert each["distance"] < 1 if same_source else each["distance"] > 10


def test_a_detector_of_fillers_has_a_learnable_style(study):
    found = study(planted.style_detector, "injection,confound")
    assert found["verdict"] == "learnable style"
    assert found["confound"]["style"]["within_source"]["low"] > 0.85
