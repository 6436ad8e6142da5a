import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from release.host import Host
from tests.conftest import write_jsonl
from tests.release.conftest import TEXT, answer_of, assert_refused

EVERY_KIND = ["socket", "nginx", "nginx+ssh", "docker+nginx", "docker+nginx+ssh"]
WEIGHTS = "score.onnx.data"


def flip_a_byte(file):
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.write_bytes(content)


@pytest.mark.parametrize("target", EVERY_KIND, indirect=True)
def test_a_deploy_a_refusal_and_a_rollback_lose_no_request(target, bundle, other, with_code):
    first = target.ship("tiny").json
    assert "error" not in first, first["error"]
    assert (first["goldens"]["same_bits"], first["url"]) == (True, target.url)
    with target.under_load() as answers:
        second = target.ship("other").json
        with_code("labcore/engine/scale.py", "self.slope * raw +", "0.01 + self.slope * raw +")
        assert_refused(target.ship("tiny"), target, other, "goldens", "golden texts scored wrongly")
        assert target("rollback").json["digest"] == first["digest"] == second["previous"]
    assert set(answers) == {answer_of(bundle), answer_of(other)}
    assert (answers[-1], len(target.services())) == (answer_of(bundle), 1)
    status = target("status").json
    assert [each["outcome"] for each in status["history"]] == ["done", "done", "refused", "done"]
    assert (status["digest"], status["drift"], status["rollback_to"]) == (first["digest"], [], None)
    assert (target("stop").json["digest"], target.services()) == (None, [])


CODE_FAULTS = {
    "failing test": ("serving/selftest.py", 'if "torch" in sys', 'if "numpy" in sys', "test", "imports torch"),
    "no start": (
        "serving/server.py",
        "    check_api_key(",
        "    import nothing\n    check_api_key(",
        "start",
        "'nothing'",
    ),
    "hang": ("serving/server.py", "server.run([listener])", "signal.pause()", "start", "did not answer in 12 s"),
    "shape": ("serving/tei.py", "    label: str\n", "    label: str\n    rank: int = 0\n", "requests", "rank is new"),
}


@pytest.mark.parametrize("fault", CODE_FAULTS)
@pytest.mark.parametrize("target", ["socket", "docker"], indirect=True)
def test_faulty_code_never_meets_a_user(target, bundle, with_code, fault):
    recorded = {"path": "/predict", "body": {"inputs": "Hello."}, "answer": [{"score": 0.9, "label": "ai"}]}
    target.configure({"release": {"requests": write_jsonl("requests.jsonl", [recorded])}})
    assert target.ship("tiny").json["requests"] == 1
    *change, step, says = CODE_FAULTS[fault]
    with_code(*change)
    target.configure(start_seconds=12 if fault == "hang" else 120)
    with target.under_load() as answers:
        assert_refused(target.ship("other"), target, bundle, step, says)
    assert set(answers) == {answer_of(bundle)}


DAMAGE = {
    "changed": lambda folder: flip_a_byte(folder / WEIGHTS),
    "missing": lambda folder: (folder / "tokenizer.json").unlink(),
    "not part of it": lambda folder: (folder / "notes.txt").write_text("x"),
    "bundle.json": lambda folder: (file := folder / "bundle.json").write_text(file.read_text().replace("0.8", "0.7")),
}


def test_damage_before_or_after_upload_is_named(target, release, bundle, other, own_home):
    target.ship("tiny")
    stored = own_home.models.path / other.digest
    shutil.copytree(other.path, stored)
    release("promote", "--detector", other.digest)
    for says, damage in DAMAGE.items():
        damage(stored)
        assert (release("verify").code, target("upload").code) == (1, 1)
        assert_refused(target("deploy"), target, bundle, "upload", says)
        shutil.rmtree(stored)
        shutil.copytree(other.path, stored)
    for says, damage in DAMAGE.items():
        folder = Path(target("upload").json["path"])
        damage(folder / "models" / other.digest)
        assert_refused(target("deploy"), target, bundle, "verify", says)
        started = subprocess.run(
            [sys.executable, "-m", "serving", folder, "--port", "0"], capture_output=True, timeout=60
        )
        assert (started.returncode, says.encode() in started.stderr) == (1, True)
    assert (target("upload").code, target("deploy").code) == (0, 0)


def test_an_edited_manifest_is_refused(target, release):
    release("promote", "--detector", "tiny")
    lock = Path("manifest.lock")
    lock.write_text(lock.read_text().replace('"ai_from": 0.8', '"ai_from": 0.7'))
    for result in (release("verify"), target("upload"), target("deploy")):
        assert (result.code, "edited after it was promoted" in result.err) == (1, True)


