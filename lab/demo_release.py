"""The demo's last part: a deploy, a bad release that is refused, and a rollback, on a target that is thrown away."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from labcore.engine.bundle import Bundle
from labcore.engine.errors import Refused
from labcore.engine.values import Value
from labcore.store.home import Home
from labcore.store.project import Project, Target
from release import operations
from release.cli import render_deployed, render_manifest
from release.deploy import Deployed, deploy, rollback
from release.promote import promote
from release.site import open_site
from release.upload import upload


class Shipped(Value):
    first: Deployed
    refusal: str | None
    second: Deployed
    rolled_back: Deployed

    @property
    def as_planned(self) -> bool:
        return self.refusal is not None and self.rolled_back.digest == self.first.digest != self.second.digest


def ship(home: Home, successor: Bundle, tell: Callable[[str], None]) -> Shipped:
    with tempfile.TemporaryDirectory() as folder:
        project, lock = Project(targets={"demo": Target(path=folder)}), Path(folder) / "manifest.lock"
        with open_site(home, project, "demo") as site:
            try:
                tell("8. Promote the starter detector with the meaning guard, and deploy it")
                tell(render_manifest(manifest := promote(home, project, lock, detector="starter", guards=["meaning"])))
                tell(render_deployed(first := deploy(home, site, manifest)))

                tell("9. The next release is uploaded, and then one of its bits is flipped on the target")
                manifest, refusal = promote(home, project, lock, detector=successor.digest), None
                _flip_a_bit(Path(upload(home, site, manifest).path) / "models" / successor.digest / "score.onnx.data")
                try:
                    deploy(home, site, manifest)
                except Refused as error:
                    tell(refusal := str(error))

                tell("10. Uploaded again, it goes live. Then it is rolled back")
                upload(home, site, manifest)
                tell(render_deployed(second := deploy(home, site, manifest)))
                tell(render_deployed(rolled_back := rollback(site)))
            finally:
                operations.stop(site)
    return Shipped(first=first, refusal=refusal, second=second, rolled_back=rolled_back)


def _flip_a_bit(path: Path) -> None:
    with path.open("r+b") as file:
        first = file.read(1)
        file.seek(0)
        file.write(bytes([first[0] ^ 1]))
