"""The few tests that download full-size models."""

import json
import os
import subprocess
import sys
from collections import Counter
from functools import partial
from pathlib import Path

import pytest
import transformers
from sklearn.metrics import roc_auc_score

from guards.facts import Facts, differences
from guards.loading import load_guard
from lab import samples
from lab.grading.attacks import attacked
from lab.models.catalogue import find_model
from lab.models.fast import FastDetector
from labcore.engine.detector import Detector
from release.promote import verify
from serving.manifest import Manifest
from tests.conftest import read_jsonl, write_jsonl

pytestmark = pytest.mark.real

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def roberta(home):
    return find_model(home, "roberta-openai")


def test_the_pipelines_log_of_roberta_openai_replays(lab, roberta):
    texts = samples.varied()[:-2:2]
    origin = roberta.manifest.origin
    answers = transformers.pipeline("text-classification", origin.model, revision=origin.revision, device="cpu")(texts)
    write_jsonl("log.jsonl", [{"text": text, **answer} for text, answer in zip(texts, answers, strict=True)])
    report = lab("parity", "log.jsonl", "--detector", "roberta-openai", "--json").json
    assert (report["passed"], report["matched"], roberta.settings.ai_labels) == (True, len(texts), ("Fake",))


def test_full_size_bits_do_not_depend_on_the_batch_and_fast_keeps_the_bands(home, roberta):
    texts = [text[: 25 * n] for n, text in enumerate(samples.human_written(24), 1)]
    detector = Detector.load(roberta)
    exact = detector.score(texts)
    assert exact == [detector.score([text])[0] for text in texts]
    assert [score.band for score in FastDetector.load(home, roberta).score(texts)] == [score.band for score in exact]


@pytest.fixture(scope="module")
def demo(home, tmp_path_factory):
    """Run from the built wheel, outside the checkout."""
    python, site = Path(sys.executable), tmp_path_factory.mktemp("site")
    install = ["pip", "install", "--quiet", "--no-deps", "--python", python, "--target", site, ROOT]
    subprocess.run([python.with_name("uv"), *install], check=True)
    env = os.environ | {"PYTHONPATH": str(site), "LAB_HOME": str(home.path)}
    run = partial(subprocess.check_output, env=env, cwd=tmp_path_factory.mktemp("elsewhere"), text=True)
    assert run([python, "-c", "import lab; print(lab.__file__)"]).startswith(str(site))
    return json.loads(run([python, site / "bin" / "lab", "demo", "--json"]))


def test_the_demo_shows_parity_then_mends_a_copy_and_looks_inside(demo, home):
    assert demo["parity"]["bit_identical"] == demo["parity"]["records"] > 20
    assert (demo["misconfigured"]["cause"], demo["corrected"]["passed"]) == ("normalisation", True)
    assert [each["passed"] for each in demo["guarded"]] == [True, False]
    study = demo["xray"]
    assert (study["gradients"]["paragraphs"], study["gradients"]["not_converged"]) == (6, [])
    origin = find_model(home, "smollm2").manifest.origin
    model = transformers.AutoModelForCausalLM.from_pretrained(origin.model, revision=origin.revision, dtype="float32")
    tokenizer = transformers.AutoTokenizer.from_pretrained(origin.model, revision=origin.revision)
    ids = tokenizer(samples.model_written()[0], return_tensors="pt").input_ids
    first = read_jsonl(Path(study["report"]).with_name("perplexity.jsonl"))[0]
    assert first["surprisal"] == pytest.approx(model(ids, labels=ids).loss.item(), abs=1e-4)


def test_starter_bands_the_samples_as_its_card_says_and_shrugs_off_disguises(home):
    detector = Detector.load(find_model(home, "starter"))
    ai, human = samples.model_written(), samples.human_written(24)
    scores = detector.score(ai)
    # The counts that the model card reports.
    assert Counter(score.band for score in scores) == {"ai": 5, "mixed": 5, "human": 2}
    assert "ai" not in {score.band for score in detector.score(human)}
    for attack in ("look-alike letters", "invisible characters", "spacing"):
        disguised = detector.score([attacked(attack, text) for text in ai])
        assert [(s.log_odds, s.band) for s in disguised] == [(s.log_odds, s.band) for s in scores]
    [opening] = detector.score([" ".join(ai[1].split()[:25])])
    assert (opening.band, opening.cautions) == ("mixed", ("too short",))


