"""Getting a release's files to a target, and clearing away those that are no longer needed."""

from contextlib import suppress
from pathlib import PurePosixPath

from labcore.engine.errors import Refused
from labcore.engine.values import Value
from labcore.store.home import Home
from release import transfer
from release.payload import Payload
from release.site import Site
from serving.manifest import Manifest

_LOGS_KEPT = 5  # deployments


class Uploaded(Value):
    digest: str
    url: str
    path: str
    sent: int  # bytes


def upload(home: Home, site: Site, manifest: Manifest) -> Uploaded:
    """It resumes, and it repairs a release that was damaged on the target."""
    with site.lock():
        sent = send(home, site, manifest)
    path = site.layout.release(manifest.digest)
    return Uploaded(digest=manifest.digest, url=site.url(site.settings), path=str(path), sent=sent)


def send(home: Home, site: Site, manifest: Manifest) -> int:
    payload, place = Payload.of_release(home, manifest), site.layout.release(manifest.digest)
    own = {file.sha256: place / name for name, file in payload.files.items()}
    return transfer.transfer(site.host, payload, place, own | _held(site))


def prune(site: Site) -> None:
    """Keeps what rollbacks need, the release that was last replaced, and any that was uploaded but never tried."""
    state = site.state
    tried = [event.release for event in state.history]
    replaced = [event.replaced for event in state.history[-1:] if event.replaced]
    kept = {*(each.release for each in state.stack), *tried[-1:], *replaced, *(set(site.releases()) - set(tried))}
    transfer.remove_others(site.host, site.layout.release("any").parent, kept)
    numbers = {*(each.number for each in state.stack), *range(state.numbers, state.numbers - _LOGS_KEPT, -1)}
    transfer.remove_others(site.host, site.layout.root / "run", set(map(str, numbers)))
    site.runner(state.stack[-1].settings).prune({each.code for each in state.stack})


def _held(site: Site) -> dict[str, PurePosixPath]:
    held: dict[str, PurePosixPath] = {}
    for digest in site.releases():
        with suppress(Refused):
            files = site.manifest(digest).files()
            held |= {file.sha256: site.layout.release(digest) / name for name, file in files.items()}
    return held
