"""What the page's server answers, and case files."""

import json
import re
import shutil
import signal
import subprocess
import threading
import weakref
from pathlib import Path
from typing import get_args

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markupsafe import escape

from lab.models.adding import add_model
from lab.reports.diff import word_diff
from lab.ui import desk, loading
from lab.ui.case import Case
from lab.ui.views import fragment
from labcore.engine.completions import Endpoint
from labcore.engine.detector import Detector, Failure
from labcore.engine.network import ExactNetwork
from labcore.engine.scope import Caution
from labcore.store.runs import Runs
from tests import made_up, tiny
from tests.chat_server import chat_server
from tests.conftest import LAB, bring, write_jsonl
from tests.evidence.texts import MARKUP, TEXT
from tests.xray import planted


def call(url, path, text=TEXT, model="page-detector", **headers):
    content, headers = json.dumps({"text": text, "model": model}), {"content-type": "application/json", **headers}
    return httpx.post(f"{url}api/{path}", content=content, headers=headers, trust_env=False, timeout=60)


def get(url):
    return httpx.get(url, trust_env=False, timeout=60)


@pytest.fixture(scope="module")
def case(calibrated, bundle, language_model):
    return Case.of(desk.Desk({"page-detector": calibrated, "tiny": bundle}, language_model), "page-detector", TEXT)


def test_the_command_serves_on_loopback_with_every_installed_detector_until_interrupted(own_home, calibrated):
    bring(own_home, calibrated)
    for name, digest in {"second": calibrated.digest, "same-again": calibrated.digest, "gone": "0" * 64}.items():
        own_home.models.names.point(name, digest, replace=False)
    Path("lab.toml").write_text('detector = "tiny"')
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([LAB, "ui", "--port", "0", "--json"], **pipes) as process:
        try:
            url = json.loads(process.stdout.readline())["url"]
            assert re.fullmatch(r"http://127\.0\.0\.1:\d+/[0-9a-f]{32}/", url)
            assert re.findall("<option>(.*?)<", get(url).text) == ["tiny", "same-again"]
            assert "lab models install smollm2" in call(url, "spans", model="tiny").text
            assert "lab models install starter-rewriter meaning readability" in get(url + "rewrite").text
        finally:
            process.send_signal(signal.SIGINT)
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_only_the_pages_own_tab_is_answered(ui):
    url = ui()
    origin = url.removesuffix("/secret/")
    allowed = call(url, "verdict", origin=origin, **{"sec-fetch-site": "same-origin"})
    assert (allowed.status_code, "default-src 'none'" in allowed.headers["content-security-policy"]) == (200, True)
    refused = [
        call(url, "verdict", host="rebound.invalid"),
        call(url, "verdict", host="localhost.rebound.invalid"),
        call(url, "verdict", origin="null"),
        call(url, "verdict", origin=f"{origin}0"),
        call(url, "verdict", **{"sec-fetch-site": "same-site"}),
        *(call(f"{origin}/{wrong}", "verdict") for wrong in ("", "secre/", "secrets/", "s%C3%A9cret/")),
    ]
    assert {each.status_code for each in refused} == {403}
    assert not any(name.startswith("access-control") for each in (allowed, *refused) for name in each.headers)


def test_bad_input_is_answered_in_plain_words(ui):
    url = ui()
    assert [call(url, "verdict", text).text for text in (" ", "a\ud800")] == [
        "the text is empty",
        "the text holds half of a UTF-16 surrogate pair at character 1",
    ]
    assert call(url, "verdict", model="starter").text == "the page has no such detector"
    assert "up to 5,000 words" in call(url, "spans", "word " * 5_001).text
    opened = httpx.post(f"{url}api/open", params={"name": "../essay.pdf"}, content=b"%PDF-1.7", trust_env=False)
    assert (opened.status_code, opened.text.startswith("../essay.pdf is a PDF")) == (422, True)


@pytest.mark.parametrize("caution", get_args(Caution))
def test_every_caution_has_words_of_its_own(case, caution):
    score = case.opinion.score.model_copy(update={"cautions": (caution,)})
    shown = fragment("verdict", TEXT, case.opinion.model_copy(update={"score": score}))
    assert re.search('<p class="note">This (detector|does not)', shown)
    assert ("of 100" in shown, "Reads as" in shown or "No clear" in shown) == (
        caution != "not calibrated",
        caution == "truncated",
    )


@pytest.fixture
def networks(monkeypatch):
    """How many networks were in memory just after each was loaded."""
    alive, counts = weakref.WeakSet(), []

    def counted(graph):
        alive.add(network := ExactNetwork(graph))
        counts.append(len(alive))
        return network

    monkeypatch.setattr(loading, "ExactNetwork", counted)
    return counts


def test_calibrations_of_one_model_share_its_weights(bundle, variant, networks):
    many = {"tiny": bundle, **{str(n): variant(f"[calibration]\nintercept = {n}") for n in range(1, 5)}}
    table = desk.Desk(many)
    scores = [table.opinion(name, TEXT).score.log_odds for name in many]
    assert ([score - scores[0] for score in scores], networks) == (pytest.approx(range(5)), [1])


