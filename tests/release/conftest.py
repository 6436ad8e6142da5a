import getpass
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
import tomlkit
from typer.testing import CliRunner

from labcore.engine.detector import Detector
from release import containers, payload
from release.cli import app
from serving.client import connect
from tests.conftest import Result, missing

TEXT = "Each name is bound to an object."


def program(name):
    return shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin") or missing(f"{name} is not installed")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def answer_of(bundle):
    return bundle.digest, Detector.load(bundle).score([TEXT])[0].log_odds


def assert_refused(result, target, bundle, step, says):
    assert (result.code, result.json["step"]) == (1, step), result.err
    assert says in result.err
    assert "is live as before, and answers its golden texts correctly" in result.err
    answer = target.scan().json()
    assert (answer["digest"], answer["log_odds"]) == answer_of(bundle)
    assert len(target.services()) == 1


@pytest.fixture
def release():
    """Runs the command in this process."""

    def run(*arguments):
        result = CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False)
        return Result(result.exit_code, result.stdout, result.stderr)

    return run


@pytest.fixture(scope="session")
def sshd(tmp_path_factory):
    """A real server on loopback, and the settings of a target that reaches it."""
    folder, port = tmp_path_factory.mktemp("ssh"), free_port()
    for key in ("host", "user"):
        subprocess.run([program("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
    options = {
        "ListenAddress": f"127.0.0.1:{port}",
        "HostKey": folder / "host",
        "AuthorizedKeysFile": folder / "user.pub",
    }
    options |= {"PidFile": "none", "StrictModes": "no", "UsePAM": "yes" if os.geteuid() == 0 else "no"}
    options |= {"PasswordAuthentication": "no", "KbdInteractiveAuthentication": "no"}
    options["SetEnv"] = f"HOME={folder}"  # else every command would first run this user's .bashrc
    (folder / "known").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
    (folder / "config").write_text(f"IdentityFile {folder / 'user'}\nUserKnownHostsFile {folder / 'known'}\n")
    command = [
        program("sshd"),
        "-D",
        "-e",
        "-f",
        "/dev/null",
        *(f"-o{name}={value}" for name, value in options.items()),
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        if "listening" not in (said := server.stderr.readline()):
            missing(f"sshd did not start: {said}")
        threading.Thread(target=server.stderr.read, daemon=True).start()
        yield {"host": f"ssh://{getpass.getuser()}@127.0.0.1:{port}", "ssh_config": str(folder / "config")}
        server.terminate()


def docker_settings():
    if reason := os.environ.get("TEST_DOCKER_SKIP"):
        pytest.skip(reason)
    if "TEST_DOCKER_SOCKET" not in os.environ:
        missing("no Docker engine was started for the tests, as .ci/run does")
    given = {"docker_socket": "TEST_DOCKER_SOCKET", "base": "TEST_DOCKER_BASE", "wheels": "TEST_WHEELS"}
    return {"kind": "docker", "memory": "2g", **{key: os.environ[name] for key, name in given.items()}}


class Target:
    """The target `prod`, as its operator and its users meet it."""

    def __init__(self, release, root, settings):
        self.release, self.root, self.settings, self.tables = release, root, {"path": str(root), **settings}, {}
        self.configure()

    def configure(self, tables=None, **settings):
        self.settings |= settings
        self.tables |= tables or {}
        Path("lab.toml").write_text(tomlkit.dumps({**self.tables, "targets": {"prod": self.settings}}))

    def __call__(self, command, *options):
        return self.release(command, "prod", *options)

    def ship(self, detector, *options):
        promoted = self.release("promote", "--detector", detector, *options)
        assert promoted.code == 0, promoted.err
        return self("deploy")

    @property
    def url(self):
        return (
            f"http://127.0.0.1:{self.settings['port']}" if "port" in self.settings else f"unix://{self.root}/front.sock"
        )

    def scan(self, key=None, **body):
        with connect(self.url, key, 60) as client:
            return client.post("/v1/scan", json={"text": TEXT, **body})

    def services(self):
        """The processes that serve from its folder, in a container or not."""
        own, found = f"{self.root.name.removeprefix('target ')}/releases", []
        for process in psutil.process_iter(["cmdline"]):
            if "serving" in (command := process.info["cmdline"] or ()):
                with suppress(OSError):  # it has just ended
                    found += [process] * (own in " ".join(command) + Path(f"/proc/{process.pid}/mountinfo").read_text())
        return found

    @contextmanager
    def under_load(self):
        """Three users who hardly pause. Yields what each request got: a digest and a score, or what went wrong."""
        answers, done = [], threading.Event()

        def user():
            with connect(self.url, None, 60) as client:
                while not done.wait(0.03):
                    try:
                        answer = client.post("/v1/scan", json={"text": TEXT}).raise_for_status().json()
                        answers.append((answer["digest"], answer["log_odds"]))
                    except Exception as error:
                        answers.append(repr(error))

        users = [threading.Thread(target=user) for _ in range(3)]
        for each in users:
            each.start()
        try:
            yield answers
            time.sleep(0.2)
        finally:
            done.set()
            for each in users:
                each.join()


@pytest.fixture
def target(request, release, bundle, other):
    """A process behind its socket, unless the test asks for "nginx", "docker" or "ssh", or several joined by +."""
    parts = getattr(request, "param", "").split("+")
    settings = docker_settings() if "docker" in parts else {"python": sys.executable}
    if "nginx" in parts and program("nginx"):
        settings["port"] = free_port()
    if "ssh" in parts:
        settings |= request.getfixturevalue("sshd")
    with tempfile.TemporaryDirectory(prefix="target ") as root:  # short enough for a socket
        made = Target(release, Path(root), settings)
        yield made
        made("stop")


@pytest.fixture
def with_code(monkeypatch):
    """Ships production's code with one passage replaced."""

    def change(file, old, new):
        code = payload.production_code()
        assert old.encode() in code[file]
        code[file] = code[file].replace(old.encode(), new.encode())
        for module in (payload, containers):
            monkeypatch.setattr(module, "production_code", lambda: code)

    return change
