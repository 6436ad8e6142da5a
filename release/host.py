"""A machine to run commands on: this one, or another through OpenSSH. Everything on a target goes through it."""

import os
import shlex
import subprocess
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

from labcore.engine.errors import Unavailable
from serving.options import API_KEY_VARIABLE

Argument = str | int | float | PurePosixPath


class HostError(Unavailable):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Host:
    """This machine. A script is our own fixed text, and all else reaches it as "$1", "$2" and so on."""

    def run(self, script: str, *arguments: Argument, stdin: Iterable[bytes] = ()) -> bytes:
        with tempfile.TemporaryFile() as errors, self._start(script, arguments, errors.fileno()) as process:
            assert process.stdin is not None
            with suppress(BrokenPipeError):  # it failed early, and will say why
                process.stdin.writelines(stdin)
            output = process.communicate()[0]
            if process.returncode:
                errors.seek(0)
                said = errors.read().decode(errors="replace").strip()[-2_000:]
                raise HostError(said or f"a command on the target ended with {process.returncode}", process.returncode)
        return output

    def text(self, script: str, *arguments: Argument) -> str:
        return self.run(script, *arguments).decode(errors="replace").rstrip("\n")

    def holds(self, condition: str, *arguments: Argument) -> bool:
        """A lost connection is an error, and never a no."""
        return self.text(f"if {condition}; then echo yes; fi", *arguments) == "yes"

    def read(self, file: PurePosixPath) -> bytes | None:
        found = self.run('if [ -e "$1" ]; then printf +; cat "$1"; fi', file)
        return found[1:] if found else None

    def write(self, file: PurePosixPath, content: bytes, mode: str = "644") -> None:
        """Whole or not at all, even if the sender dies half way."""
        script = """
            trap 'rm -f "$1.new"' EXIT; (umask 077; cat >"$1.new"); [ "$(wc -c <"$1.new")" -eq "$2" ]
            chmod "$3" "$1.new"; sync "$1.new"; mv -f "$1.new" "$1"
        """
        self.run(script, file, len(content), mode, stdin=[content])

    @contextmanager
    def while_we_live(self, script: str, *arguments: Argument) -> Iterator[str]:
        """Runs a script that prints a line and then reads its input, which ends when we leave or die."""
        with self._start(script, arguments, subprocess.STDOUT) as process:
            assert process.stdout is not None
            yield process.stdout.readline().decode(errors="replace").strip()

    def reach(self, address: PurePosixPath | tuple[str, int]) -> str:
        """A URL here for a socket, or for an address and port, there."""
        return "http://{}:{}".format(*address) if isinstance(address, tuple) else f"unix://{address}"

    def _start(self, script: str, arguments: Sequence[Argument], errors: int) -> subprocess.Popen[bytes]:
        command = self._wrapped(["sh", "-euc", f"umask 022; {script}", "sh", *map(str, arguments)])
        environment = {name: value for name, value in os.environ.items() if name != API_KEY_VARIABLE}
        # In a session of its own, so that Ctrl-C leaves us the means to put things back.
        return subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            env=environment,
            start_new_session=True,
        )

    def _wrapped(self, command: list[str]) -> list[str]:
        return command


class SshHost(Host):
    def __init__(self, address: str, config: Path | None, folder: Path) -> None:
        self._address, self._folder = address, folder
        self._forwards: dict[str, Path] = {}
        settings = ["BatchMode=yes", "StrictHostKeyChecking=yes", "ConnectTimeout=20", "ServerAliveInterval=15"]
        settings += ["ControlMaster=auto", "ControlPersist=no", f"ControlPath={folder / 'control'}", "LogLevel=ERROR"]
        self._ssh = ["ssh", *(["-F", str(config)] if config else []), *(f"-o{setting}" for setting in settings)]

    def reach(self, address: PurePosixPath | tuple[str, int]) -> str:
        there = "{}:{}".format(*address) if isinstance(address, tuple) else str(address)
        if there not in self._forwards:
            here = self._folder / uuid.uuid4().hex[:8]
            Host().run('"$@"', *self._ssh, "-O", "forward", "-L", f"{here}:{there}", self._address)
            self._forwards[there] = here
        return f"unix://{self._forwards[there]}"

    def hang_up(self) -> None:
        """Left alone, the connection would wait for every forwarded socket to be closed."""
        with suppress(HostError):
            Host().run('"$@"', *self._ssh, "-O", "exit", self._address)

    def _wrapped(self, command: list[str]) -> list[str]:
        return [*self._ssh, "-T", self._address, shlex.join(command)]


@contextmanager
def connected(address: str | None, ssh_config: Path | None) -> Iterator[Host]:
    """All of a remote host's commands share one connection. Its key must already be known."""
    if address is None:
        yield Host()
        return
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # a socket's path must be short
        host = SshHost(address, ssh_config, Path(folder))
        with host.while_we_live("echo connected; exec cat") as said:
            if said != "connected":
                raise Unavailable(f"cannot reach {address}: {said}\n`ssh {address} true` must work without a question.")
            try:
                yield host
            finally:
                host.hang_up()
