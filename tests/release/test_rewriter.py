import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from serving.client import FLAG_VARIABLE, Client, ServiceError, connect
from tests.release.conftest import TEXT
from tests.rewriting.test_rewriter import BETTER, PROSE, reworded


def pipelines(**rewriters):
    guarded = {
        name: {"detector": "tiny", "rewriter": each, "guards": ["wordy-guard"]} for name, each in rewriters.items()
    }
    return {"pipelines": {"plain": {"detector": "tiny", "default": True}, **guarded}}


def test_rewriters_ship_behind_the_flag_and_never_hold_up_a_scan(
    target, release, scripted, rewriter, wordy_guard, monkeypatch
):
    entered, go_on = threading.Event(), threading.Event()

    def answer(text):
        if "tunnel" in text:
            entered.set(), go_on.wait(60)
        return reworded(text)

    scripted(answer)
    target.configure(pipelines(next="scripted", local="tiny-rewriter"), queue=3)
    release("promote")
    assert target("deploy").json["skipped"] == [
        "that one seed gives scripted the same drafts, since it runs on a server"
    ]
    with Client(target.url) as app, connect(target.url, None, 60) as http, ThreadPoolExecutor(3) as pool:
        with pytest.raises(ServiceError, match="There are: local, next"):
            app.rewrite(PROSE)
        monkeypatch.setenv(FLAG_VARIABLE, "local")
        nonsense = app.rewrite(PROSE)
        assert (nonsense.text, nonsense.digest, nonsense.paragraphs[0].outcome) == (PROSE, rewriter.digest, "rejected")
        monkeypatch.setenv(FLAG_VARIABLE, "next")
        assert app.rewrite(f"# Title\n\n{PROSE}").text == f"# Title\n\n{BETTER}"

        slow = [pool.submit(app.rewrite, PROSE.replace("bridge", "tunnel"))]
        entered.wait(60)
        late = app.rewrite(PROSE, seconds=0.2)
        assert (late.text, late.paragraphs[0].outcome) == (PROSE, "out of time")
        slow += [pool.submit(app.rewrite, PROSE) for _ in range(2)]
        while "in_flight 3.0" not in http.get("/metrics").text:
            time.sleep(0.01)
        assert (http.post("/v1/rewrite", json={"text": PROSE}).status_code, app.scan(TEXT).pipeline) == (429, "next")
        go_on.set()
        assert [each.result().changed for each in slow] == [True] * 3
    [service] = target.services()
    assert max(psutil.Process(thread.id).nice() for thread in service.threads()) > service.nice()


def test_a_release_whose_rewriter_cannot_answer_is_refused(target, release, scripted, wordy_guard):
    target.ship("tiny")
    scripted(lambda _: 503)
    target.configure(pipelines(next="scripted"))
    release("promote")
    refused = target("deploy")
    assert (refused.code, "cannot rewrite" in refused.err, target.scan().json()["pipeline"]) == (1, True, "default")


def test_a_rewriters_outage_does_not_stop_a_rollback(target, release, scripted, wordy_guard):
    down = threading.Event()
    scripted(lambda text: 503 if down.is_set() else reworded(text))
    target.configure(pipelines(next="scripted"))
    release("promote")
    first = target("deploy").json["digest"]
    down.set()
    target.configure(pipelines())
    release("promote")
    assert (target("deploy").json["previous"], target("rollback").json["digest"]) == (first, first)


def test_a_rewriter_cannot_be_promoted_without_a_guard_of_meaning(release, bundle, scripted, cola_guard):
    scripted(reworded)
    refused = release("promote", "--detector", "tiny", "--rewriter", "scripted", "--guard", "cola-guard")
    assert (refused.code, "no guard of meaning" in refused.err) == (2, True)