@pytest.mark.parametrize("target", ["socket", "docker"], indirect=True)
def test_a_rollback_restores_code_models_and_configuration(target, bundle, with_code):
    target.ship("tiny")
    with_code("serving/schema.py", "    pipeline: str\n", "    pipeline: str\n    extra: int = 1\n")
    target.configure(queue=7)
    target.ship("other")
    assert (target.scan().json()["extra"], "--queue=7" in target.services()[0].cmdline()) == (1, True)
    assert "change queue: 7 to 64" in target("rollback", "--dry-run").json["changes"]
    target("rollback")
    answer = target.scan().json()
    assert ("extra" in answer, answer["digest"], "--queue=64" in target.services()[0].cmdline()) == (
        False,
        bundle.digest,
        True,
    )
    assert "no earlier release" in target("rollback").err


@pytest.mark.parametrize("target", ["nginx", "docker+nginx"], indirect=True)
def test_a_failed_first_deploy_leaves_nothing_running(target, monkeypatch):
    def fails(*_, **__):
        from labcore.engine.errors import Refused

        raise Refused("planted")

    monkeypatch.setattr("release.deploy._smoke_test", fails)
    result = target.ship("tiny")
    assert (result.code, "nothing is running" in result.err, target.services()) == (1, True, [])
    with pytest.raises(httpx.ConnectError):
        target.scan()


DIES = """
import os, sys
from release import cli, deploy
step, dies_at = deploy._Attempt.step, sys.argv.pop()
deploy._Attempt.step = lambda self, name: os.kill(os.getpid(), 9) if name == dies_at else step(self, name)
cli.main()
"""
STEPS = [
    "upload",
    "build",
    "verify",
    "test",
    "start",
    "goldens",
    "requests",
    "switch",
    "smoke test",
    "record",
    "retire",
]


@pytest.mark.parametrize(
    ("target", "steps"), [("nginx", STEPS), ("docker+nginx+ssh", STEPS[5::3] + STEPS[-1:])], indirect=["target"]
)
def test_after_kill_9_at_any_step_users_are_served_and_the_next_command_settles_it(
    target, release, bundle, other, steps
):
    target.ship("tiny")
    release("promote", "--detector", "other")
    with target.under_load() as answers:
        for step in steps:
            died = subprocess.run([sys.executable, "-c", DIES, "deploy", "prod", step], capture_output=True)
            assert died.returncode == -signal.SIGKILL, died.stderr
            assert (target("status").json["drift"], len(target.services())) == ([], 1), step
            assert target.scan().json()["digest"] == (other if step == "retire" else bundle).digest
    assert set(answers) == {answer_of(bundle), answer_of(other)}


@pytest.mark.parametrize("target", ["socket", "ssh"], indirect=True)
def test_a_second_deploy_at_the_same_time_is_turned_away(target, bundle, monkeypatch):
    from release import checks

    second, replay = [], checks.replay_requests
    command = [Path(sys.executable).with_name("release"), "deploy", "prod"]
    monkeypatch.setattr(
        checks,
        "replay_requests",
        lambda *given: second.append(subprocess.run(command, capture_output=True)) or replay(*given),
    )
    assert target.ship("tiny").code == 0
    assert {(each.returncode, b"another command is at work" in each.stderr) for each in second} == {(1, True)}


def test_a_full_disk_leaves_the_live_release_alone(target, bundle):
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "none", target.root], capture_output=True).returncode:
        pytest.skip("a small disk cannot be mounted without root")
    try:
        target.ship("tiny")
        for uploaded in (False, True):
            target.release("promote", "--detector", "other")
            assert not uploaded or target("upload").code == 0
            subprocess.run(["dd", "if=/dev/zero", f"of={target.root}/filler", "bs=4k"], capture_output=True)
            assert_refused(target("deploy"), target, bundle, "test" if uploaded else "upload", "No space left")
            (target.root / "filler").unlink()
        assert target("deploy").code == 0
    finally:
        target("stop")
        subprocess.run(["umount", "--lazy", target.root], check=True)


def test_an_upload_resumes_and_sends_only_what_the_target_lacks(target, release, variant, bundle, monkeypatch):
    monkeypatch.setattr("release.transfer._SMALL", 20_000)
    digest, run = release("promote", "--detector", "tiny").json["digest"], Host.run

    def cut_off(self, script, *arguments, stdin=()):
        if str(arguments[:1]).count(WEIGHTS) and "cat" in script:
            run(self, script, *arguments, stdin=[b"".join(stdin)[:-1000]])
            raise OSError("the line went dead")
        return run(self, script, *arguments, stdin=stdin)

    with monkeypatch.context() as patched:
        patched.setattr(Host, "run", cut_off)
        assert (target("upload").code, (target.root / "releases" / digest).exists()) == (3, False)
    size = (bundle.path / WEIGHTS).stat().st_size
    assert 1000 <= target("upload").json["sent"] < size
    assert target("upload").json["sent"] == 0
    variant("[bands]\nthreshold = 0.5")
    release("promote", "--detector", "variant")
    assert target("upload").json["sent"] < size / 2


def test_pruning_keeps_what_rollbacks_need(target, variant):
    target.configure(keep=2)
    shipped = []
    for threshold in (0.4, 0.5, 0.6):
        variant(f"[bands]\nthreshold = {threshold}")
        shipped.append(target.ship("variant").json["digest"])
    assert {folder.name for folder in (target.root / "releases").iterdir()} == set(shipped[1:])
    assert target("deploy").json["changed"] is False
    assert target("rollback").json["digest"] == shipped[1]


