import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import transformers
from safetensors.torch import load_file

from lab.models import convert
from lab.models.adding import add_model
from lab.models.labels import ai_labels
from labcore.engine.detector import Detector
from labcore.engine.errors import BadInput, Unavailable
from tests import tiny
from tests.conftest import run_lab


@pytest.mark.parametrize("family", ["roberta", "bert", "distilbert", "deberta-v2", "deberta", "electra", "gpt2"])
def test_a_bundle_scores_as_transformers_does_and_alike_in_any_batch(home, tmp_path, short, family):
    folder = tiny.save_model(tmp_path / family, family)
    detector, production = Detector.load(add_model(home, family, folder)), tiny.Production(folder)
    texts = [*short[:30], "A text with <pad> and [SEP] in it."]
    scores = detector.score(texts)
    assert [s.log_odds for s in scores] == pytest.approx([production.log_odds(text)[0] for text in texts], abs=1e-4)
    assert scores == [detector.score([text])[0] for text in texts]


@pytest.mark.parametrize(
    ("labels", "chosen", "expected"),
    [
        (["LABEL_0"], ["0"], lambda logits: logits[0].sigmoid()),
        (["human", "edited", "ai"], ["ai", "edited"], lambda logits: logits.softmax(0)[1:].sum()),
    ],
)
def test_one_output_and_several_ai_labels_give_the_models_probability(home, tmp_path, labels, chosen, expected):
    folder = tiny.save_model(tmp_path / "model", labels=labels)
    [score] = Detector.load(add_model(home, "labelled", folder, ai_label=chosen, replace=True)).score(["Some text."])
    assert score.probability == pytest.approx(
        expected(tiny.Production(folder).logits("Some text.")[0]).item(), abs=1e-5
    )


def test_another_process_folder_and_home_give_the_same_digest(bundle, folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "elsewhere")
    result = run_lab("models", "add", "again", "--from", copy, "--json", LAB_HOME=tmp_path / "home", PYTHONHASHSEED=7)
    assert result.json["digest"] == bundle.digest
    assert b"encoder.py" not in bundle.graph.read_bytes()


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["Fake", "Real"], "Fake"),
        (["Human", "ChatGPT"], "ChatGPT"),
        (["human-written", "AI_generated"], "AI_generated"),
    ],
)
def test_an_evident_ai_label_is_taken(labels, expected):
    assert ai_labels(labels, []) == (expected,)


@pytest.mark.parametrize(
    "labels", [["LABEL_0", "LABEL_1"], ["0", "1"], ["not_ai", "ai"], ["human", "mixed", "ai"], ["LABEL_0"]]
)
def test_any_other_is_asked_for(labels):
    with pytest.raises(BadInput, match="--ai-label"):
        ai_labels(labels, [])


def test_a_wrong_export_is_not_kept(home, folder, monkeypatch):
    def export_with_a_slip(module, draft):
        with torch.no_grad():
            bias = module.head[0].out_proj.bias
            bias[0] += 0.01
            export(module, draft)
            bias[0] -= 0.01

    export = convert.export
    monkeypatch.setattr(convert, "export", export_with_a_slip)
    with pytest.raises(Unavailable, match="differs from transformers"):
        add_model(home, "slipped", folder)
    assert home.models.find("slipped") is None


def test_a_models_own_code_is_never_run(lab, folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "custom")
    (copy / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = json.loads((copy / "config.json").read_text())
    config["auto_map"] = {"AutoModelForSequenceClassification": "custom.Model"}
    (copy / "config.json").write_text(json.dumps(config))
    result = lab("models", "add", "custom", "--from", copy)
    assert (result.code, "never runs" in result.err, (tmp_path / "ran").exists()) == (2, True, False)


class Touches:
    def __reduce__(self):
        return Path.touch, (Path("unpickled").absolute(),)


def test_pickled_weights_load_only_if_they_are_tensors(lab, bundle, folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "pickled", ignore=shutil.ignore_patterns("*.safetensors"))
    weights = load_file(folder / "model.safetensors")
    torch.save(weights | {"extra": Touches()}, copy / "pytorch_model.bin")
    assert lab("models", "add", "pickled", "--from", copy).code == 2
    assert not Path("unpickled").exists()
    torch.save(weights, copy / "pytorch_model.bin")
    assert lab("models", "add", "pickled", "--from", copy, "--json").json["digest"] == bundle.digest


def test_a_backbone_without_a_trained_head_is_refused(lab, folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "backbone")
    transformers.AutoModel.from_pretrained(folder).save_pretrained(copy)
    result = lab("models", "add", "backbone", "--from", copy)
    assert (result.code, "no weights for classifier" in result.err) == (2, True)


def test_a_folder_without_its_tokenizer_is_refused(lab, folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "bare", ignore=shutil.ignore_patterns("tokenizer*"))
    result = lab("models", "add", "bare", "--from", copy)
    assert (result.code, "tokenizer" in result.err) == (2, True)


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ("[windows]\nstride = 8", "windows.stride: unknown key"),
        ("[windows]\nsize = 65", "limit of 64"),
        ("[windows]\noverlap = 62", "below 62"),
        ("[bands]\nhuman_below = 0.9", "above ai_from"),
        ("[bands]\nthreshold = 50", "less than 1"),
        ('[normalisation]\nreplace = [{pattern = "(", by = ""}]', "not a regular expression"),
        ('ai_labels = ["robot"]', "no label robot"),
        ("size 12", "not valid TOML"),
    ],
)
def test_a_bad_setting_is_named(lab, bundle, toml, message):
    Path("bad.toml").write_text(toml)
    result = lab("models", "add", "bad", "--from", "tiny", "--settings", "bad.toml")
    assert (result.code, message in result.err) == (2, True)


def test_show_prints_a_settings_file_that_gives_the_same_digest(lab, variant):
    odd = variant(
        '[normalisation]\nsteps = ["quotes"]\nreplace = [{pattern = "\\\\d+", by = "0"}]\n[windows]\nsize = 32'
    )
    Path("shown.toml").write_text(lab("models", "show", "variant").out)
    assert (
        lab("models", "add", "shown", "--from", "tiny", "--settings", "shown.toml", "--json").json["digest"]
        == odd.digest
    )


def test_a_name_is_not_taken_over_unasked(lab, bundle):
    result = lab("models", "add", "tiny", "--from", "tiny", "--ai-label", "human")
    assert (result.code, "--replace" in result.err) == (2, True)
    assert {"name": "tiny", "digest": bundle.digest}.items() <= lab("models", "show", "tiny", "--json").json.items()


@pytest.mark.parametrize("name", ["../escape", "starter", "a b"])
def test_unsafe_and_built_in_names_are_refused(lab, bundle, name):
    assert lab("models", "add", name, "--from", "tiny").code == 2


def test_quantising_leaves_the_logging_of_other_libraries_alone():
    script = "import logging, lab.models.quantise; print(logging.root.handlers, logging.root.level)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[] 30"
