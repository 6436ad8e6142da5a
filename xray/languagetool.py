"""LanguageTool's own server, installed in the home and run as a child process on loopback.

install(home)
with local_server(home) as url: ...
"""

import json
import os
import re
import shutil
import socket
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from labcore.engine.bundle import differences, hash_folder
from labcore.engine.errors import Unavailable
from labcore.engine.values import Value, hash_file, hash_json
from labcore.store.atomic import locked, move_in
from labcore.store.home import Home

VERSION = "6.8"
OLDEST_JAVA = 17
START_SECONDS = 120

_POM = Path(__file__).with_name("languagetool.pom.xml")
_SETTINGS = Path(__file__).with_name("languagetool.properties")
_RECORD = "hashes-1.json"
_COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
_JVM = (
    "-Xmx400m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",  # the optimising compiler costs more than it saves on a few thousand texts
    "-XX:+ExitOnOutOfMemoryError",
    # A crash report or a core file could hold users' text.
    "-XX:+ErrorFileToStderr",
    "-XX:-CreateCoredumpOnCrash",
    "-XX:-UsePerfData",
)
# Becomes the command, beside a watcher that kills their process group when our end of stdin closes.
# The kernel closes it however we die, SIGKILL included.
_TIED_TO_US = ("/bin/sh", "-c", 'exec 3<&0; { read -r _ <&3; kill -KILL 0; } >/dev/null 2>&1 & exec "$@"', "sh")


class NotInstalled(Unavailable):
    """The server, or a program that it needs, is not on this machine."""


class Installed(Value):
    version: str
    path: Path


def install(home: Home) -> Path:
    """Have Maven fetch the server, through the user's mirrors. A copy that is there already stays, unless damaged."""
    place = _place(home)
    _java()
    with locked(place.parent / ".lock"):
        try:
            _verify(place)
        except Unavailable:
            with home.scratch() as scratch:
                draft = scratch / "draft"
                _fetch(scratch, draft / "lib")
                (draft / _RECORD).write_text(json.dumps(hash_folder(draft / "lib"), indent=2) + "\n")
                shutil.rmtree(place, ignore_errors=True)
                move_in(draft, place)
    return place


def server_digest(home: Home) -> str:
    """Names the jars and settings that the local server would run with, and fails if it could not run."""
    jars = _verify(_place(home))
    _java()
    return hash_json([jars, hash_file(_SETTINGS)])


@contextmanager
def local_server(home: Home) -> Iterator[str]:
    """The address of a server that lives no longer than the block, or than this process."""
    place, port = _place(home), _free_port()
    jars = os.pathsep.join(f"lib/{name}" for name in _verify(place))
    # Without --public it binds loopback alone.
    server = ["org.languagetool.server.HTTPServer", "--port", str(port), "--config", str(_SETTINGS)]
    with subprocess.Popen(
        [*_TIED_TO_US, _java(), *_JVM, "-cp", jars, *server],
        cwd=place,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        start_new_session=True,
    ) as process:
        try:
            _await_start(process)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


def _place(home: Home) -> Path:
    return home.path.absolute() / "languagetool" / VERSION


def _java() -> str:
    said = ""
    if java := shutil.which("java"):
        said = subprocess.run([java, "-version"], capture_output=True, errors="replace").stderr
    found = re.search(r'version "(?:1\.)?(\d+)', said)
    if java is None or found is None or int(found[1]) < OLDEST_JAVA:
        have = f"Java {found[1]}" if found else "none"
        raise NotInstalled(
            f"LanguageTool needs Java {OLDEST_JAVA} or later, and the PATH has {have}."
            " Install it (on Debian: apt install default-jre-headless), then run `lab languagetool install`."
        )
    return java


def _fetch(scratch: Path, lib: Path) -> None:
    if (maven := shutil.which("mvn")) is None:
        raise NotInstalled(
            "LanguageTool is fetched with Maven, and there is no `mvn` on the PATH."
            " Install it (on Debian: apt install maven), then run `lab languagetool install`."
        )
    shutil.copy(_POM, scratch / "pom.xml")
    options = ["--batch-mode", "--quiet", "--strict-checksums", f"-Dlanguagetool.version={VERSION}"]
    command = [maven, *options, _COPY_JARS, f"-DoutputDirectory={lib.absolute()}"]
    done = subprocess.run(command, cwd=scratch, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace")
    if done.returncode:
        raise Unavailable(
            f"Maven could not fetch LanguageTool {VERSION}{_listed(done.stdout.splitlines()[:3])}\n"
            "Check the network, or name a mirror in ~/.m2/settings.xml."
        )


def _verify(place: Path) -> dict[str, str]:
    if not place.exists():
        raise NotInstalled(f"LanguageTool is not installed in {place.parent}. Run `lab languagetool install`.")
    found = hash_folder(place / "lib")
    try:
        faults = differences(dict(json.loads((place / _RECORD).read_bytes())), found)
    except FileNotFoundError, ValueError, TypeError:
        faults = [f"{_RECORD}: missing or damaged"]
    if faults:
        raise Unavailable(
            f"LanguageTool in {place} changed after it was installed{_listed(faults)}\n"
            "Run `lab languagetool install` to fetch it again."
        )
    return found


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def _await_start(process: subprocess.Popen[str]) -> None:
    """Goes by the server's own word, since an answer on its port could be another program's."""
    assert process.stdout is not None
    deadline = threading.Timer(START_SECONDS, process.kill)
    deadline.start()
    said = []
    try:
        for line in process.stdout:
            if "Server started" in line:
                break
            if line.strip() and not line[0].isspace():  # stack frames are indented
                said.append(line.strip())
        else:
            why = said[-5:] if deadline.is_alive() else [*said[-5:], f"gave up after {START_SECONDS} s"]
            raise Unavailable(f"LanguageTool did not start{_listed(why)}\nMend that, or name a server of your own.")
    finally:
        deadline.cancel()
    # Its log can quote users' text, so the rest is read and thrown away.
    log = os.dup(process.stdout.fileno())
    threading.Thread(target=_discard, args=(log,), daemon=True).start()


def _discard(descriptor: int) -> None:
    while os.read(descriptor, 65_536):
        pass
    os.close(descriptor)


def _listed(lines: list[str]) -> str:
    return "".join(f"\n  {line}" for line in lines)
