import shutil
import subprocess
from pathlib import Path

import pytest

from lab.grading import grade
from labcore.store import runs
from tests import made_up
from tests.conftest import LAB, read_jsonl, run_lab, split_rows, write_jsonl


@pytest.fixture
def retuned(lab, frozen):
    Path("t.toml").write_text("[bands]\nthreshold = 0.4")
    lab("models", "add", "retuned", "--from", "tiny", "--settings", "t.toml")


def on_test(lab, detector, *options, name="s"):
    return lab("grade", f"{name}/test", "--detector", detector, *options, "--json")


def test_the_same_digest_gets_its_stored_run_under_any_name(lab, build, frozen):
    first = on_test(lab, "tiny").json
    lab("models", "add", "renamed", "--from", "tiny")
    relabelled = [row | {"id": f"new {row['id']}", "extra": 1} for row in made_up.rows(700)]
    copy = build(relabelled, name="copy", dev=300, test=300)
    assert copy.json["digest"] != frozen.json["digest"]
    again = on_test(lab, "renamed", name="copy").json
    assert (again["run"], again["stored"], again["systems_seen"]) == (first["run"], True, 1)
    scores = {f"new {row['id']}": row["log_odds"] for row in read_jsonl(first["rows"])}
    expected = [(row["id"], scores[row["id"]]) for row in split_rows(copy, "test")]
    assert [(row["id"], row["log_odds"]) for row in read_jsonl(again["rows"])] == expected
    assert ["<small>new " in Path(each["report"]).read_text() for each in (first, again)] == [False, True]
    assert "the ids of copy/test" in again["notes"][0]


def test_other_settings_need_a_reason_that_every_later_report_shows(lab, retuned, scores):
    first = on_test(lab, "tiny").json
    assert on_test(lab, "retuned").code == on_test(lab, "retuned", "--reason", " ").code == 1
    second = on_test(lab, "retuned", "--reason", "The <b>threshold</b> was mistyped").json
    third = lab("grade", "s/test", "--scores", scores("a.jsonl", 2, "test"), "--json").json
    assert [each["systems_seen"] for each in (first, second, third)] == [1, 2, 3]
    for command in (f"runs {first['run']}", f"compare {first['run']} {third['run']}", "sets show s"):
        assert "was mistyped" in lab(*command.split()).out
    for each in (first, third):
        assert "&lt;b&gt;threshold&lt;/b&gt; was mistyped" in Path(each["report"]).read_text()


def test_rescaled_scores_are_the_same_weights(lab, scores):
    assert lab("grade", "s/test", "--scores", scores("a.jsonl", 2, "test")).code == 0
    assert lab("grade", "s/test", "--scores", scores("b.jsonl", 2, "test", shift=0.3)).code == 1
    assert lab("grade", "s/test", "--scores", "a.jsonl", "--threshold", 0.7).code == 1


def test_rounded_scores_are_the_same_weights(lab, scores):
    lab("grade", "s/test", "--scores", scores("a.jsonl", 2, "test"))
    rounded = [row | {"log_odds": round(row["log_odds"], 1)} for row in read_jsonl("a.jsonl")]
    assert lab("grade", "s/test", "--scores", write_jsonl("b.jsonl", rounded)).code == 1


def test_building_the_set_a_little_smaller_resets_nothing(lab, build, retuned):
    on_test(lab, "tiny")
    build(made_up.rows(700), name="smaller", dev=300, test=299)
    assert on_test(lab, "retuned", name="smaller").code == 1
    assert on_test(lab, "tiny", name="smaller").json["systems_seen"] == 1


def test_a_test_split_cannot_be_graded_freely_as_a_dev_split(lab, build, frozen):
    assert "shares 300 rows with s/test" in build(split_rows(frozen, "test"), name="t", dev=300, test=0).err
    assert lab("grade", "t/dev", "--detector", "tiny").code == 1


def test_dev_can_be_graded_freely(lab, retuned):
    assert [lab("grade", "s/dev", "--detector", name).code for name in ("tiny", "retuned", "tiny")] == [0, 0, 0]
    assert lab("sets", "show", "s", "--json").json["looks"] == []


def test_two_processes_cannot_both_get_through(retuned):
    processes = [subprocess.Popen([LAB, "grade", "s/test", "--detector", name]) for name in ("tiny", "retuned")]
    assert sorted(process.wait() for process in processes) == [0, 1]


@pytest.mark.parametrize(("module", "step"), [(grade, "_measure"), (runs, "move_in")])
def test_a_crash_before_any_result_does_not_use_up_the_look(lab, retuned, monkeypatch, module, step):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):  # noqa: PT012
        patch.setattr(module, step, lambda *_: 1 / 0)
        on_test(lab, "tiny")
    assert lab("runs", "--json").json["runs"] == []
    assert on_test(lab, "retuned").json["systems_seen"] == 1


def test_deleting_a_run_resets_nothing(lab, retuned):
    shutil.rmtree(Path(on_test(lab, "tiny").json["rows"]).parent)
    assert on_test(lab, "retuned").code == 1
    assert on_test(lab, "tiny").json["systems_seen"] == 1


def test_an_edited_run_is_refused(lab, frozen):
    first = on_test(lab, "tiny").json
    rows = Path(first["rows"])
    rows.write_text(rows.read_text().replace("false", "true"))
    for result in (on_test(lab, "tiny"), lab("compare", first["run"], first["run"])):
        assert (result.code, "rows.jsonl changed" in result.err) == (3, True)


def test_runs_are_listed_and_shown_with_what_made_them(lab, frozen, bundle):
    run = run_lab("grade", "s/test", "--detector", "tiny", "--json").json["run"]
    assert [each["id"] for each in lab("runs", "--json").json["runs"]] == [run]
    shown = lab("runs", "show", run[:6], "--json").json
    assert shown["digests"] == {
        "detector": bundle.digest,
        "weights": bundle.parts.weights,
        "set": frozen.json["digest"],
    }
    assert {"onnxruntime", "paritylab", "cpu"} <= shown["versions"].keys()
    assert shown["command"] == "lab grade s/test --detector tiny --json"
