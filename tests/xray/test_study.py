import json
import signal
import subprocess
import time
from pathlib import Path

import pytest

from lab.cli.xray import render_study
from lab.study import instruments
from lab.study.results import Study
from tests.conftest import LAB, bring, read_jsonl, write_jsonl
from tests.xray import planted

SMALL = ("--injection-sample", 12, "--deletion-sample", 6, "--gradients-sample", 5, "--inside-sample", 20)
MARKUP = '<script>document.title="run"</script><img src="x.png" onerror="document.title=1"> {{7*7}} </blockquote>&amp;'


@pytest.fixture
def xray(lab, own_home, language_model):
    bring(own_home, language_model)
    write_jsonl("in.jsonl", planted.rows(60))
    models = ("--detector", "tiny", "--language-model", language_model.digest)

    def run(*options, file="in.jsonl", out="x", command=False):
        arguments = ["xray", file, "--out", out, *models, *SMALL, *options, "--json"]
        return [LAB, *map(str, arguments)] if command else lab(*arguments)

    return run


def findings(study):
    return {key: value for key, value in study.items() if key not in ("report", "registered")}


def test_without_languagetool_the_steps_run_and_the_verdict_is_undecided(xray):
    write_jsonl("in.jsonl", [*planted.rows(60), {"id": "blank", "text": " "}, {"id": "one", "text": "a"}])
    result = xray()
    study = result.json
    assert (result.code, study["verdict"], study["injection"]["confirmed"]) == (0, "undecided", False)
    assert "lab languagetool install" in study["notes"][0]
    assert study == json.loads(Path("x/xray.json").read_text())
    assert Study.model_validate_json(Path("x/xray.json").read_bytes()).model_dump(mode="json") == study
    assert all(study[step] for step in ("perplexity", "deletion", "gradients", "inside", "confound"))
    *rows, blank, one = read_jsonl("x/perplexity.jsonl")
    assert [row["id"] for row in rows] == list(range(60))
    assert (blank["surprisal"], blank["error"], one["surprisal"] > 0) == (None, "line 61: the text is empty", True)
    assert (study["paragraphs"], study["left_out"]) == (61, 1)


def test_a_plan_changed_after_results_is_exploratory_wherever_the_report_goes(xray, languagetool_url):
    options = ("--steps", "injection,confound", "--languagetool", languagetool_url)
    first = xray(*options).json
    assert (first["verdict"], first["exploratory"]) == ("neither", [])
    Path("plan.toml").write_text("[fluency]\nlog_odds = 0")
    for out in ("x", "elsewhere"):
        study = xray(*options, "--plan", "plan.toml", out=out).json
        assert (study["verdict"], study["verdict_as_registered"]) == ("fluency detector", "neither")
        assert study["exploratory"] == [{"key": "fluency.log_odds", "was": 2, "now": 0}]
        assert [test["rule"] for test in study["tests"] if test["exploratory"]] == ["fluency"]
        assert study["registered"] == first["registered"]
    Path("plan.toml").write_text("seed = 1")
    study = xray(*options, "--plan", "plan.toml").json
    assert ([test["exploratory"] for test in study["tests"]], study["verdict_as_registered"]) == ([True] * 4, None)


def test_a_sample_resized_after_results_makes_its_own_rule_exploratory(xray):
    def changed(*options):
        study = xray("--steps", "injection", *options).json
        return [test["rule"] for test in study["tests"] if test["exploratory"]], study["verdict_as_registered"]

    assert changed() == ([], "undecided")
    assert changed("--injection-sample", 13) == (["fluency"], None)
    assert "<code>samples.injection</code> from 12 to 13" in Path("x/report.html").read_text()
    assert changed("--steps", "injection,deletion", "--deletion-sample", 9) == (["words"], "undecided")


