import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guards.loading import load_guard
from lab.models import making
from lab.models.adding import add_model
from labcore.engine.errors import LabError, Refused, Unavailable
from labcore.store.home import Home
from labcore.store.shared import Shared
from release.checks import shape_changes
from serving.manifest import Manifest
from tests import made_up, tiny
from tests.conftest import bring, write_jsonl


@pytest.fixture
def settings(lab):
    def add(name, toml):
        Path("settings.toml").write_text(toml)
        return lab("models", "add", name, "--from", "tiny", "--settings", "settings.toml", "--replace", "--json").json

    return add


def test_without_gates_the_manifest_says_that_nothing_backs_it(release, bundle, detector):
    promoted = release("promote", "--detector", "tiny").json
    text, model = Path("manifest.lock").read_text(), promoted["models"][bundle.digest]
    assert (promoted["backed_by"], json.loads(text)) == ("nothing: no gate was set", promoted)
    assert {name: file["size"] for name, file in model["files"].items()} == {
        n: (bundle.path / n).stat().st_size for n in bundle.manifest.files
    }
    scores = detector.score([golden["text"] for golden in model["goldens"]])
    assert [golden["log_odds"] for golden in model["goldens"]] == [score.log_odds for score in scores]
    assert release("verify").json["digest"] == promoted["digest"]
    release("promote", "--detector", "tiny")
    assert Path("manifest.lock").read_text() == text == Manifest.read(Path("manifest.lock")).text()


def test_a_golden_text_at_a_bands_edge_is_left_out_aloud(release, variant, detector):
    edge = detector.score(["Mine."])[0].probability
    changed = variant(f"[bands]\nthreshold = {edge}")
    Path("lab.toml").write_text(f'[release]\ngoldens = "{write_jsonl("own.jsonl", [{"text": "Mine."}])}"')
    promoted = release("promote", "--detector", "variant")
    assert "Mine." not in [golden["text"] for golden in promoted.json["models"][changed.digest]["goldens"]]
    assert "'Mine.' is left out" in promoted.err


def test_release_builds_no_model(release, own_home):
    result = release("promote")
    assert (result.code, "`lab models install starter meaning readability starter-rewriter`" in result.err) == (3, True)


def test_a_grade_counts_only_for_its_digest_and_a_waiver_is_kept(release, lab, build, settings):
    build(made_up.rows(300))
    Path("lab.toml").write_text('[gates]\ntest_set = "s"')
    lab("grade", "s/dev", "--detector", "tiny")
    assert (release("promote", "--detector", "tiny").code, Path("manifest.lock").exists()) == (1, False)
    run = lab("grade", "s/test", "--detector", "tiny", "--json").json["run"]
    assert release("promote", "--detector", "tiny").json["backed_by"][0]["runs"] == [run]
    settings("nudged", "[bands]\nai_from = 0.81")
    assert "has not been graded" in release("promote", "--detector", "nudged").err
    assert [
        release("promote", "--detector", "nudged", "--waive", each).code for each in ("test_set", "parity=why")
    ] == [2, 2]
    [backing] = release("promote", "--detector", "nudged", "--waive", "test_set=an outage").json["backed_by"]
    assert (backing["passed"], backing["waived"]) == (False, "an outage")


def test_a_loss_on_human_texts_is_not_hidden_by_a_gain_on_ai_texts(release, lab, build, settings):
    build(made_up.rows(600), test=240)
    for name, intercept in (("lenient", -30), ("alike", -31), ("harsh", 30)):
        settings(name, f"[calibration]\nintercept = {intercept}.0")
        lab("grade", "s/test", "--detector", name, "--reason", "a test")
    Path("lab.toml").write_text('[gates]\ntest_set = "s"\nmargin = 0.05')
    assert "no current release" in release("promote", "--detector", "lenient").err
    release("promote", "--detector", "lenient", "--waive", "margin=the first")
    assert "did not pass this gate" in release("promote", "--detector", "lenient").err
    refused = release("promote", "--detector", "harsh")
    assert (refused.code, "-100.0%" in refused.err, "human texts" in refused.err, "ai texts" in refused.err) == (
        1,
        True,
        True,
        False,
    )
    assert release("promote", "--detector", "alike", "--dry-run").code == 0
    Path("lab.toml").write_text('[gates]\ntest_set = "s"\nmargin = 0.001')  # equal on these texts, but they are too few
    assert release("promote", "--detector", "alike").code == 1


