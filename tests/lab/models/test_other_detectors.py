"""Zero-shot and edit detectors, against the formulas as their authors' code has them."""

import shutil
from pathlib import Path
from statistics import median

import peft
import pytest
import torch
import transformers
from torch import nn
from torch.nn import functional

from lab.local_service import local_service
from lab.models.adding import add_model
from lab.models.backends import TorchRoute
from lab.models.pretrained import load_language_model
from lab.models.zero_shot import Statistic
from lab.study.instruments import Instruments
from labcore.engine.detector import Detector
from serving.client import Client
from tests import made_up, tiny
from tests.conftest import bring, read_jsonl, write_jsonl


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """The vocabulary takes two slices."""
    return [tiny.save_language_model(tmp_path_factory.mktemp("lm"), seed=seed, vocab_size=2100) for seed in (0, 1)]


@pytest.fixture(scope="module")
def zero_shot(home, pair):
    observers = {"likelihood": None, "fast-detect-gpt": None, "binoculars": pair[1]}
    return {m: add_model(home, f"tiny-{m}", pair[0], method=m, observer=each) for m, each in observers.items()}


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("gptj", {"rotary_dim": 4}),
        ("gemma2", {"num_key_value_heads": 2, "intermediate_size": 64, "head_dim": 8, "final_logit_softcapping": 2.0}),
        ("granite", {"num_key_value_heads": 2, "intermediate_size": 64, "logits_scaling": 4.0}),
    ],
)
def test_a_heads_bias_scale_and_cap_are_kept(tmp_path, family, options):
    model, ids = load_language_model(tiny.save_language_model(tmp_path, family, **options)), torch.arange(5, 25)[None]
    if model.lm_head.bias is not None:
        nn.init.normal_(model.lm_head.bias)
    ours = Statistic("likelihood", model)(ids, torch.ones_like(ids))
    assert ours.item() == pytest.approx(-model(ids, labels=ids).loss.item(), abs=1e-4)


def by_the_paper(method, text, pair):
    ids = transformers.AutoTokenizer.from_pretrained(pair[0])(text, return_tensors="pt").input_ids
    performer, observer = (transformers.AutoModelForCausalLM.from_pretrained(each)(ids).logits[0, :-1] for each in pair)
    perplexity = functional.cross_entropy(performer, ids[0, 1:])
    if method == "likelihood":
        return -perplexity.item()
    if method == "binoculars":
        return -(perplexity / functional.cross_entropy(performer, observer.softmax(1))).item()
    logs, chances = performer.log_softmax(1), performer.softmax(1)
    mean = (chances * logs).sum(1)
    variance = (chances * logs.square()).sum(1) - mean.square()
    return ((logs.gather(1, ids[0, 1:, None]).sum() - mean.sum()) / variance.sum().sqrt()).item()


@pytest.mark.parametrize("method", ["likelihood", "fast-detect-gpt", "binoculars"])
def test_a_zero_shot_score_is_its_formula_and_does_not_depend_on_the_batch(zero_shot, pair, short, method):
    detector, texts = Detector.load(zero_shot[method]), [*short[:12], "a"]
    scores = detector.score(texts)
    assert [s.log_odds for s in scores[:4]] == pytest.approx(
        [by_the_paper(method, t, pair) for t in texts[:4]], abs=1e-4
    )
    assert scores == [detector.score([text])[0] for text in texts]
    in_torch = detector.on(TorchRoute("cpu", "float32")(zero_shot[method])).score(texts)
    assert [s.log_odds for s in in_torch] == pytest.approx([s.log_odds for s in scores], abs=1e-4)


def test_likelihood_is_the_xrays_surprisal(home, zero_shot, pair, short):
    add_model(home, "same-lm", pair[0], kind="language-model")
    instruments = Instruments(home, zero_shot["likelihood"])
    nats = [each.nats for each in instruments.surprisal("same-lm", short[:5])]
    assert [-score.log_odds for score in instruments.score(short[:5])] == pytest.approx(nats, abs=1e-5)


def test_a_statistic_accuses_nobody_until_it_is_calibrated(lab, build, own_home, zero_shot):
    bundle = zero_shot["fast-detect-gpt"]
    bring(own_home, bundle)
    rows = made_up.rows(400)
    scores = Detector.load(bundle).score([row["text"] for row in rows])
    assert {(score.band, score.cautions[0]) for score in scores} == {("mixed", "not calibrated")}
    middle = [median(score.log_odds for score in scores[length::3]) for length in range(3)]
    labelled = [r | {"label": "ai" if scores[n].log_odds > middle[n % 3] else "human"} for n, r in enumerate(rows)]
    build(labelled, dev=90, test=0)
    Path("any.toml").write_text("[scope]\nenglish_only = false")
    lab("models", "add", "raw", "--from", bundle.digest, "--settings", "any.toml")
    assert lab("calibrate", "s/dev", "--detector", "raw", "--fpr", 0.2, "--name", "scaled").code == 0
    after = Detector.load(own_home.models.find("scaled")).score([row["text"] for row in rows])
    assert {(), ("too short",)} == {score.cautions for score in after}
    assert {score.cautions for score in after if score.band == "ai"} == {()}


