"""A target that runs the service in Docker: read-only, without a network, and not as root."""

import io
import logging
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from importlib.resources import files
from pathlib import PurePosixPath
from typing import Any

import docker
from docker.errors import BuildError, DockerException, ImageNotFound, NotFound
from docker.types import LogConfig, Mount

from labcore.engine.errors import Refused, Unavailable
from labcore.engine.values import hash_bytes, hash_json
from release.payload import production_code
from release.runners import Runner
from release.state import Deployment
from release.transfer import archive

log = logging.getLogger(__name__)

_RELEASE, _RUN, _LOGS = map(PurePosixPath, ("/release", "/run/paritylab", "/var/log/paritylab"))
_NOBODY = "65534:65534"


class DockerRunner(Runner):
    def build(self) -> str:
        context, base = archive(self._context()), self.settings.base
        tag = f"{self._name}:{hash_json([hash_bytes(context), base])[:16]}"
        with self._engine() as client:
            with suppress(ImageNotFound):
                return str(client.images.get(tag).id)
            log.info("Building the image")
            try:
                image, _ = client.images.build(
                    fileobj=io.BytesIO(context),
                    custom_context=True,
                    tag=tag,
                    buildargs={"BASE": base} if base else {},
                    network_mode="none" if self.settings.wheels else None,
                    use_config_proxy=False,  # a proxy's address can hold a password
                    forcerm=True,
                )
            except BuildError as error:
                output = "".join(line.get("stream", "") for line in error.build_log)
                raise Refused(f"the image did not build: {error.msg}\n{output[-1_500:]}") from None
            return str(image.id)

    def faults(self, code: str) -> list[str]:
        with self._engine() as client, suppress(ImageNotFound):
            client.images.get(code)
            return []
        return [f"the image {code[:19]}: missing"]

    def test(self, deployment: Deployment) -> None:
        with self._engine():
            container = self._run(deployment, ["-m", "serving.selftest", str(_RELEASE)], serves=False)
            try:
                if container.wait(timeout=self.settings.start_seconds)["StatusCode"]:
                    raise Refused(self.log(deployment) or "the tests were killed, perhaps for want of memory")
            except OSError:
                raise Refused(f"the tests did not end in {self.settings.start_seconds:g} s") from None
            finally:
                container.remove(force=True)

    def start(self, deployment: Deployment) -> None:
        self.stop(deployment, 0)
        folders = self.layout.run(deployment), self.layout.logs
        self.host.run('owner=$1; shift; mkdir -p "$@"; chown -R "$owner" "$@"', self._user, *folders)
        with self._engine():
            self._run(deployment, self.service(deployment, _RELEASE, _RUN, _LOGS), serves=True)

    def keep_running(self, deployment: Deployment) -> None:
        with self._engine():
            self._container(deployment).update(restart_policy={"Name": "unless-stopped"})

    def is_running(self, deployment: Deployment) -> bool:
        with self._engine(), suppress(NotFound):
            return bool(self._container(deployment).status == "running")
        return False

    def stop(self, deployment: Deployment, seconds: float) -> None:
        with self._engine(), suppress(NotFound):
            container = self._container(deployment)
            container.stop(timeout=round(seconds))
            container.remove(force=True)

    def log(self, deployment: Deployment) -> str:
        with self._engine(), suppress(NotFound):
            return str(self._container(deployment).logs(tail=15).decode(errors="replace").strip())
        return ""

    def prune(self, kept: Collection[str]) -> None:
        with self._engine() as client:
            for image in client.images.list(self._name):
                if image.id not in kept:
                    for tag in image.tags:
                        if tag.startswith(f"{self._name}:"):
                            client.images.remove(tag)

    def _run(self, deployment: Deployment, arguments: list[str], serves: bool) -> Any:
        mounts = [Mount(str(_RELEASE), str(self.layout.release(deployment.release)), "bind", read_only=True)]
        if serves:
            written = {_RUN: self.layout.run(deployment), _LOGS: self.layout.logs}
            mounts += [Mount(str(inside), str(outside), "bind") for inside, outside in written.items()]
        container = self._client.containers.create(
            deployment.code,
            ["python", *arguments],
            name=f"{self._name}-{deployment.number}",
            mounts=mounts,
            user=self._user,
            read_only=True,
            network_mode="none",
            cap_drop=["ALL"],
            security_opt=["no-new-privileges"],
            mem_limit=self.settings.memory,
            use_config_proxy=False,
            log_config=LogConfig(type="json-file", config={"max-size": "10m", "max-file": "2"}),
        )
        container.start()
        return container

    def _context(self) -> dict[str, bytes]:
        """Only these files, so nothing else of the user's can reach the image."""
        own, folder = files("release"), self.settings.wheels
        wheels = {f"wheels/{file.name}": file.read_bytes() for file in sorted(folder.glob("*.whl"))} if folder else {}
        if folder and not wheels:
            raise Unavailable(f"there are no wheels in {folder}")
        recipe = {"Dockerfile": own / "Dockerfile", "release/requirements.txt": own / "requirements.txt"}
        return {name: file.read_bytes() for name, file in recipe.items()} | wheels | production_code()

    def _container(self, deployment: Deployment) -> Any:
        return self._client.containers.get(f"{self._name}-{deployment.number}")

    @property
    def _name(self) -> str:
        return f"paritylab-{hash_json(str(self.layout.root))[:10]}"

    @cached_property
    def _user(self) -> str:
        """Whoever deploys, so that the socket is theirs to reach."""
        own = self.host.text('echo "$(id -u):$(id -g)"')
        return _NOBODY if own.startswith("0:") else own

    @cached_property
    def _client(self) -> Any:
        return docker.DockerClient(
            self.host.reach(PurePosixPath(self.settings.docker_socket)), version="auto", timeout=900
        )

    @contextmanager
    def _engine(self) -> Iterator[Any]:
        try:
            yield self._client
        except (DockerException, OSError) as error:
            raise Unavailable(f"Docker at {self.settings.docker_socket} failed: {error}") from None
