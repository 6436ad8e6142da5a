"""The few tests that download full-size models."""

from collections import Counter

import pytest
import transformers

from lab import samples
from lab.grading.attacks import attacked
from lab.models.catalogue import find_model
from lab.models.fast import FastDetector
from labcore.engine.detector import Detector
from tests.conftest import write_jsonl

pytestmark = pytest.mark.real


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


def test_the_demo_shows_parity_then_mends_a_copy_and_looks_inside(lab):
    result = lab("demo", "--json")
    demo = result.json
    assert result.code == 0
    assert demo["parity"]["bit_identical"] == demo["parity"]["records"] > 20
    assert (demo["misconfigured"]["cause"], demo["corrected"]["passed"]) == ("normalisation", True)
    study = demo["xray"]
    assert (study["gradients"]["paragraphs"], study["gradients"]["not_converged"]) == (6, [])
    surprisal = {each["cohort"].split(" / ")[1]: each["median"]["value"] for each in study["perplexity"]["cohorts"]}
    assert 1 < surprisal["ai"] < surprisal["human"] < 5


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