def test_parity_is_about_the_live_release(target, release, lab, own_home, settings, detector, short):
    settings("next", "[bands]\nai_from = 0.81")
    target.ship("tiny")
    target.configure({"gates": {"parity": True}})
    scores = [
        {"text": text, "log_odds": score.log_odds} for text, score in zip(short, detector.score(short), strict=True)
    ]
    log = write_jsonl("log.jsonl", scores)
    assert lab("parity", log, "--detector", "next").code == 0
    assert "against the live tiny" in release("promote", "--detector", "next").err
    lab("parity", log, "--detector", "tiny")
    [run] = release("promote", "--detector", "next").json["backed_by"][0]["runs"]
    assert "Parity PASSED" in lab("runs", run).out
    lab(
        "parity",
        write_jsonl("log.jsonl", [row | {"log_odds": -row["log_odds"]} for row in scores]),
        "--detector",
        "tiny",
    )
    assert "failed (flipped label)" in release("promote", "--detector", "next").err


def test_a_guard_must_be_certified_and_must_reject_an_invented_subject(target, release, home, bundle, tmp_path):
    add_model(home, "aligner", tiny.save_model(tmp_path / "e", "bert", window=512), kind="embedder")
    folder = tiny.save_model(tmp_path / "n", labels=("entailment", "neutral"), window=512)
    student = add_model(home, "nli", folder, kind="guard", embedder="aligner")
    strict, lenient = (
        making.with_guard_settings(
            home, student, load_guard(student).settings.model_copy(update={"threshold": each})
        ).digest
        for each in (-99.0, 99.0)
    )
    assert "no guard of meaning" in target.ship("tiny").json["skipped"][0]
    assert target.ship("tiny", "--guard", strict).json["skipped"] == []
    result = target.ship("tiny", "--guard", lenient)
    assert (result.json["step"], "invents a subject" in result.err) == ("test", True)
    target.configure({"gates": {"guards_certified": True}})
    assert "is not certified" in release("promote", "--detector", "tiny", "--guard", strict).err
    assert "no pipeline has a guard" in release("promote", "--detector", "tiny").err


@pytest.mark.parametrize(
    ("toml", "says"),
    [
        ("[targets.a]\nprot = 1", "targets.a.prot: unknown key"),
        ('[targets.a]\nmemory = "1g"', 'memory needs kind = "docker"'),
        ('[targets.a]\nhost = "-oProxyCommand=x"', "targets.a.host"),
        ('[pipelines.a]\ndetector = "x"\n[pipelines.b]\ndetector = "y"', "exactly one pipeline"),
        ("[gates]\nmargin = 0.1", "margin needs a test_set"),
        ("[gates]\nleast_catch = 0.95", "least_catch needs guards_certified"),
    ],
)
def test_a_bad_lab_toml_is_named(release, toml, says):
    Path("lab.toml").write_text(toml)
    result = release("status", "a")
    assert (result.code, says in result.err) == (2, True)


@pytest.mark.parametrize("store", ["folder", "memory"])
def test_three_empty_homes_promote_deploy_and_roll_back(
    target, release, lab, folder, other, tmp_path, monkeypatch, store
):
    def at(name):
        monkeypatch.setenv("LAB_HOME", str(tmp_path / name))

    (tmp_path / "store").mkdir()
    target.configure(
        {"store": "store" if store == "folder" else f"memory://{tmp_path.name}", "gates": {"test_set": "s"}}
    )
    at("scientist")
    lab("models", "add", "first", "--from", folder)
    Path("settings.toml").write_text("[bands]\nthreshold = 0.5")
    lab("models", "add", "second", "--from", "first", "--settings", "settings.toml")
    lab(
        "sets",
        "build",
        "s",
        "--from",
        write_jsonl("rows.jsonl", made_up.rows(300)),
        "--dev",
        60,
        "--test",
        60,
        *made_up.LENGTHS,
    )
    run = lab("grade", "s/test", "--detector", "first", "--json").json["run"]

    at("colleague")
    again = lab("grade", "s/test", "--detector", "first", "--json").json
    assert (again["run"], again["stored"], lab("grade", "s/test", "--detector", "second").code) == (run, True, 1)
    lab("grade", "s/test", "--detector", "second", "--reason", "new bands")

    digests = []
    for name in ("first", "second"):
        at("promoter")
        digests.append(release("promote", "--detector", name).json["digest"])
        at("deployer")
        assert target("deploy").json["digest"] == digests[-1]

    at("on call")
    Path("manifest.lock").unlink()
    target.configure({"store": "gone"})
    assert (target("rollback").json["digest"], (tmp_path / "on call").exists()) == (digests[0], False)


