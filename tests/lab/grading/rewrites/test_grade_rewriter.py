import shlex
from pathlib import Path

import pytest
from fastapi.testclient import TestClient
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from guards.settings import RULES, Certificate, GuardSpec
from lab.grading.rewrites.certificates import Drafted, conclude, draw
from lab.grading.rewrites.foreign import paragraphs
from lab.grading.rewrites.systems import weights_of
from lab.judges.judge import Judge
from lab.models.adding import add_model
from lab.models.making import derive, with_guard_settings
from lab.models.tuning import Tuning
from lab.ui.app import UiOptions, create_app
from labcore.engine.bundle import TUNING
from labcore.engine.rewriter import RewriterSpec
from labcore.stats.certificates import exact_rate
from tests.conftest import bring, read_jsonl, write_jsonl
from tests.rewrites import reworded
from testsets.examples import fingerprint

WRITER = "--rewriter", "writer", "--guard", "rules"


def count(rate):
    return rate and (rate["hits"], rate["total"])


def tuned(home, name, **tuning):
    bundle = home.models.find("writer")
    made = derive(home, bundle, bundle.spec_of("rewriter", RewriterSpec), [TUNING], Tuning(**tuning).write)
    home.models.names.point(name, made.digest, replace=True)


def test_each_planted_fault_is_counted_where_it_belongs(elsewhere, texts, detector):
    edits = [
        *[reworded] * 4,
        *[lambda text: reworded(text).replace("about ", "")] * 3,
        *[lambda text: reworded(text).replace(" days", "0 days")] * 2,
        lambda text: text.replace(" days", "0 days"),  # too small to be a change, but still an error
        *[lambda text: text] * 2,
    ]
    found = elsewhere(lambda n, text: edits[n](text)).json
    expected = {"changed": (9, 12), "facts_kept": (9, 12), "facts_kept_changed": (7, 9)}
    expected |= {"qualifier_dropped_changed": (3, 9), "unchanged": (3, 12), "readable": None}
    assert {name: count(found[name]) for name in expected} == expected
    reasons = {reason: rate["hits"] for reason, rate in found["why_unchanged"].items()}
    assert reasons == {"it came back as it was": 2, "under a tenth of its words changed": 1}
    before = detector.score([row["text"] for row in texts])
    after = detector.score([edit(row["text"]) for edit, row in zip(edits, texts, strict=True)])
    for name, scores in (("human_band_before", before), ("human_band_after", after)):
        assert count(found[name]) == (sum(score.band == "human" for score in scores), 12)
    change = sum(b.log_odds - a.log_odds for a, b in zip(before, after, strict=True)) / 12
    assert found["log_odds_change"]["value"] == pytest.approx(change)
    assert [pair["rewrite"] for pair in read_jsonl(found["pairs"])] == [reworded(row["text"]) for row in texts[:4]]
    assert any("Readability is not graded" in note for note in found["notes"])


def test_the_judges_decide_meaning_and_readability(elsewhere, texts, own, picky, cola_judge):
    bring(own, cola_judge, "cola")
    found = elsewhere(lambda n, text: reworded(text) if n < 10 else text, judge="picky").json
    pairs = [(row["text"], reworded(row["text"])) for row in texts[:10]]
    kept, reads = (sum(not x.failed for x in Judge(own, each).label(pairs)) for each in (picky, cola_judge))
    assert 0 < kept < 10
    assert [count(found[name]) for name in ("changed_and_kept", "meaning_kept", "meaning_kept_changed")] == [
        (kept, 12),
        (kept + 2, 12),
        (kept, 10),
    ]
    assert (count(found["readable"]), count(found["readable_changed"])) == ((reads + 2, 12), (reads, 10))


def test_returning_the_input_wins_nothing(elsewhere, lab):
    copy = elsewhere(lambda _, text: text.upper(), name="copy.jsonl").json
    assert (copy["changed_and_kept"]["hits"], copy["meaning_kept_changed"], copy["reuse"]["value"]) == (0, None, 1)
    assert (copy["xray"], "No paragraph was changed" in copy["notes"][0]) == (None, True)
    sloppy = elsewhere(lambda n, text: reworded(text).replace(" days", "0 days" if n < 9 else " days")).json
    forth = lab("compare", sloppy["run"], copy["run"], "--fail-on-regression", "--json")
    assert (forth.code, forth.json["only_a"], forth.json["only_b"]) == (1, 12, 0)
    assert forth.json["p_value"] == pytest.approx(binomtest(0, 12).pvalue)
    back = lab("compare", copy["run"], sloppy["run"], "--fail-on-regression")
    assert (back.code, "It changed nothing" in back.out, "facts kept" in back.out) == (0, True, False)


