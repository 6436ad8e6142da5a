"""The front door: its port and address, nginx, and the key."""

import os
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests.release.conftest import assert_refused, free_port, program


@pytest.mark.parametrize("target", ["nginx"], indirect=True)
def test_a_failure_after_the_switch_restores_the_configuration(target, bundle):
    target.ship("tiny")
    port, taken = target.settings["port"], free_port()
    with subprocess.Popen(
        [sys.executable, "-m", "http.server", "-b", "127.0.0.1", str(taken)], stderr=subprocess.DEVNULL
    ) as squatter:
        target.configure(port=taken, start_seconds=8, queue=7)
        result = target.ship("other")
        squatter.terminate()
    target.configure(port=port)
    assert_refused(result, target, bundle, "smoke test", "Address already in use")
    assert "--queue=64" in target.services()[0].cmdline()


@pytest.mark.parametrize("target", ["nginx", "docker"], indirect=True)
def test_the_key_is_kept_and_shows_nowhere(target, monkeypatch):
    monkeypatch.setenv("PARITYLAB_API_KEY", "first-secret")
    results = [target.ship("tiny")]
    monkeypatch.setenv("PARITYLAB_API_KEY", "second-secret")
    results.append(target.ship("other"))
    monkeypatch.delenv("PARITYLAB_API_KEY")
    results += [target("rollback"), target("deploy"), target("status")]
    assert [target.scan(key).status_code for key in (None, "first-secret", "second-secret")] == [401, 401, 200]
    [service] = target.services()
    seen = [
        *(each.out + each.err for each in results),
        Path("manifest.lock").read_text(),
        service.cmdline(),
        service.environ(),
    ]
    assert "-secret" not in str(seen)
    holders = [file for file in target.root.rglob("*") if file.is_file() and b"-secret" in file.read_bytes()]
    assert {(file.name, file.stat().st_mode & 0o777) for file in holders} == {("key", 0o600)}
    assert (target("deploy", "--no-key").code, target.scan().status_code) == (0, 200)


def test_a_new_key_adds_no_step_for_a_rollback(target, bundle, monkeypatch):
    target.ship("tiny")
    target.ship("other")
    monkeypatch.setenv("PARITYLAB_API_KEY", "secret")
    assert [target("deploy").code, target("rollback").code] == [0, 0]
    assert target.scan("secret").json()["digest"] == bundle.digest


@pytest.mark.parametrize("target", ["nginx"], indirect=True)
def test_another_target_on_the_port_cannot_answer_the_smoke_test(target, release):
    target.ship("tiny")
    target.configure(path=str(target.root / "b"), start_seconds=8)
    result = target("deploy")
    target.configure(path=str(target.root))
    assert (result.code, "another service answers" in result.err) == (1, True)


@pytest.mark.parametrize("target", ["nginx"], indirect=True)
def test_narrowing_the_address_takes_effect(target):
    target.configure(listen="127.0.0.2")
    target.ship("tiny")
    target.configure(listen="127.0.0.1")
    assert (target("deploy").code, target.scan().status_code) == (0, 200)
    with pytest.raises(httpx.ConnectError):
        httpx.get(f"http://127.0.0.2:{target.settings['port']}/healthz", trust_env=False)


@pytest.mark.parametrize("target", ["nginx"], indirect=True)
def test_a_refusal_of_a_long_request_reaches_the_user_through_nginx(target, monkeypatch):
    monkeypatch.setenv("PARITYLAB_API_KEY", "secret")
    target.ship("tiny")
    assert {target.scan("wrong", text="a" * 1_500_000).status_code for _ in range(10)} == {401}
    assert target.scan("secret", text="a" * 17_000_000).status_code == 413


@pytest.mark.parametrize("target", ["nginx"], indirect=True)
def test_an_nginx_from_before_1_19_5_will_do(target, tmp_path, monkeypatch):
    (old := tmp_path / "nginx").write_text(f'#!/bin/sh\n[ "$1" != -e ] && exec {program("nginx")} -e stderr "$@"')
    old.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    assert (target.ship("tiny").code, target.scan().status_code) == (0, 200)
