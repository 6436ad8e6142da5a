import csv
import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import pyarrow.parquet
import pytest

from labcore.engine.detector import Detector
from tests.conftest import LAB, read_jsonl, run_lab, write_jsonl

TINY = ("--detector", "tiny")


def test_each_row_keeps_its_place_in_every_format(lab, detector, long):
    write_jsonl("in.jsonl", [{"id": "007", "text": long[0]}, {"id": "b", "text": ""}, {"id": "c", "text": "Hello."}])
    first, last = detector.score([long[0], "Hello."])
    for extension in ("jsonl", "csv", "parquet"):
        result = lab("score", "in.jsonl", "--out", f"out.{extension}", *TINY, "--json")
        assert (result.code, result.json["rows"], result.json["errors"]) == (0, 3, 1)
    rows = read_jsonl("out.jsonl")
    assert rows[0] == {"id": "007", **first.model_dump(mode="json"), "error": None}
    assert (rows[1]["id"], rows[1]["log_odds"], rows[1]["error"]) == ("b", None, "line 2: the text is empty")
    assert pyarrow.parquet.read_table("out.parquet").to_pylist() == rows
    with Path("out.csv").open(newline="") as file:
        assert [row["log_odds"] for row in csv.DictReader(file)] == [repr(first.log_odds), "", repr(last.log_odds)]


def test_standard_input_is_a_file(lab, detector):
    lab("score", "-", "--out", "out.jsonl", *TINY, stdin="Some text.")
    assert read_jsonl("out.jsonl")[0]["log_odds"] == detector.score(["Some text."])[0].log_odds


@pytest.fixture
def computed(monkeypatch):
    texts, score = [], Detector.score
    monkeypatch.setattr(Detector, "score", lambda self, batch: texts.extend(batch) or score(self, batch))
    return texts


def test_the_cache_answers_for_the_same_digest_alone(lab, variant, computed):
    variant("[calibration]\nslope = 3")
    write_jsonl("in.jsonl", ["A text that only this test scores."])
    runs = [TINY, TINY, ("--detector", "variant"), (*TINY, "--no-cache")]
    counts = [lab("score", "in.jsonl", "--out", f"{n}.jsonl", *run) and len(computed) for n, run in enumerate(runs)]
    assert counts == [1, 1, 2, 3]
    assert read_jsonl("0.jsonl") == read_jsonl("1.jsonl") == read_jsonl("3.jsonl") != read_jsonl("2.jsonl")


def test_a_killed_run_resumes_with_the_same_rows(lab, own_home, bundle, long, computed):
    write_jsonl("in.jsonl", [f"{n} {long[n % 12]}" for n in range(5_000)])
    arguments = ["score", "in.jsonl", "--detector", bundle.digest, "--out"]
    with subprocess.Popen([LAB, *arguments, "out.jsonl"]) as process:
        while process.poll() is None and not own_home.cache.check():
            time.sleep(0.01)
        process.kill()
    assert (process.returncode, Path("out.jsonl").exists()) == (-signal.SIGKILL, False)
    lab(*arguments, "out.jsonl")
    assert 0 < len(computed) < 5_000
    lab(*arguments, "afresh.jsonl", "--no-cache")
    assert read_jsonl("out.jsonl") == read_jsonl("afresh.jsonl")


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["in.jsonl", "--out", "in.jsonl", *TINY], 2, "is the input"),
        (["blank.jsonl", "--out", "in.jsonl", *TINY], 2, "no row"),
        (["in.jsonl", "--out", "out.csv", "--encoding", "hex", *TINY], 2, "no encoding"),
        (["in.jsonl", "--out", "out.xls", *TINY], 2, ".parquet"),
        (["in.jsonl", "--out", "out.csv", "--detector", "absent"], 3, "lab models add"),
        (["in.jsonl", "--out", "in.jsonl/out.csv", *TINY], 3, "in.jsonl"),
    ],
)
def test_a_failure_has_its_code_and_message_and_loses_nothing(lab, bundle, arguments, code, message):
    write_jsonl("in.jsonl", ["Hello."])
    write_jsonl("blank.jsonl", [""])
    result = lab("score", *arguments, "--json")
    assert (result.code, message in result.err, message in result.json["error"]) == (code, True, True)
    assert read_jsonl("in.jsonl") == ["Hello."]


def test_lab_toml_sets_the_detector_and_refuses_unknown_keys(lab, bundle):
    write_jsonl("in.jsonl", ["Hello."])
    Path("lab.toml").write_text('detector = "tiny"')
    assert lab("score", "in.jsonl", "--out", "out.jsonl", "--json").json["digest"] == bundle.digest
    Path("lab.toml").write_text('detecter = "tiny"')
    assert "detecter: unknown key" in lab("score", "in.jsonl", "--out", "out.jsonl").err


def test_a_run_works_offline_and_leaves_nothing_in_an_empty_home(bundle, tmp_path):
    (empty := tmp_path / "empty").mkdir()
    write_jsonl("in.jsonl", ["Hello."])
    unset = dict.fromkeys(["ORT_DISABLE_TELEMETRY", "XDG_CACHE_HOME", "CI"])
    result = run_lab("score", "in.jsonl", "--out", "out.jsonl", *TINY, HOME=empty, HF_HUB_OFFLINE=1, **unset)
    assert result.code == 0
    assert not (empty / ".cache" / "Microsoft").exists()
    assert list(empty.iterdir()) == []


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("lab.cli.main", {"numpy", "pydantic"}),
        ("lab.scoring", {"torch", "transformers", "huggingface_hub"}),
        ("serving.server", {"lab", "torch"}),
    ],
)
def test_heavy_libraries_load_only_where_needed(module, unwanted):
    script = f"import json, sys, {module}; print(json.dumps(list(sys.modules)))"
    assert not unwanted & set(json.loads(subprocess.check_output([sys.executable, "-c", script])))


def test_doctor_names_a_damaged_model(lab, own_home, bundle):
    assert lab("doctor", "--json").json["checks"][-1]["ok"]
    (own_home.models.path / bundle.digest / "tokenizer.json").write_text("{}")
    result = lab("doctor")
    assert (result.code, "tokenizer.json: changed" in result.out) == (3, True)