def test_a_rewriter_that_changes_as_much_but_breaks_facts_is_a_regression(elsewhere, lab):
    careful = elsewhere(lambda _, text: reworded(text)).json["run"]
    sloppy = elsewhere(lambda n, text: reworded(text).replace(" days", "0 days" if n < 9 else " days")).json["run"]
    found = lab("compare", careful, sloppy, "--json").json
    facts = found["both_changed"]["facts_kept"]
    assert (found["only_a"], facts["only_a"], facts["difference"]["value"]) == (0, 9, -0.75)
    assert found["regressions"] == ["less often facts kept"]
    assert "B is significantly worse" in lab("runs", found["run"]).out
    assert lab("compare", sloppy, careful, "--json").json["regressions"] == []


def test_runs_that_measure_different_things_are_not_compared(elsewhere, lab, own, variant):
    run, strict = (elsewhere(lambda _, text: reworded(text), judge=name).json["run"] for name in ("lenient", "nli"))
    detector = lab("grade", "s/dev", "--detector", "tiny", "--json").json["run"]
    for a, b, says in [(run, detector, "graded a detector"), (detector, run, "a rewriter"), (run, strict, "judges")]:
        result = lab("compare", a, b)
        assert (result.code, says in result.err) == (2, True)
    bring(own, variant("[bands]\nhuman_below = 0.1"), "other")
    found = lab("compare", run, elsewhere(lambda _, text: text, detector="other").json["run"], "--json").json
    assert (found["human_band"], "second detector" in found["notes"][0]) == (None, True)


def test_the_page_shows_a_rewriters_report_and_comparison(elsewhere, lab, own):
    copied, edited = (elsewhere(lambda _, text, edit=edit: edit(text)).json for edit in (str, reworded))
    comparison = lab("compare", copied["run"], edited["run"], "--json").json
    page = TestClient(create_app(own, UiOptions(detectors=["tiny"]), "secret"), "http://127.0.0.1/secret/")
    assert f"{edited['run']}/report" in page.get(f"runs/{edited['run']}").text
    assert page.get(f"runs/{edited['run']}/report").text == Path(edited["report"]).read_text()
    assert comparison["run"] in page.get("comparisons").text


def test_a_file_joins_by_source_text_in_any_order_and_must_be_whole(texts, grade):
    rows = [{"Original": row["text"].replace(" ", "  "), "Rewrite": reworded(row["text"])} for row in texts][::-1]
    found = grade("--rewrites", write_jsonl("f.jsonl", [*rows, {"original": "Other.", "rewrite": "Else."}])).json
    assert [row["rewrite"] for row in read_jsonl(found["rows"])] == [reworded(row["text"]) for row in texts]
    assert any("1 rows of the file are not of this split" in note for note in found["notes"])
    refused = grade("--rewrites", write_jsonl("f.jsonl", [rows[1] | {"Rewrite": " "}, rows[2], *rows[2:]]))
    assert refused.code == 2
    for fault, row in zip(("missing", "empty", "repeated"), texts[::-1], strict=False):
        assert f"1 {fault} (id {row['id']})" in refused.err


@pytest.mark.parametrize("rewrite", ["long " * 50_000, "half a pair \ud83d"], ids=["long", "not Unicode"])
def test_a_rewrite_that_cannot_be_read_is_named_before_any_work(elsewhere, rewrite):
    result = elsewhere(lambda n, text: rewrite if n == 2 else text)
    assert (result.code, "made.jsonl, line 3" in result.err) == (2, True)