def test_two_models_serve_and_replay_as_one_bundle(lab, zero_shot, long):
    with local_service(zero_shot["binoculars"]) as service, Client(service.url) as client:
        write_jsonl("log.jsonl", [{"text": text, **client.scan(text).model_dump()} for text in long[:3]])
    report = lab("parity", "log.jsonl", "--detector", "tiny-binoculars", "--json").json
    assert (report["passed"], report["bit_identical"]) == (True, 3)


def test_each_instrument_runs_on_a_statistic_or_says_why_not(lab, home, zero_shot, language_model, short):
    write_jsonl("texts.jsonl", [{"text": text} for text in short[:12]])
    named = ("--detector", "tiny-likelihood", "--json")
    refused = lab("explain", "texts.jsonl", "--method", "gradients", *named)
    assert (refused.code, "Deletion works" in refused.err) == (2, True)
    study = lab(
        "xray", "texts.jsonl", "--out", "x", "--language-model", "tiny-lm", "--languagetool", "off", *named
    ).json
    assert study["steps"] == ["perplexity", "injection", "confound", "deletion"]
    assert any(note.startswith("Not run: gradients and inside") for note in study["notes"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--method", "binoculars"], "--observer"),
        (["--method", "likelihood", "--observer", "{}"], "one model"),
        (["--method", "binoculars", "--observer", "{}"], "different vocabularies"),
        (["--observer", "{}"], "goes with --method"),
    ],
)
def test_models_that_do_not_suit_a_method_are_refused(lab, pair, llama_folder, options, message):
    result = lab("models", "add", "unsuited", "--from", pair[0], *(each.format(llama_folder) for each in options))
    assert (result.code, message in result.err) == (2, True)


@pytest.fixture(scope="module")
def card(tmp_path_factory):
    """A small Qwen3 with an adapter and a head, saved as the EditGuard models are."""
    base, folder = tmp_path_factory.mktemp("qwen"), tmp_path_factory.mktemp("editguard")
    tiny.save_language_model(base, "qwen3", num_key_value_heads=2, intermediate_size=64, head_dim=8)
    config = peft.LoraConfig(r=8, target_modules="all-linear", init_lora_weights=False, task_type="FEATURE_EXTRACTION")
    peft.get_peft_model(transformers.AutoModel.from_pretrained(base), config).save_pretrained(folder)
    tiny.tokenizer("gpt2").save_pretrained(folder)
    projection = nn.Sequential(nn.LayerNorm(32), nn.Linear(32, 8, bias=False))
    nn.init.normal_(projection[0].bias)
    head = {"proj": projection.state_dict(), "out_dim": 8, "center": torch.randn(8) / 3, "orientation": -1}
    torch.save(head, folder / "ood_head.pt")
    return base, folder


def test_an_imported_edit_detector_scores_as_its_card_does_and_opens_to_the_xray(home, card, short):
    base, folder = card
    backbone = peft.PeftModel.from_pretrained(transformers.AutoModel.from_pretrained(base), folder).eval()
    head, projection = torch.load(folder / "ood_head.pt"), nn.Sequential(nn.LayerNorm(32), nn.Linear(32, 8, bias=False))
    projection.load_state_dict(head["proj"])
    encoded = transformers.AutoTokenizer.from_pretrained(folder, pad_token="<pad>")(
        short[:6], padding=True, return_tensors="pt"
    )
    mask = encoded.attention_mask.unsqueeze(-1)
    places = functional.normalize(projection((backbone(**encoded).last_hidden_state * mask).sum(1) / mask.sum(1)))
    expected = head["orientation"] * ((places - head["center"]) ** 2).sum(-1)

    instruments = Instruments(home, add_model(home, "editguard", folder))
    scores = instruments.score(short[:6])
    assert [score.log_odds for score in scores] == pytest.approx(expected.tolist(), abs=1e-4)
    assert {score.cautions[0] for score in scores} == {"not calibrated"}
    assert instruments.vectors(short[:1])[0] == pytest.approx(places[0].detach().numpy(), abs=1e-4)
    assert instruments.explain("gradients", short[:1])[0].converged


def test_an_adapter_for_another_model_and_a_head_of_another_shape_are_refused(lab, card, pair, tmp_path):
    wrong = lab("models", "add", "misfit", "--from", card[1], "--base", pair[0])
    assert (wrong.code, "does not fit its base" in wrong.err) == (2, True)
    copy = shutil.copytree(card[1], tmp_path / "copy")
    torch.save({"weights": torch.zeros(3)}, copy / "ood_head.pt")
    wrong = lab("models", "add", "misfit", "--from", copy)
    assert (wrong.code, "is not a head" in wrong.err) == (2, True)


def test_evidence_can_be_had_of_a_statistic(lab, zero_shot, language_model, long):
    write_jsonl("text.jsonl", [{"text": long[0]}])
    lab("evidence", "text.jsonl", "--out", "e.jsonl", "--detector", "tiny-binoculars", "--language-model", "tiny-lm")
    [row] = read_jsonl("e.jsonl")
    assert (row["error"], len(row["spans"]) > 0) == (None, True)
