"""Each production here is plain transformers with one thing done differently."""

import shlex
from statistics import fmean

import onnx
import onnxruntime
import pytest
import torch
from onnxruntime.quantization import quantize_dynamic

from lab.models.adding import add_model
from labcore.engine.scale import sigmoid
from tests import tiny

PRECISION = "reduced precision or an approximate activation"


def windows(production, text, **options):
    return production.log_odds(text, return_overflowing_tokens=True, **options)


FIXABLE = {
    "flipped": ("flipped label", False, lambda p, text: 1 - p.probability(text)),
    "truncated": ("truncation", True, lambda p, text: p.probability(text)),
    "truncated early": ("truncation", True, lambda p, text: p.probability(text, max_length=16)),
    "cut at characters": ("truncation", False, lambda p, text: p.probability(text[:50])),
    "cut at words": ("truncation", False, lambda p, text: p.probability(" ".join(text.split()[:10]))),
    "worst window": ("another window policy", True, lambda p, text: sigmoid(max(windows(p, text)))),
    "strided": ("another window policy", True, lambda p, text: fmean(map(sigmoid, windows(p, text, stride=16)))),
    "lower-cased": ("normalisation", False, lambda p, text: p.probability(text.lower())),
    "temperature": ("another scale", False, lambda p, text: sigmoid(p.log_odds(text)[0] / 1.7)),
    "platt": ("another scale", False, lambda p, text: sigmoid(0.83 * p.log_odds(text)[0] - 0.41)),
}


@pytest.mark.parametrize("places", [3, 16])
@pytest.mark.parametrize("case", FIXABLE)
def test_a_setting_is_named_and_the_printed_command_fixes_it(lab, parity, production, short, long, case, places):
    cause, with_long, answer = FIXABLE[case]
    rows = [{"text": text, "probability": round(answer(production, text), places)} for text in short + long * with_long]
    report = parity(rows)
    assert (report["cause"], report["further_causes"]) == (cause, [])
    assert lab(*shlex.split(report["fix"]["command"])[1:]).code == 0
    assert parity(rows, detector=report["fix"]["detector"])["passed"]


def test_two_causes_at_once_are_both_found(lab, parity, production, short, long):
    rows = [{"text": text, "probability": 1 - production.probability(text)} for text in short + long]
    report = parity(rows)
    assert [report["cause"], *report["further_causes"]] == ["flipped label", "truncation"]
    lab(*shlex.split(report["fix"]["command"])[1:])
    assert parity(rows, detector="tiny-fixed")["passed"]


@pytest.mark.parametrize(
    ("options", "finding"),
    [({"dtype": torch.bfloat16}, "half"), ({"dtype": torch.float16}, "half"), ({"hidden_act": "gelu_new"}, "tanh")],
)
def test_cheaper_arithmetic_is_named(parity, folder, short, options, finding):
    production = tiny.Production(folder, **options)
    report = parity([{"text": text, "probability": production.probability(text)} for text in short])
    assert (report["cause"], finding in report["explanation"], report["fix"]) == (PRECISION, True, None)


def test_int8_is_named(parity, production, short):
    example = torch.tensor([production.tokenizer("An example.")["input_ids"]])
    torch.onnx.export(production.model, (example,), "plain.onnx", dynamic_shapes=({1: "length"},), verbose=False)
    graph = onnx.load("plain.onnx")
    del graph.graph.value_info[:]
    quantize_dynamic(graph, "int8.onnx", op_types_to_quantize=["MatMul"])
    session, rows = onnxruntime.InferenceSession("int8.onnx"), []
    for text in short:
        [[human, ai]] = session.run(None, {"input_ids": [production.tokenizer(text)["input_ids"]]})[0].tolist()
        rows.append({"text": text, "log_odds": ai - human})
    assert parity(rows)["cause"] == PRECISION


def test_a_model_trained_a_little_further_has_different_weights(parity, folder, short):
    production = tiny.Production(folder)
    torch.manual_seed(1)
    for weights in production.model.parameters():
        weights.data += 0.03 * torch.randn_like(weights)
    report = parity([{"text": text, "probability": round(production.probability(text), 4)} for text in short])
    assert (report["cause"], report["fix"]) == ("different weights", None)


def test_a_log_of_other_weights_is_all_stale_and_fails(parity, own_log, home, tmp_path, short):
    other = add_model(home, "reseeded", tiny.save_model(tmp_path / "other", seed=1))
    report = parity(own_log(other, short))
    assert (report["gated"], report["stale"], report["cause"]) == (0, len(short), "different weights")


@pytest.mark.parametrize(
    ("toml", "cause"),
    [
        ('[windows]\nsplit = "sentences"\ncombine = "median"', "another window policy"),
        ("[windows]\ntruncate = true", "truncation"),
        ("[calibration]\nslope = 0.75\nintercept = 0.125", "another scale"),
        ('ai_labels = ["human"]', "flipped label"),
    ],
)
def test_from_our_own_log_the_fix_gives_productions_very_digest(
    lab, parity, own_log, variant, short, long, toml, cause
):
    served = variant(toml)
    report = parity(own_log(served, long if "windows" in toml else short))
    assert report["cause"] == cause
    assert lab(*shlex.split(report["fix"]["command"])[1:], "--json").json["digest"] == served.digest


def test_other_bands_are_fitted(lab, parity, production, short):
    scored = {text: production.probability(text) for text in short}
    rows = [{"text": text, "probability": p, "band": "AI" if p >= 0.5 else "Human"} for text, p in scored.items()]
    report = parity(rows)
    assert report["cause"] == "other bands"
    lab(*shlex.split(report["fix"]["command"])[1:])
    assert parity(rows, detector="tiny-fixed")["passed"]


def test_scores_cut_rather_than_rounded_name_the_option(parity, production, short):
    rows = [{"text": text, "score": int(100 * production.probability(text))} for text in short]
    assert "--rounded-down" in parity(rows)["explanation"]
    assert parity(rows, "--rounded-down")["passed"]


def test_an_unknown_change_to_some_texts_is_not_blamed_on_the_weights(parity, production, short):
    report = parity(
        [{"text": text, "probability": production.probability(text.replace(" the ", " "))} for text in short]
    )
    assert (report["cause"], report["fix"]) == ("normalisation", None)


def test_a_curve_is_another_scale(parity, production, short):
    report = parity([{"text": text, "probability": production.probability(text) ** 3} for text in short])
    assert (report["cause"], report["fix"]) == ("another scale", None)


def test_an_unusual_window_policy_is_named_without_a_fix(parity, production, short, long):
    report = parity([{"text": text, "log_odds": sum(windows(production, text))} for text in short + long])
    assert (report["cause"], report["fix"]) == ("another window policy", None)
