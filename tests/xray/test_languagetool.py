import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from ipaddress import ip_address
from time import sleep

import httpx
import psutil
import pytest

from labcore.engine.errors import BadInput, Unavailable
from labcore.store.home import Home
from xray import grammar
from xray.grammar import NotInstalled, open_checker
from xray.languagetool import install, local_server


def flagged(checker, text):
    return [text[mistake.start : mistake.end] for mistake in checker.check([text])[0]]


def descendants(pid=None):
    return set(psutil.Process(pid).children(recursive=True))


def assert_all_stop(processes):
    def running(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    assert processes
    for _ in range(600):
        if not any(map(running, processes)):
            return
        sleep(0.1)
    pytest.fail(f"still running: {list(filter(running, processes))}")


@pytest.fixture
def copy(home, languagetool, tmp_path):
    """A home of its own, and the folder of the jars in it."""
    own = Home(tmp_path / "a home")
    return own, shutil.copytree(languagetool, own.path / languagetool.relative_to(home.path)) / "lib"


@pytest.fixture
def programs(tmp_path, monkeypatch):
    """Leaves nothing on the PATH but these scripts."""
    (tmp_path / "bin").mkdir()

    def only(**scripts):
        for name, script in scripts.items():
            (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
            (tmp_path / "bin" / name).chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path / "bin"))

    return only


@pytest.fixture
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@contextmanager
def failing_server(status, body):
    """Greets as LanguageTool does, and gives this answer to a real text."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.answer(200, json.dumps([{"code": "en", "longCode": "en-US"}]))

        def do_POST(self):
            greeting = b"Hello" in self.rfile.read(int(self.headers["Content-Length"]))
            self.answer(*((200, json.dumps({"software": {"version": "1.0"}})) if greeting else (status, body)))

        def answer(self, code, text):
            self.send_response(code)
            self.end_headers()
            self.wfile.write(text.encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


JAVA_17 = """echo 'openjdk version "17.0.1"' >&2"""


def test_errors_are_found_in_order(checker):
    texts = ["We recieve letters.", "", "All is well.", "She go home.", " \n", "It is in in the box."]
    found = [[text[m.start : m.end] for m in ms] for text, ms in zip(texts, checker.check(texts), strict=True)]
    assert found == [["recieve"], [], [], ["go"], [], ["in in"]]


def test_hints_of_style_spacing_and_typography_are_not_errors(checker, languagetool_url):
    text = 'I am gonna  take all of the books , she said. "It rains. It pours. It snows.'
    raw = httpx.post(f"{languagetool_url}/v2/check", data={"language": "en-US", "text": text}, trust_env=False)
    assert {"style", "whitespace", "typographical"} <= {match["rule"]["issueType"] for match in raw.json()["matches"]}
    assert flagged(checker, text) == []


def test_spans_count_code_points_with_emoji_before_and_inside_a_match(checker):
    assert flagged(checker, "😀😀 We recieve 😀 letters evrey day.") == ["recieve", "evrey"]
    assert flagged(checker, "😀 She is a 😀 more old lady.") == ["a 😀 more old"]


def test_texts_checked_together_get_their_own_offsets(checker):
    texts = [f"{'😀 ' * count}We recieve letters." for count in range(40)]
    assert [[(m.start, m.end) for m in found] for found in checker.check(texts)] == [
        [(2 * count + 3, 2 * count + 10)] for count in range(40)
    ]


@pytest.mark.parametrize("odd", ["\x00", "\x1b", "\x85", "\r\n", "\u00ad", "\ufeff", "\ud83d", "%2 & + ="], ids=ascii)
def test_odd_characters_move_no_span(checker, odd):
    assert flagged(checker, f"We {odd} recieve {odd} letters evrey day.")[-2:] == ["recieve", "evrey"]


@pytest.mark.parametrize("unit", ["We recieve letters from them every day. ", "we recieve letters and then "])
def test_no_mistake_in_a_long_text_is_lost_or_made_up(checker, unit):
    count = 3 * grammar.PIECE_CHARACTERS // len(unit)
    assert [(m.start, m.end) for m in checker.check([unit * count])[0]] == [
        (at * len(unit) + 3, at * len(unit) + 10) for at in range(count)
    ]


def test_a_text_of_two_megabytes_is_read_to_its_end(checker):
    text = f"All is well.{' ' * 2_000_000}We recieve letters."
    assert flagged(checker, text) == ["recieve"]


def test_a_rule_name_does_not_quote_the_text(checker):
    [[mistake]] = checker.check(["It is a self driving car."])
    assert "driving" not in mistake.model_dump_json().lower()


def test_scope_changes_with_the_language_and_not_with_the_address(home, checker, languagetool_url):
    for url in (f"{languagetool_url}/v2", f"{languagetool_url}/v2/", f"{languagetool_url}/"):
        with open_checker(home, url) as same:
            assert (same.scope, same.version) == (checker.scope, "6.8")
            assert flagged(same, "The colour is red.") == ["colour"]
    with open_checker(home, languagetool_url, "en-GB") as british:
        assert british.scope != checker.scope
        assert flagged(british, "The colour is red.") == []


def test_a_loopback_server_is_not_reached_through_a_proxy(home, languagetool_url, closed_port, monkeypatch):
    for name in ("http_proxy", "all_proxy"):
        monkeypatch.setenv(name, closed_port)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    with open_checker(home, languagetool_url) as direct:
        assert flagged(direct, "We recieve letters.") == ["recieve"]


def test_a_named_server_that_is_down_is_an_error_and_not_a_missing_install(home, languagetool, closed_port):
    with pytest.raises(Unavailable, match="did not answer") as caught, open_checker(home, closed_port):
        pass
    assert not isinstance(caught.value, NotInstalled)
    with pytest.raises(BadInput, match="not the address"), open_checker(home, "no address"):
        pass


@pytest.mark.parametrize(("status", "body"), [(500, "Error: checking took too long"), (200, "{}"), (200, "null")])
def test_a_failed_check_is_never_taken_for_a_clean_text(home, languagetool, status, body):
    with failing_server(status, body) as url, open_checker(home, url) as broken, pytest.raises(Unavailable, match=url):
        broken.check(["We recieve letters."])


def test_the_local_server_starts_when_needed_on_loopback_and_stops_on_an_exception(copy):
    (own, _), others = copy, descendants()
    files = set(own.path.rglob("*"))
    with suppress(ZeroDivisionError), open_checker(own) as local:
        assert local.check([""]) == [[]]
        assert descendants() == others
        assert flagged(local, "We recieve letters.") == ["recieve"]
        started = descendants() - others
        [address] = [c.laddr.ip for p in started for c in p.net_connections() if c.status == psutil.CONN_LISTEN]
        assert ip_address(address.removeprefix("::ffff:")).is_loopback
        raise ZeroDivisionError
    assert_all_stop(started)
    assert set(own.path.rglob("*")) == files


@pytest.mark.parametrize("death", [signal.SIGTERM, signal.SIGKILL])
def test_the_server_does_not_outlive_a_killed_lab(languagetool, death):
    script = """
