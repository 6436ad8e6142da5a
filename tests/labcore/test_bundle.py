import shutil

import pytest

from labcore.engine.bundle import Bundle
from labcore.engine.detector import Detector
from labcore.engine.errors import Unavailable


@pytest.fixture
def copy(bundle, tmp_path):
    return shutil.copytree(bundle.path, tmp_path / "copy")


def test_a_mismatch_names_every_file_that_differs(copy):
    weights = bytearray((copy / "score.onnx.data").read_bytes())
    weights[100] ^= 1
    (copy / "score.onnx.data").write_bytes(weights)
    (copy / "tokenizer.json").unlink()
    (copy / "extra.bin").touch()
    with pytest.raises(Unavailable) as refusal:
        Detector.load(Bundle.open(copy))
    for fault in ("score.onnx.data: changed", "tokenizer.json: missing", "extra.bin: not part of it"):
        assert fault in str(refusal.value)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [('"ai_from": 0.8', '"ai_from": 0.7', "edited"), ("{", "", "damaged"), ('"format": 1', '"format": 2', "Upgrade")],
)
def test_an_edited_manifest_is_refused(copy, old, new, message):
    (copy / "bundle.json").write_text((copy / "bundle.json").read_text().replace(old, new))
    with pytest.raises(Unavailable, match=message):
        Bundle.open(copy)


def test_production_does_without_the_source_weights(copy, detector):
    shutil.rmtree(copy / "source")
    assert Detector.load(Bundle.open(copy)).score(["Hello."]) == detector.score(["Hello."])


@pytest.mark.parametrize(
    ("toml", "part"),
    [
        ("[windows]\noverlap = 1", "windows"),
        ('[normalisation]\nsteps = ["nfc"]', "text"),
        ("[calibration]\nintercept = 0.001", "calibration"),
        ("[bands]\nai_from = 0.81", "calibration"),
        ('ai_labels = ["human"]', "calibration"),
    ],
)
def test_each_setting_changes_the_digest_and_its_own_part_alone(bundle, variant, toml, part):
    other = variant(toml)
    assert other.digest != bundle.digest
    assert [name for name, value in other.parts if value != getattr(bundle.parts, name)] == [part]
