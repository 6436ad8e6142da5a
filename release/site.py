"""A target, opened: its state, and the one way to make what runs there agree with that state."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import PurePosixPath
from typing import Any

import httpx

from labcore.engine.errors import BadInput, LabError, Refused, Unavailable
from labcore.store.home import Home
from labcore.store.project import Project, Target
from release import checks, transfer
from release.front import Front
from release.host import Host, connected
from release.layout import Layout
from release.runners import ProcessRunner, Runner
from release.state import Deployment, Event, Leaving, State
from serving.client import connect
from serving.manifest import MANIFEST, Manifest

log = logging.getLogger(__name__)

LOCAL = "local"
_LONGEST_ROOT = 107 - len("/run/99999/sock")  # Linux's limit on a socket's path
_EVENTS_KEPT = 500
_DRAIN_IF_SILENT = 3  # seconds


class Busy(Refused):
    """Another command holds the target's lock."""


class Site:
    def __init__(self, name: str, settings: Target, host: Host, root: PurePosixPath) -> None:
        self.name, self.settings, self.host, self.layout = name, settings, host, Layout(root)
        self.front = Front(host, self.layout)
        self.state = self._read()
        self.runner = lru_cache(self._runner)

    @contextmanager
    def lock(self, wait: float = 1) -> Iterator[None]:
        """Held on the target itself, and let go if we die."""
        script = 'mkdir -p "$1"; exec 9>>"$1/lock"; if flock -w "$2" 9; then echo held; exec cat; else echo busy; fi'
        with self.host.while_we_live(script, self.layout.root, wait) as said:
            if said != "held":
                busy = Busy(f'another command is at work on "{self.name}". Wait for it, and try again.')
                raise busy if said == "busy" else Unavailable(f'cannot take the lock of "{self.name}": {said}')
            self.state = self._read()
            yield

    def save(self, **changes: Any) -> None:
        state = self.state.model_copy(update=changes)
        self.host.write(self.layout.state, f"{state.model_dump_json(indent=1)}\n".encode())
        self.state = state

    def with_event(self, event: Event) -> tuple[Event, ...]:
        return (*self.state.history, event)[-_EVENTS_KEPT:]

    def settle(self) -> None:
        """Serve the live deployment, and nothing else. This is how a failure is undone, how an interrupted command is
        finished, and how the service comes back after a reboot."""
        live = self.state.live
        try:
            if live:
                if not self.runner(live.settings).is_running(live):
                    self.start(live)
                self.front.open(live)
                self.runner(live.settings).keep_running(live)
            else:
                self.front.close(self.settings.drain_seconds)
        finally:
            self._stop_the_rest()

    def start(self, deployment: Deployment) -> None:
        runner = self.runner(deployment.settings)
        if faults := runner.faults(deployment.code):
            raise Refused("\n  ".join(["its code is not as it was deployed", *faults]))
        runner.start(deployment)
        try:
            with self.client(deployment) as client:
                seconds = deployment.settings.start_seconds
                checks.await_instance(
                    client, self.layout.instance(deployment), seconds, lambda: runner.is_running(deployment)
                )
        except Refused as error:
            raise Refused(f"{error}\n{runner.log(deployment)}".strip()) from None

    def confirm(self, deployment: Deployment, rewriters: bool = True) -> checks.Replay:
        """That users, at the front door, get this deployment's right answers."""
        with self.client(deployment, at_front=True) as client:
            try:
                checks.await_instance(
                    client, self.layout.instance(deployment), min(10, deployment.settings.start_seconds), lambda: True
                )
            except Refused as error:
                raise Refused(f"at the front door, {error}\n{self.front.trouble()}".strip()) from None
            goldens = checks.replay_goldens(client, manifest := self.manifest(deployment.release))
            if rewriters:
                checks.try_rewriters(client, manifest, under_load=True)
            return goldens

    def client(self, deployment: Deployment, at_front: bool = False) -> httpx.Client:
        address = self.front.address(deployment.settings) if at_front else self.layout.socket(deployment)
        return connect(self.host.reach(address), self.key(deployment), deployment.settings.start_seconds)

    def key(self, deployment: Deployment) -> str | None:
        return self.host.text('cat "$1/key"', self.layout.run(deployment)) if deployment.keyed else None

    def url(self, settings: Target) -> str:
        """As the target's own machine reaches it."""
        return Host().reach(self.front.address(settings))

    def manifest(self, digest: str) -> Manifest:
        file = self.layout.release(digest) / MANIFEST
        if (content := self.host.read(file)) is None:
            raise Refused(f"{file}: missing")
        if (manifest := Manifest.parse(content, str(file))).digest != digest:
            raise Refused(f"{file} is the manifest of another release, {manifest.digest[:12]}")
        return manifest

    def faults(self, manifest: Manifest) -> list[str]:
        recorded = {name: file.sha256 for name, file in manifest.files().items()}
        return transfer.faults(self.host, self.layout.release(manifest.digest), recorded)

    def releases(self) -> list[str]:
        return transfer.names_in(self.host, self.layout.release("any").parent)

    def _runner(self, settings: Target) -> Runner:
        if settings.kind == "process":
            return ProcessRunner(self.host, self.layout, settings)
        from release.containers import DockerRunner  # its SDK is slow to import

        return DockerRunner(self.host, self.layout, settings)

    def _stop_the_rest(self) -> None:
        leaving, pending = self.state.leaving, self.state.pending
        if any(each.served for each in leaving):
            self.front.await_grace()
        for each in leaving:
            if each.deployment != self.state.live:  # as when a stop was interrupted, and then taken back
                self.runner(each.deployment.settings).stop(each.deployment, self._time_to_drain(each))
        if leaving or pending:
            # On a full disk the record must wait, and the next command does all this again.
            with suppress(LabError):
                self.save(leaving=(), pending=None, history=self.with_event(pending) if pending else self.state.history)

    def _time_to_drain(self, leaving: Leaving) -> float:
        """One that has hung will finish nothing, and must not hold up a rollback."""
        if not leaving.served:
            return 0
        with connect(self.host.reach(self.layout.socket(leaving.deployment)), None, 1) as client:
            seconds = leaving.deployment.settings.drain_seconds
            return seconds if checks.serving(client) else min(seconds, _DRAIN_IF_SILENT)

    def _read(self) -> State:
        content = self.host.read(self.layout.state)
        try:
            return State() if content is None else State.model_validate_json(content)
        except ValueError:
            raise Unavailable(f"{self.layout.state} is damaged, or from a later paritylab") from None


@contextmanager
def open_site(home: Home, project: Project, name: str) -> Iterator[Site]:
    targets = {LOCAL: Target(), **project.targets}
    if name not in targets:
        raise BadInput(f'there is no target "{name}" in lab.toml. There are: {", ".join(targets)}')
    settings = targets[name]
    with connected(settings.host, settings.ssh_config) as host:
        path = settings.path or (f"paritylab/{name}" if settings.host else str(home.path / "targets" / name))
        root = host.text('case $1 in "~/"*) realpath -m -- "$HOME/${1#"~/"}" ;; *) realpath -m -- "$1" ;; esac', path)
        if len(root.encode()) > _LONGEST_ROOT or re.search(r'[":$\\%\n]', root):
            raise BadInput(
                f'{root} cannot hold a socket: it must be under {_LONGEST_ROOT} bytes, with none of " : $ \\ %\n'
                f"Set another path in [targets.{name}]."
            )
        yield Site(name, settings, host, PurePosixPath(root))