def test_the_plan_is_on_record_before_anything_runs_and_binds_only_with_results(xray, monkeypatch):
    with monkeypatch.context() as broken:
        broken.setattr(instruments.Instruments, "score", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            xray("--steps", "confound")
    assert len(json.loads(Path("x/registration.json").read_text())["digest"]) == 64
    Path("plan.toml").write_text("[style]\nauc = 0.7")
    assert xray("--steps", "confound", "--plan", "plan.toml").json["exploratory"] == []
    record = Path("x/registration.json")
    sound = json.loads(record.read_text())
    for edit in ({"plan": sound["plan"] | {"seed": 1}}, {"samples": {"deletion": 1}}, {"has_results": False}):
        record.write_text(json.dumps(sound | edit))
        result = xray("--steps", "confound")
        assert (result.code, "edited after it was recorded" in result.err) == (3, True)


def test_a_killed_study_resumes_with_the_same_result(xray, own_home):
    options = ("--steps", "perplexity,deletion", "--deletion-sample", 30)
    running = subprocess.Popen(xray(*options, command=True), stdout=subprocess.DEVNULL)
    while running.poll() is None and not (Path("x/perplexity.jsonl").exists() and own_home.cache.check() > 123):
        time.sleep(0.02)
    running.kill()
    assert (running.wait(), Path("x/xray.json").exists()) == (-signal.SIGKILL, False)
    assert findings(xray(*options).json) == findings(xray(*options, "--no-cache", out="afresh").json)


def test_changing_an_input_reruns_only_what_depends_on_it(xray, monkeypatch):
    xray("--steps", "perplexity,deletion")
    read, explained = [], []
    surprisal, deletion = instruments.LanguageModel.surprisal, instruments.by_deletion
    monkeypatch.setattr(
        instruments.LanguageModel, "surprisal", lambda own, texts: read.extend(texts) or surprisal(own, texts)
    )
    monkeypatch.setattr(
        instruments, "by_deletion", lambda own, texts, rough: explained.extend(texts) or deletion(own, texts)
    )
    write_jsonl("in.jsonl", [*planted.rows(60)[::-1], {"text": "One more.", "source": "farm", "label": "ai"}])
    xray("--steps", "perplexity,deletion", "--deletion-sample", 7)
    assert (read, 1 <= len(explained) <= 2) == (["One more."], True)


def test_steps_add_up_in_a_folder_until_the_inputs_change(xray):
    xray("--steps", "perplexity")
    assert xray("--steps", "confound").json["steps"] == ["perplexity", "confound"]
    write_jsonl("in.jsonl", planted.rows(50))
    assert (xray("--steps", "confound").json["steps"], Path("x/perplexity.jsonl").exists()) == (["confound"], False)


def test_a_step_that_is_not_asked_for_keeps_its_sample_and_its_rows(xray):
    xray("--steps", "injection")
    study = xray("--steps", "confound", "--injection-sample", 100).json
    assert (study["steps"], study["samples"]["injection"], study["exploratory"]) == (["injection", "confound"], 12, [])


def test_spelling_and_order_of_rows_change_no_finding(xray):
    clean = xray("--steps", "perplexity,confound").json
    rows = [{"Text": row["text"], "Source": row["source"], "LABEL": row["label"].upper()} for row in planted.rows(60)]
    rows[0]["Source"] = " FARM "
    study = xray("--steps", "perplexity,confound", file=write_jsonl("typed.jsonl", rows[::-1]), out="y").json
    assert [study[key] for key in ("perplexity", "confound", "cohorts")] == [
        clean[key] for key in ("perplexity", "confound", "cohorts")
    ]


def test_rewrites_keep_their_rows(xray, detector):
    pairs = [
        {"source_text": row["text"], "rewrite": row["text"][: 40 * k]} for row in planted.rows(6) for k in range(4)
    ]
    room = xray("--steps", "room", "--rewrites", write_jsonl("pairs.jsonl", pairs)).json["room"]
    rows = read_jsonl("x/room.jsonl")
    said = render_study(Study.model_validate_json(Path("x/xray.json").read_bytes()))
    assert f"Room to move: {room['scored_lower']['hits']} of {room['rewrites']}" in said
    before, after = detector.score(list(pairs[1].values()))
    assert (room["rewrites"], room["ranked_paragraphs"], len(rows)) == (18, 6, 24)
    assert (rows[0]["error"], rows[1]["change_in_log_odds"]) == (
        "line 1: the text is empty",
        after.log_odds - before.log_odds,
    )


@pytest.mark.parametrize(
    ("options", "says"),
    [
        (("--steps", "perplexity,nonsense"), "there is no step nonsense"),
        (("--steps", "room"), "--rewrites"),
        (("--cohort", "genre"), 'no "genre" column'),
        (("--plan", "plan.toml"), "fluency.logodds: unknown key"),
        (("--rewrites", "in.jsonl"), "no source_text column"),
        (("--out", "in.jsonl"), "is a file"),
        (("--out", "mine"), "would overwrite"),
        (("--language-model", "tiny"), "needs a language-model"),
    ],
)
def test_bad_input_is_named(xray, options, says):
    Path("plan.toml").write_text("[fluency]\nlogodds = 1")
    Path("mine").mkdir()
    Path("mine/report.html").write_text("my own")
    result = xray(*options)
    assert (result.code, says in result.err, Path("mine/report.html").read_text()) == (2, True, "my own")


def test_the_report_shows_markup_as_text_and_fetches_nothing(xray, lab, page):
    rows = [
        row | {"text": f"{MARKUP} {row['text']}", "id": MARKUP, "source": row["source"] + MARKUP}
        for row in planted.rows(40)
    ]
    write_jsonl("in.jsonl", rows)
    write_jsonl("pairs.jsonl", [{"source_text": row["text"], "rewrite": row["text"][9:]} for row in rows[:6]])
    report = Path(xray("--rewrites", "pairs.jsonl").json["report"])
    lab("explain", write_jsonl("two.jsonl", rows[:2]), "--detector", "tiny", "--out", "why.html")
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    for file in (Path("why.html").absolute(), report):
        page.goto(file.as_uri())
        shown = page.locator("blockquote").all_text_contents()
        assert shown
        assert set(shown) <= {row["text"] for row in rows}
        assert page.locator("script, img").count() == 0
        assert page.locator("blockquote .ai, blockquote .human").first.is_visible()
    assert fetched == [Path("why.html").absolute().as_uri(), report.as_uri()]
    assert (page.title(), page.locator("h2").first.inner_text()) == ("X-ray of tiny", "Verdict: undecided")
    assert [charts.locator("svg").first.is_visible() for charts in page.locator(".charts").all()] == [True] * 7
    page.set_viewport_size({"width": 800, "height": 600})
    assert page.evaluate("document.documentElement.scrollWidth") <= 800


@pytest.mark.parametrize("method", ["deletion", "gradients"])
def test_explain_writes_a_row_for_each_row(lab, bundle, detector, method):
    texts = ["Names are bound first. Then they are read.", "", "Hello"]
    write_jsonl("in.jsonl", [{"id": n, "text": text} for n, text in enumerate(texts)])
    result = lab("explain", "in.jsonl", "--method", method, "--detector", "tiny", "--out", "o.jsonl", "--json")
    first, empty, one = read_jsonl("o.jsonl")
    assert (result.json["errors"], empty["words"], empty["error"]) == (1, None, "line 2: the text is empty")
    assert (first["log_odds"], first["converged"], len(first["sentences"])) == (
        detector.score(texts)[0].log_odds,
        True,
        2,
    )
    assert [(word["start"], word["end"]) for word in one["words"]] == [(0, 5)]
    for out in ("o.csv", "o.parquet"):
        assert lab("explain", "in.jsonl", "--method", method, "--detector", "tiny", "--out", out).code == 0


def test_explain_in_a_terminal_lets_no_text_steer_it(lab, bundle):
    result = lab("explain", "-", "--detector", "tiny", stdin="Names are \x1b]0;title\x07 bound first.")
    assert ("\x1b" in result.out, "log-odds" in result.out, "\\x1b]" in result.out) == (False, True, True)
    assert lab("explain", "-", "--detector", "tiny", "--json", stdin="Names.").json["explanations"][0]["id"]


def test_another_source_column_is_exploratory_and_a_record_with_results_is_never_replaced(xray):
    write_jsonl("in.jsonl", [row | {"one": "all"} for row in planted.rows(60)])
    first = xray("--steps", "confound").json["registered"]
    assert xray("--steps", "confound", "--source-column", "one").json["exploratory"][0]["key"] == "source column"
    Path("plan.toml").write_text("[style]\nauc = 0.6")
    other = write_jsonl("other.jsonl", planted.rows(40))
    xray("--steps", "confound", "--plan", "plan.toml", file=other, out="y")
    assert xray("--steps", "confound", out="y").json["exploratory"][0]["was"] == 0.6
    again = xray("--steps", "confound").json
    assert (again["exploratory"], again["registered"]) == ([], first)


def test_texts_in_another_language_leave_the_verdict_undecided(xray, languagetool_url):
    write_jsonl(
        "in.jsonl", [{"text": f"Der Zug ist nicht gekommen, und wir warten seit {n} Tagen."} for n in range(30)]
    )
    study = xray("--steps", "injection", "--languagetool", languagetool_url).json
    assert (study["verdict"], "not in the plan's language" in study["notes"][0]) == ("undecided", True)