def test_paragraphs_that_do_not_line_up_are_judged_as_a_whole():
    one, two = "The first point is made here.", "The second point comes after it."
    source = f"# Title\n\n{one}\n\n{two}"
    lined_up = paragraphs(source, f"# Title\n\nHere is a first point.\n\n{two}")
    assert [(each.source, each.whole, each.why_unchanged is None) for each in lined_up] == [
        (one, False, True),
        (two, False, False),
    ]
    for rewrite in (f"{source}\n\nAn invented claim follows it.", source.replace("Title", "Lie"), f"# Title\n\n{one}"):
        found = paragraphs(source, rewrite)
        assert [(each.source, each.rewrite) for each in found] == [(source, rewrite)] * 2
        assert found[0].why_unchanged == "it came back as it was"


def test_a_stored_rewriter_is_graded_behind_its_guards_and_feeds_the_xray(
    texts, script, grade, lab, own, language_model
):
    wrong = {row["text"] for row in texts[:5]}
    script(lambda text: reworded(text).replace(" days", "0 days" if text in wrong else " days"))
    found = grade(*WRITER).json
    assert (count(found["changed"]), count(found["facts_kept"])) == ((7, 12), (12, 12))
    assert count(found["why_unchanged"]["no candidate passed, most often: number"]) == (5, 12)
    assert found["xray"] in lab("runs", found["run"]).out
    bring(own, language_model, "lm")
    room = lab(*shlex.split(found["xray"])[1:], "--language-model", "lm", "--json").json["room"]
    lower = sum(row["text"]["change"] < 0 for row in read_jsonl(found["rows"]))
    assert (room["rewrites"], count(room["scored_lower"])) == (7, (lower, 7))


def test_a_detector_that_trained_or_chose_is_no_second_opinion_under_any_calibration(
    texts, script, grade, lab, own, bundle, variant
):
    bring(own, variant("[bands]\nhuman_below = 0.1"), "recalibrated")
    server = script(reworded, 'choose = "lowest-score"')
    chose = grade(*WRITER, "--chooser", "tiny", detector="recalibrated")
    assert (chose.code, "chooses among its candidates" in chose.err, server.requests) == (1, True, [])
    lab("rewrite", "s.jsonl", "--out", "chosen.jsonl", *WRITER, "--detector", "tiny")
    assert "chooses among" in grade("--rewrites", "chosen.jsonl", detector="recalibrated").err
    script(reworded)
    tuned(own, "writer", detectors={bundle.parts.weights})
    trained = grade(*WRITER, detector="recalibrated")
    assert (trained.code, "was trained against" in trained.err) == (1, True)


def test_a_test_split_is_graded_once(freeze, script, grade, lab, own):
    rows = freeze(dev=0, test=12)["test"]
    server = script(reworded)
    first = grade(*WRITER, split="s/test").json
    server.requests.clear()
    again = grade(*WRITER, "--no-cache", split="s/test", judge="nli").json
    assert (again["run"], again["stored"], server.requests) == (first["run"], True, [])
    lab("rewrite", "s.jsonl", "--out", "detour.jsonl", *WRITER, "--seed", 2)
    for options in ((*WRITER, "--seed", 1), ("--rewrites", "detour.jsonl")):
        refused = grade(*options, split="s/test")
        assert (refused.code, "A second look" in refused.err) == (1, True)
    assert "with a reason: luck" in grade(*WRITER, "--seed", 1, "--reason", "luck", split="s/test", as_json=False).out
    scores = write_jsonl("scores.jsonl", [{"id": row["id"], "log_odds": n} for n, row in enumerate(rows)])
    assert lab("grade", "s/test", "--scores", scores, "--json").json["systems_seen"] == 1
    tuned(own, "writer", trained={fingerprint(rows[0]["text"])})
    assert "was tuned on 1 AI texts" in grade(*WRITER, split="s/test").err


def test_a_stored_grade_has_the_ids_of_the_set_that_was_asked_for(freeze, grade, lab):
    rows = freeze(dev=0, test=12)["test"]
    write_jsonl("made.jsonl", [{"source_text": row["text"], "rewrite": reworded(row["text"])} for row in rows])
    first = grade("--rewrites", "made.jsonl", split="s/test").json
    write_jsonl("again.jsonl", [row | {"id": f"new {row['id']}"} for row in read_jsonl("s.jsonl")])
    sizes = "--dev", 0, "--test", 12, "--medium-from", 23, "--long-from", 27
    lab("sets", "build", "again", "--from", "again.jsonl", *sizes)
    again = grade("--rewrites", "made.jsonl", split="again/test").json
    assert again["run"] == first["run"]
    for found, file, spelling in ((first, "pairs", "{}#1"), (again, "pairs", "new {}#1"), (again, "rows", "new {}")):
        expected = {spelling.format(row["id"]): row["text"] for row in rows}
        assert {row["id"]: row["source_text"] for row in read_jsonl(found[file])} == expected