@pytest.mark.parametrize("target", ["nginx"], indirect=True)
def test_status_finds_drift_and_start_brings_the_service_back(target, bundle):
    folder = Path(target.ship("tiny").json["path"])
    for process in (target.services()[0].pid, -int((target.root / "nginx" / "pid").read_text())):
        os.kill(process, signal.SIGKILL)  # as a reboot would
    (folder / "stray").touch()
    result = target("status")
    assert (result.code, result.json["drift"][0], "not running" in result.json["drift"][1]) == (
        1,
        "stray: not part of it",
        True,
    )
    assert (target("start").code, target.services()) == (1, [])
    (folder / "stray").unlink()
    assert (target("start").json["drift"], target.scan().json()["digest"]) == ([], bundle.digest)
    target("stop")
    assert (target("start", "--unless-stopped").json["digest"], target.services()) == (None, [])


@pytest.mark.parametrize("target", ["docker"], indirect=True)
def test_the_image_is_small_without_torch_read_only_not_root_and_checks_its_health(target):
    import docker

    target.configure(score_log=True)
    target.ship("tiny")
    client = docker.DockerClient(f"unix://{target.settings['docker_socket']}", version="auto")
    [container] = client.containers.list()
    assert container.image.attrs["Size"] < 600e6
    assert container.exec_run(["id", "-u"]).output.strip() != b"0"
    assert b"No module named 'torch'" in container.exec_run(["python", "-c", "import torch"]).output
    assert b"Read-only" in container.exec_run(["touch", "/tmp/x", "/release/x"]).output
    assert container.exec_run(container.attrs["Config"]["Healthcheck"]["Test"][1:]).exit_code == 0
    target.scan()
    assert json.loads((target.root / "logs" / "scores.jsonl").read_text())["text"] == TEXT


@pytest.mark.parametrize("target", ["ssh"], indirect=True)
def test_an_unknown_host_key_is_refused(target, release):
    release("promote", "--detector", "tiny")
    config = Path(target.settings["ssh_config"]).read_text()
    Path("config").write_text(f"StrictHostKeyChecking no\nUserKnownHostsFile /dev/null\n{config}")
    target.configure(ssh_config="config")
    result = target("deploy")
    assert (result.code, "host key" in result.err.lower(), list(target.root.iterdir())) == (3, True, [])


def test_a_dry_run_changes_nothing(target, release):
    assert (release("promote", "--detector", "tiny", "--dry-run").code, Path("manifest.lock").exists()) == (0, False)
    release("promote", "--detector", "tiny")
    assert [bool(target(each, "--dry-run").json["changes"]) for each in ("upload", "deploy", "stop")] == [
        True,
        True,
        False,
    ]
    assert list(target.root.iterdir()) == []


def test_a_rollback_after_a_killed_deploy_goes_back_one_release(target, release, variant, other):
    target.ship("tiny")
    live = target.ship("other").json["digest"]
    variant("[bands]\nthreshold = 0.5")
    release("promote", "--detector", "variant")
    subprocess.run([sys.executable, "-c", DIES, "deploy", "prod", "smoke test"], capture_output=True)
    assert (target("rollback").json["digest"], target.scan().json()["digest"]) == (live, other.digest)


def test_start_takes_back_an_interrupted_stop_and_a_hung_service_is_not_waited_for(target, bundle, monkeypatch):
    target.configure(drain_seconds=3600)
    target.ship("tiny")
    target.ship("other")
    with monkeypatch.context() as patched:
        patched.setattr("release.site.Site.settle", lambda site: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            target("stop")
    assert (target("start").code, target.scan().status_code) == (0, 200)
    target.services()[0].suspend()
    assert (target("rollback").code, target.scan().json()["digest"], len(target.services())) == (0, bundle.digest, 1)


def test_a_rollback_loads_no_model_runtime_and_does_not_restart_what_it_replaces(target, bundle):
    target.ship("tiny")
    target.ship("other")
    [crashed] = target.services()
    crashed.kill()
    script = "import sys; from release.cli import app; app(standalone_mode=False); print('onnxruntime' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", script, "rollback", "prod"], capture_output=True, text=True)
    assert (done.stdout.split()[-1], target.scan().json()["digest"]) == ("False", bundle.digest)
    assert int((target.root / "run" / "2" / "pid").read_text()) == crashed.pid


def test_cron_restarts_a_crashed_service_and_keeps_its_log_without_probing_it(target, monkeypatch):
    target.ship("tiny")
    target.services()[0].kill()
    with (target.root / "run/1/log").open("a") as log:
        log.write("last words")
    monkeypatch.setattr("release.operations._drift", lambda *_: ["it was probed"])
    assert (target("start", "--unless-stopped").json["drift"], target.scan().status_code) == ([], 200)
    assert "last words" in (target.root / "run/1/log.1").read_text()