def test_an_edit_loads_no_detector_again_unless_memory_is_short(home, bundle, networks, tmp_path, monkeypatch):
    many = {"tiny": bundle}
    for seed in (11, 12, 13):
        name = f"page-seed-{seed}"
        many[name] = add_model(home, name, tiny.save_model(tmp_path / name, "roberta", seed=seed))

    def ask_all():
        networks.clear()
        table = desk.Desk(many)
        return [table.opinion(name, text).score for text in (TEXT, f"{TEXT} More.") for name in many]

    scores = ask_all()
    assert (networks, len({score.log_odds for score in scores})) == ([1, 2, 3, 4], 8)
    monkeypatch.setattr(loading, "MOST_BYTES", 0)
    assert (ask_all(), networks) == (scores, [1, 2, 2, 2, 2, 2, 2])


def test_work_stops_once_nobody_waits_for_it(bundle):
    (stop := threading.Event()).set()
    with pytest.raises(desk.Abandoned):
        desk._Stoppable(Detector.load(bundle).network, stop).run([])


def test_a_case_replays_and_any_edit_or_forgery_fails(lab, case):
    def replay(content):
        Path("case.html").write_bytes(content)
        result = lab("replay", "case.html")
        return result.code, result.out + result.err

    def forged(part, **changes):
        return case.model_copy(update={part: getattr(case, part).model_copy(update=changes)}).file()

    assert replay(case.file())[0] == 0
    lower = case.opinion.score.model_copy(update={"log_odds": case.opinion.score.log_odds - 0.01})
    first, *rest = case.evidence.spans
    invented = first.model_copy(update={"reason": "Invented."})
    lying = case.model_copy()
    object.__setattr__(lying, "model_dump", case.model_dump)  # its page says one thing, and its data another
    vars(lying)["text"] = "Another text."
    relaid = case.model_copy(update={"layout": "another"})
    assert replay(relaid.file())[0] == 0
    object.__setattr__(relaid, "model_dump", relaid.model_copy().model_dump)
    vars(relaid)["text"] = "Another text."
    for content, says in [
        (case.file().replace(b"never proof", b"always proof"), "was edited"),
        (case.file()[:-200], "was edited"),
        (relaid.file(), "edited, or older"),
        (forged("opinion", score=lower), "opinion.score.log_odds"),
        (forged("evidence", spans=(invented, *rest)), "spans.0.reason: Invented."),
        (forged("evidence", spans=tuple(rest)), "spans.0.start"),
        (case.model_copy(update={"text": TEXT + " More."}).file(), "text_sha256"),
        (lying.file(), "what the page shows"),
    ]:
        code, said = replay(content)
        assert (code, says in said) == (1, True), said
    assert (replay(b"<html>")[0], lab("replay", "absent.html").code) == (2, 2)


def test_a_case_whose_models_are_missing_names_them(lab, case, own_home):
    Path("case.html").write_bytes(case.file())
    result = lab("replay", "case.html")
    assert (result.code, f"page-detector, {case.opinion.score.digest[:12]}" in result.err) == (3, True)
    assert "tiny," not in result.err


def test_a_markers_words_are_labelled_and_its_server_is_not_needed_to_replay(ui, lab):
    def answer(body):
        return body["messages"][1]["content"].replace("vital", f'<tell why="{MARKUP}">vital</tell>').replace("?", "!")

    with chat_server(answer) as server:
        url = ui(marker=Endpoint.parse(f"tagger@{server.url}"))
        exported, rejected = call(url, "case"), call(url, "spans", "Is it vital?")
    assert f"In the words of tagger, which nothing has checked: <q><bdi>{escape(MARKUP)}" in exported.text
    assert ("the format gate rejected" in rejected.text, server.url in exported.text) == (True, False)
    Path("case.html").write_bytes(exported.content)
    assert lab("replay", "case.html", "--json").json["passed"]


def test_sets_runs_comparisons_and_xrays_are_shown_without_a_look_at_a_test_split(ui, lab, build, own_home):
    build(made_up.rows(300), dev=30, test=30)
    grade = lab("grade", "s/dev", "--detector", "tiny", "--json").json
    comparison = lab("compare", grade["run"], grade["run"], "--json").json
    write_jsonl("in.jsonl", planted.rows(30))
    lab("xray", "in.jsonl", "--out", "x", "--detector", "tiny", "--steps", "confound", "--languagetool", "off")
    novel = Runs(own_home).record("novel", MARKUP, None, {}, Failure(error=MARKUP), [Failure(error="a row")])
    url = ui(own_home, detectors=["tiny"])

    pages, waiting = {}, [url]
    while waiting:
        if (address := waiting.pop()) not in pages:
            pages[address] = get(address).raise_for_status().text
            waiting += [url + path for path in re.findall('<a href="/secret/([^"]*)"', pages[address])]
    assert not any("<img" in each for each in pages.values())
    assert f"{grade['auroc']['value']:.3f}" in pages[f"{url}runs/{grade['run']}"]
    assert "<svg" in pages[f"{url}runs/{grade['run']}/report"]
    assert comparison["run"] in pages[f"{url}comparisons"]
    assert (grade["run"] in pages[f"{url}sets/s"], "a row" in pages[f"{url}runs/{novel.id}"]) == (True, True)
    assert Path("x/report.html").read_text() in pages.values()
    assert lab("sets", "show", "s", "--json").json["looks"] == []
    shutil.rmtree("x")
    assert "No finished study" in get(f"{url}xrays").text


@given(*[st.text("ab '.\n😀", max_size=40)] * 2)
def test_a_diff_holds_both_texts(before, after):
    edits = list(word_diff(before, after))
    assert "".join(words for kind, words in edits if kind != "added") == before
    assert "".join(words for kind, words in edits if kind != "removed") == after