def test_another_prompt_is_not_other_weights(home, rewriter, tmp_path):
    (tmp_path / "p.toml").write_text('[prompt]\ntemplate = "Again: {text}"')
    prompted = add_model(home, "prompted-anew", "tiny-rewriter", kind="rewriter", settings=tmp_path / "p.toml")
    assert (prompted.parts.weights != rewriter.parts.weights, weights_of(prompted)) == (True, weights_of(rewriter))


@pytest.mark.parametrize(("threshold", "verdict"), [(1000, "does not hold"), (-1000, "too few failures to tell")])
def test_a_certificate_is_checked_on_rejected_candidates_too(texts, script, grade, own, picky, threshold, verdict):
    """One guard passes all that its rules do, and the other nothing."""
    promise = Certificate(
        certified=True, catch=0.9, lower_bound=0.9, failures=29, missed=0, judge="", pairs="", rules=RULES
    )
    rules = own.models.find("rules")
    settings = rules.spec_of("guard", GuardSpec).settings
    settings = settings.model_copy(update={"certificate": promise, "threshold": threshold})
    bring(own, with_guard_settings(own, rules, settings), "rules")
    script(reworded)
    labels = Judge(own, picky).label([(row["text"], reworded(row["text"])) for row in texts])
    failures = sum(each.failed for each in labels)
    [found] = grade(*WRITER, judge="picky").json["certificates"]
    assert (found["verdict"], count(found["catch"])) == (verdict, (failures * (threshold < 0), failures))
    assert (found["judged"], found["same_judge"]) == (12, False)
    assert grade(*WRITER, "--recheck", 5).json["certificates"][0]["judged"] == 5


def test_it_takes_29_failures_all_caught_to_confirm_90_percent():
    assert [conclude(exact_rate(n, n), 0.9) for n in (28, 29)] == ["too few failures to tell", "holds"]
    assert conclude(None, 0.9) == "too few failures to tell"


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 9), st.booleans())), st.integers(0, 40))
def test_the_sample_is_bounded_seeded_and_has_one_failure_from_a_source(drafts, size):
    candidates, asked = [Drafted(str(cluster), f"{cluster} {n}", "bad" * bad) for cluster, n, bad in drafts], []

    def fails(pairs):
        asked.extend(pairs)
        return [bool(rewrite) for _, rewrite in pairs]

    sample = draw(candidates, fails, size, seed=1)
    assert sample.judged == len(asked) == len(set(asked)) <= size
    sources = sorted(each.cluster for each in sample.failures)
    assert sources == sorted(set(sources) if sample.judged == size else {x.cluster for x in candidates if x.rewrite})
    assert draw(candidates[::-1], fails, size, seed=1) == sample


@pytest.mark.parametrize(
    ("options", "says"),
    [
        (("--rewriter", "w", "--rewrites", "f"), "just one of"),
        (("--rewrites", "f", "--guard", "rules"), "--guard goes with --rewriter"),
        (("--rewriter", "w", "--attacks"), "--attacks goes with"),
        ((), "--judge goes with"),
        (("--rewriter", "tiny"), "needs a rewriter"),
        (("--rewrites", "s.jsonl", "--judge", "nli"), "both judge meaning"),
        (("--rewrites", "s.jsonl", "--fact-judge", "m@http://127.0.0.1/v1"), "twice or more"),
        (("--rewrites", "s.jsonl", *["--fact-judge", "m@http://127.0.0.1/v1"] * 2), "twice or more"),
    ],
)
def test_bad_options_are_named(texts, grade, options, says):
    result = grade(*options)
    assert (result.code, says in result.err) == (2, True)


def test_the_report_shows_markup_as_text(elsewhere):
    found = elsewhere(lambda _, text: f"{reworded(text)} <img src=x onerror=alert(1)>", name="<b>.jsonl").json
    page = Path(found["report"]).read_text()
    assert ("&lt;img" in page, "<img" in page, "<b>" in page) == (True, False, False)