def test_what_comes_from_the_store_is_verified(release, lab, own_home, bundle, tmp_path, monkeypatch):
    Path("store").mkdir()
    Path("lab.toml").write_text('store = "store"')
    release("promote", "--detector", "tiny")
    shared = Path("store/models") / bundle.digest
    (shared / "tokenizer.json").write_text("{}")
    monkeypatch.setenv("LAB_HOME", str(tmp_path / "empty"))
    result = release("verify")
    assert (result.code, "tokenizer.json: changed" in result.err) == (1, True)
    shutil.copyfile(bundle.path / "tokenizer.json", shared / "tokenizer.json")
    assert release("verify").code == 0
    shutil.rmtree(tmp_path / "empty")
    (shared / ".listing.json").write_text('["../../outside"]')
    assert "outside itself" in release("verify").err


def test_another_bundle_in_its_place_in_the_store_is_not_kept(home, bundle, other, tmp_path):
    (store := tmp_path / "store").mkdir()
    for each in (bundle, other):
        Home(home.path, str(store)).models.publish(each.digest)
    place, models = store / "models" / bundle.digest, Home(tmp_path / "empty", str(store)).models
    place.rename(tmp_path / "aside")
    (store / "models" / other.digest).rename(place)
    with pytest.raises(Unavailable, match="another bundle"):
        models.find(bundle.digest)
    shutil.rmtree(place)
    (tmp_path / "aside").rename(place)
    assert models.find(bundle.digest).digest == bundle.digest


def test_adding_a_model_again_repairs_the_stores_copy(lab, own_home, bundle, folder, tmp_path):
    Path("store").mkdir()
    Path("lab.toml").write_text('store = "store"')
    Home(own_home.path, "store").models.names.point("ours", bundle.digest, replace=False)
    Path("store/models", bundle.digest, "tokenizer.json").write_text("{}")
    colleague = Home(tmp_path / "empty", "store").models
    with pytest.raises(LabError, match="changed"):
        colleague.find("ours")
    assert lab("models", "add", "ours", "--from", "tiny").code == 0
    assert colleague.find("ours").digest == bundle.digest


def test_building_a_set_again_repairs_the_stores_copy(lab, build, tmp_path, monkeypatch):
    Path("store").mkdir()
    Path("lab.toml").write_text('store = "store"')
    build(rows := made_up.rows(240))
    next(Path("store/sets").glob("*/dev.jsonl")).write_text("")
    monkeypatch.setenv("LAB_HOME", str(tmp_path / "second"))
    assert lab("sets", "verify", "s").code != 0
    build(rows)
    monkeypatch.setenv("LAB_HOME", str(tmp_path / "third"))
    assert lab("sets", "verify", "s").code == 0


def test_a_damaged_rewriter_is_not_promoted(release, own_home, rewriter, facts_guard):
    for each in (rewriter, facts_guard):
        bring(own_home, each)
    (own_home.models.path / rewriter.digest / "tokenizer.json").write_text("{}")
    refused = release("promote", "--detector", "tiny", "--rewriter", rewriter.digest, "--guard", facts_guard.digest)
    assert ("tokenizer.json" in refused.err, Path("manifest.lock").exists()) == (True, False)


def test_one_home_at_a_time_holds_the_ledger(tmp_path, monkeypatch):
    monkeypatch.setattr("labcore.store.shared._CLAIM_SECONDS", 0.1)
    first, second = (Shared(str(tmp_path), tmp_path / name) for name in "ab")
    with first.claimed(first.home / "claim"), pytest.raises(Refused, match="is grading"):
        second.claimed(second.home / "claim").__enter__()
    with second.claimed(second.home / "claim"):
        assert (tmp_path / "claim").exists()


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=3),
    max_leaves=10,
)


@given(JSON)
def test_an_answer_has_its_own_shape_and_a_new_key_changes_it(value):
    assert list(shape_changes(value, value, "")) == []
    assert list(shape_changes([{"a": value}], [{"a": value}, {"a": value, "b": 1}], "")) == ["[1].b is new"]


@pytest.mark.parametrize(
    ("was", "now", "same"), [(0.5, 1, True), (1, 0.5, False), (1, True, False), ("a", None, False), ([1], [], True)]
)
def test_types_are_part_of_a_shape(was, now, same):
    assert (not list(shape_changes(was, now, ""))) == same