SOURCE = (
    "The council repaired the old bridge last spring. An estimated 40 workers spent three months on it. "
    "Traffic has been lighter since then, and shops along the river have reported better trade."
)


@pytest.fixture(scope="module")
def meaning(home):
    return load_guard(find_model(home, "meaning"))


@pytest.mark.parametrize(
    "rewrite",
    [
        SOURCE.replace("repaired", "fixed"),
        SOURCE.replace("then, and shops", "then. Shops"),
        SOURCE.replace("spring. An", "spring, and an"),
        " ".join(f"{sentence.rstrip('.')}." for sentence in SOURCE.split(". ")[::-1]).replace("repaired", "fixed"),
    ],
    ids=["reworded", "split", "merged", "reordered"],
)
def test_meaning_passes_the_same_thing_said_otherwise(meaning, rewrite):
    assert meaning.check(SOURCE, [rewrite])[0].reasons == ()


@pytest.mark.parametrize(
    ("rewrite", "kind"),
    [
        (SOURCE.replace("The council", "A group of volunteers"), "contradicted"),
        (SOURCE.replace("An estimated 40", "Forty"), "qualifier"),
        (SOURCE.replace("lighter", "heavier"), "contradicted"),
        (SOURCE.partition("spring. ")[2], "dropped"),
        (f"{SOURCE} The mayor was delighted with the result.", "invented"),
    ],
)
def test_meaning_rejects_a_change(meaning, rewrite, kind):
    [result] = meaning.check(SOURCE, [rewrite])
    assert (result.passed, kind in {reason.kind for reason in result.reasons}) == (False, True)


def test_a_change_in_the_last_sentence_of_2000_words_is_caught(meaning):
    body = " ".join([*samples.model_written(), *samples.human_written(18)])
    source, rewrite = (f"{body} In the end, the committee {verb} the plan." for verb in ("approved", "postponed"))
    [result] = meaning.check(source, [rewrite])
    spans = [rewrite[span.start : span.end] for reason in result.reasons for span in reason.rewrite]
    assert (len(body.split()) > 2000, result.passed, "postponed" in " ".join(spans)) == (True, False, True)


def test_the_built_in_guards_are_certified_and_readability_rejects_broken_english(home, meaning):
    readability = load_guard(find_model(home, "readability"))
    broken = "The council repair the old bridge at last spring. Estimated 40 workers has spend three month on it."
    good, bad = readability.check(SOURCE, [SOURCE.replace("repaired", "fixed"), broken])
    assert (good.passed, bad.passed) == (True, False)
    # It was certified on paragraphs, and the starter rewriter gives it one sentence at a time.
    assert readability.check("The council repaired the old bridge.", ["The council fixed the old bridge."])[0].passed
    assert [guard.settings.certificate.certified for guard in (meaning, readability)] == [True, True]


def test_the_starter_rewriter_changes_some_paragraphs_and_keeps_their_facts(demo):
    assert demo["rewritten"]["changed"]
    for text, served in zip(samples.model_written()[3:6], demo["rewritten"]["paragraphs"], strict=True):
        assert (served["text"] != text) == (served["outcome"] == "rewritten")
        assert differences(Facts.of(text), Facts.of(served["text"])) == []


def test_starter_edits_ranks_a_models_prose_above_peoples(home):
    detector = Detector.load(find_model(home, "starter-edits"))
    ai, human = (detector.score(texts) for texts in (samples.model_written(), samples.human_written(24)))
    assert roc_auc_score([1] * len(ai) + [0] * len(human), [score.log_odds for score in (*ai, *human)]) > 0.9


def test_the_committed_manifest_is_what_a_fresh_clone_rebuilds(lab, home):
    lab("models", "install", "starter", "starter-rewriter", "meaning", "readability")
    manifest = Manifest.read(ROOT / "manifest.lock")
    assert verify(home, manifest).digest == manifest.digest
    assert [model.name for model in manifest.models.values()] == [
        "starter",
        "meaning",
        "readability",
        "starter-rewriter",
    ]
