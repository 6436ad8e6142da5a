"""Looking at a target, stopping it, and starting it again."""

from contextlib import suppress
from pathlib import Path

from labcore.engine.errors import LabError, Refused
from labcore.engine.values import Value
from labcore.store.home import Home
from labcore.store.project import Target
from release import deploy
from release.payload import verified_models
from release.site import Busy, Site
from release.state import Deployment, Event, Leaving
from serving.manifest import Manifest


class Status(Value):
    digest: str | None  # None if nothing is live
    stopped: str | None  # the release that `start` would bring back
    url: str | None
    path: str | None
    pipelines: list[str]
    rollback_to: str | None
    busy: bool  # another command is at work
    drift: list[str]  # how the target differs from its own record
    undeployed: list[str]  # how this folder differs from the target
    history: list[Event]


class Preview(Value):
    """What a command would do."""

    dry_run: bool = True
    digest: str | None
    url: str | None
    path: str | None
    changes: list[str]


def status(site: Site, promoted: Path | None = None, examine: bool = True) -> Status:
    """It changes nothing, except to finish or undo an interrupted command."""
    busy = False
    if site.state.pending or site.state.leaving:
        try:
            with site.lock():
                deploy.recover(site)
        except Busy:
            busy = True
    live, stack = site.state.live, site.state.stack
    pipelines: list[str] = []
    wanted = None
    with suppress(LabError):  # neither file is needed to say what is live
        wanted = Manifest.read(promoted).digest if promoted else None
    with suppress(Refused):
        pipelines = list(site.manifest(live.release).pipelines) if live else []
    return Status(
        digest=live.release if live else None,
        stopped=stack[-1].release if stack and not live else None,
        url=site.url(live.settings) if live else None,
        path=str(site.layout.release(live.release)) if live else None,
        pipelines=pipelines,
        rollback_to=stack[-2].release if len(stack) > 1 else None,
        busy=busy,
        drift=_drift(site, live) if live and examine and not busy else [],
        undeployed=_changes(live, wanted, site.settings) if live else [],
        history=list(site.state.history),
    )


def stop(site: Site) -> Status:
    """Requests in flight are answered. The history stays, and `start` brings the same release back."""
    with site.lock():
        if live := site.state.live:
            leaving = (*site.state.leaving, Leaving(deployment=live, served=True))
            site.save(
                stopped=True,
                leaving=leaving,
                history=site.with_event(Event(action="stop", release=live.release, outcome="done")),
            )
        site.settle()
    return status(site)


def start(site: Site, unless_stopped: bool = False) -> Status:
    """After a stop, a crash or a reboot. If the release is running already, nothing happens."""
    with site.lock():
        if not site.state.stack:
            raise Refused(f'nothing has been deployed to "{site.name}"')
        if site.state.stopped and not unless_stopped:
            site.save(
                stopped=False,
                history=site.with_event(Event(action="start", release=site.state.stack[-1].release, outcome="done")),
            )
        site.settle()
    # Outside the lock, since a hung service is slow to look at. Cron comes every minute, and must cost users nothing.
    return status(site, examine=not unless_stopped)


def preview_upload(home: Home, site: Site, manifest: Manifest) -> Preview:
    verified_models(home, manifest)
    lacking = {fault.rpartition(": ")[0] for fault in site.faults(manifest)}
    size = sum(file.size for name, file in manifest.files().items() if name in lacking)
    return _preview(site, manifest.digest, site.settings, [f"upload at most {size / 1e6:,.1f} MB"] if lacking else [])


def preview_deploy(home: Home, site: Site, manifest: Manifest) -> Preview:
    site.front.check_installed(site.settings)
    there = manifest.digest in site.releases()
    first = _refusals(site.faults(manifest)) if there else preview_upload(home, site, manifest).changes
    return _preview(site, manifest.digest, site.settings, [*first, *_switch(site, manifest.digest, site.settings)])


def preview_rollback(site: Site) -> Preview:
    if restored := deploy.displaced(site):
        return _preview(site, restored.release, restored.settings, ["undo the deploy that was interrupted"])
    earlier = deploy.previous_and_live(site)[-2]
    changes = [*_refusals(_faults(site, earlier)), *_switch(site, earlier.release, earlier.settings)]
    return _preview(site, earlier.release, earlier.settings, changes)


def preview_stop(site: Site) -> Preview:
    if live := site.state.live:
        return _preview(site, live.release, live.settings, [f"stop {live.release[:12]}"])
    return Preview(digest=None, url=None, path=None, changes=[])


def _preview(site: Site, release: str, settings: Target, changes: list[str]) -> Preview:
    return Preview(digest=release, url=site.url(settings), path=str(site.layout.release(release)), changes=changes)


def _switch(site: Site, release: str, settings: Target) -> list[str]:
    live = site.state.live
    return [f"change {each}" for each in _changes(live, release, settings)] if live else [f"start {release[:12]}"]


def _refusals(faults: list[str]) -> list[str]:
    return [f"refuse, because of {fault}" for fault in faults]


def _faults(site: Site, deployment: Deployment) -> list[str]:
    try:
        faults = site.faults(site.manifest(deployment.release))
    except Refused as error:
        faults = [str(error)]
    return [*faults, *site.runner(deployment.settings).faults(deployment.code)]


def _changes(live: Deployment, release: str | None, settings: Target) -> list[str]:
    changes = [f"release: {live.release[:12]} to {release[:12]}"] if release and release != live.release else []
    return changes + [f"{key}: {was} to {now}" for key, was in live.settings if (now := getattr(settings, key)) != was]


def _drift(site: Site, live: Deployment) -> list[str]:
    spare = [
        f"in the release for a rollback, {fault}" for each in site.state.stack[-2:-1] for fault in _faults(site, each)
    ]
    drift = [*_faults(site, live), *spare]
    if not site.runner(live.settings).is_running(live):
        return [*drift, f"the service is not running: `release start {site.name}` starts it"]
    if not site.front.leads_to(live):
        drift.append("the front door leads elsewhere")
    try:
        site.confirm(live)
    except LabError as error:
        drift.append(str(error))
    return drift