from labcore.store.home import Home
from xray.languagetool import local_server
with local_server(Home.default()) as url:
    print(url, flush=True)
    input()
"""
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as lab:
        assert lab.stdout.readline().startswith(b"http://127.0.0.1:")
        started = descendants(lab.pid)
        assert "java" in {process.name() for process in started}
        os.kill(lab.pid, death)
        assert_all_stop(started)


def test_a_server_that_cannot_start_says_why(home, languagetool, programs):
    programs(java=f"""[ "$1" = -version ] && {JAVA_17} || echo 'Could not reserve enough space'""")
    with pytest.raises(Unavailable, match="did not start\n  Could not reserve"), local_server(home):
        pass


def test_every_changed_jar_is_named_and_installing_again_mends_them(copy):
    own, lib = copy
    changed, missing, *_ = sorted(lib.iterdir())
    original = changed.read_bytes()
    changed.write_bytes(b"other")
    missing.unlink()
    (lib / "extra.jar").touch()
    with pytest.raises(Unavailable) as caught, local_server(own):
        pass
    assert not isinstance(caught.value, NotInstalled)
    for fault in (f"{changed.name}: changed", f"{missing.name}: missing", "extra.jar: not part of it"):
        assert fault in str(caught.value)
    install(own)
    assert (changed.read_bytes(), missing.exists(), (lib / "extra.jar").exists()) == (original, True, False)


def test_installing_twice_fetches_nothing(lab, languagetool, programs):
    programs(java=JAVA_17)
    assert lab("languagetool", "install", "--json").json == {"version": "6.8", "path": str(languagetool)}


@pytest.mark.parametrize(
    ("scripts", "said"),
    [
        ({}, "needs Java 17"),
        ({"java": """echo 'java version "1.8.0_402"' >&2"""}, "has Java 8"),
        ({"java": JAVA_17}, "no `mvn`"),
        ({"java": JAVA_17, "mvn": "echo '[ERROR] no route'; exit 1"}, "no route"),
    ],
)
def test_a_failed_install_says_why_and_leaves_nothing(lab, programs, tmp_path, monkeypatch, scripts, said):
    monkeypatch.setenv("LAB_HOME", str(tmp_path / "new"))
    programs(**scripts)
    result = lab("languagetool", "install")
    assert (result.code, said in result.err) == (3, True)
    with pytest.raises(NotInstalled, match="lab languagetool install"), local_server(Home(tmp_path / "new")):
        pass


def test_a_missing_server_java_or_client_is_not_installed(home, languagetool, programs, tmp_path, monkeypatch):
    with pytest.raises(NotInstalled, match="lab languagetool install"), open_checker(Home(tmp_path)):
        pass
    programs()
    with pytest.raises(NotInstalled, match="Java 17"), open_checker(home):
        pass
    monkeypatch.setitem(sys.modules, "language_tool_python", None)
    with pytest.raises(NotInstalled, match=r"paritylab\[languagetool\]"), open_checker(home):
        pass
