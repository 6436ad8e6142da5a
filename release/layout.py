"""Where things are on a target."""

from dataclasses import dataclass
from pathlib import PurePosixPath

from labcore.engine.values import hash_json
from release.state import Deployment


@dataclass(frozen=True)
class Layout:
    root: PurePosixPath

    @property
    def state(self) -> PurePosixPath:
        return self.root / "state.json"

    @property
    def front(self) -> PurePosixPath:
        """A symlink to the live deployment's socket."""
        return self.root / "front.sock"

    @property
    def nginx(self) -> PurePosixPath:
        return self.root / "nginx"

    @property
    def logs(self) -> PurePosixPath:
        return self.root / "logs"

    def release(self, digest: str) -> PurePosixPath:
        return self.root / "releases" / digest

    def code(self, digest: str) -> PurePosixPath:
        return self.root / "code" / digest

    def run(self, deployment: Deployment) -> PurePosixPath:
        """Its socket, its key and its log."""
        return self.root / "run" / str(deployment.number)

    def instance(self, deployment: Deployment) -> str:
        return hash_json([str(self.root), deployment.number, deployment.release])[:16]

    def socket(self, deployment: Deployment) -> PurePosixPath:
        return self.run(deployment) / "sock"
