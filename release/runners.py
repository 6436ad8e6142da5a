"""What differs between kinds of target: how production's code gets there, and how it is run."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import PurePosixPath

from labcore.engine.errors import Refused
from labcore.store.project import Target
from release import transfer
from release.daemon import Daemon
from release.host import Argument, Host, HostError
from release.layout import Layout
from release.payload import Payload, digest_of_code
from release.state import Deployment

_TIMED_OUT = (124, 137)


@dataclass(frozen=True)
class Runner(ABC):
    host: Host
    layout: Layout
    settings: Target

    @abstractmethod
    def build(self) -> str:
        """Put this installation's production code on the target, and name it."""

    @abstractmethod
    def faults(self, code: str) -> list[str]:
        """How the code on the target differs from what its name says."""

    @abstractmethod
    def test(self, deployment: Deployment) -> None:
        """Run `serving.selftest` as the service itself would be run."""

    @abstractmethod
    def start(self, deployment: Deployment) -> None: ...

    @abstractmethod
    def is_running(self, deployment: Deployment) -> bool: ...

    @abstractmethod
    def stop(self, deployment: Deployment, seconds: float) -> None: ...

    @abstractmethod
    def log(self, deployment: Deployment) -> str: ...

    @abstractmethod
    def prune(self, kept: Collection[str]) -> None:
        """Remove all other code."""

    def keep_running(self, deployment: Deployment) -> None:  # noqa: B027
        """Have the target start it again if it dies, where the target can."""

    def service(
        self, deployment: Deployment, release: PurePosixPath, run: PurePosixPath, logs: PurePosixPath
    ) -> list[str]:
        """Python's arguments, for the folders as the service sees them."""
        options = {
            "socket": run / "sock",
            "instance": self.layout.instance(deployment),
            "queue": self.settings.queue,
            "threads-per-batch": self.settings.threads_per_batch,
            "api-key-file": deployment.keyed and run / "key",
            "score-log": self.settings.score_log and logs / "scores.jsonl",
        }
        return ["-m", "serving", str(release), *(f"--{name}={value}" for name, value in options.items() if value)]


class ProcessRunner(Runner):
    def build(self) -> str:
        code = Payload.of_code()
        transfer.transfer(self.host, code, self.layout.code(code.digest), {})
        return code.digest

    def faults(self, code: str) -> list[str]:
        same = digest_of_code(transfer.hashes(self.host, self.layout.code(code))) == code
        return [] if same else [f"{self.layout.code(code)}: changed or missing"]

    def test(self, deployment: Deployment) -> None:
        command = [*self._python(deployment), "-m", "serving.selftest", self.layout.release(deployment.release)]
        try:
            self.host.run('cd /; timeout -k 5 "$@" >&2', self.settings.start_seconds, *command)
        except HostError as error:
            late = f"the tests did not end in {self.settings.start_seconds:g} s"
            raise Refused(late if error.status in _TIMED_OUT else str(error)) from None

    def start(self, deployment: Deployment) -> None:
        folders = self.layout.release(deployment.release), self.layout.run(deployment), self.layout.logs
        self._daemon(deployment).start(*self._python(deployment), *self.service(deployment, *folders))

    def is_running(self, deployment: Deployment) -> bool:
        return self._daemon(deployment).is_running()

    def stop(self, deployment: Deployment, seconds: float) -> None:
        self._daemon(deployment).stop(seconds)

    def log(self, deployment: Deployment) -> str:
        return self._daemon(deployment).log()

    def prune(self, kept: Collection[str]) -> None:
        transfer.remove_others(self.host, self.layout.code("any").parent, kept)

    def _python(self, deployment: Deployment) -> list[Argument]:
        """With its own copy of the code first on the path, and nothing written into that."""
        python = self.settings.python or (
            "python{}.{}".format(*sys.version_info) if self.settings.host else sys.executable
        )
        return ["env", f"PYTHONPATH={self.layout.code(deployment.code)}", "ORT_DISABLE_TELEMETRY=1", python, "-B", "-P"]

    def _daemon(self, deployment: Deployment) -> Daemon:
        return Daemon(self.host, self.layout.run(deployment))
