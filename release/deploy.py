"""Putting a release in front of users, or leaving them the one that they had.

with open_site(home, project, "prod") as site:
    deployed = deploy(home, site, Manifest.read(Path("manifest.lock")))
"""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Literal

from labcore.engine.errors import LabError, Refused
from labcore.engine.values import Value
from labcore.store.home import Home
from release import checks, upload
from release.checks import Recorded, Replay
from release.payload import find_models
from release.site import Site
from release.state import Action, Deployment, Event, Leaving
from serving.manifest import Manifest

log = logging.getLogger(__name__)

_ROLLBACK_WAITS = 30  # seconds, for the lock


class Deployed(Value):
    digest: str
    url: str
    path: str
    previous: str | None
    changed: bool  # False if all of it was live already
    goldens: Replay
    requests: int
    skipped: tuple[str, ...] = ()  # the tests that had nothing to run on


class StepFailed(Refused):
    def __init__(self, step: str, message: str) -> None:
        super().__init__(message)
        self.details = {"step": step}


def deploy(
    home: Home,
    site: Site,
    manifest: Manifest,
    requests: Sequence[Recorded] = (),
    api_key: str | Literal[False] | None = None,
) -> Deployed:
    """Without `api_key`, the key that the target has is kept. With False, it has none from now on."""
    from serving import selftest  # it imports the model runtime, which a rollback must not wait for

    site.front.check_installed(site.settings)
    with site.lock():
        recover(site)
        if manifest.digest not in site.releases():
            with suppress(Refused):  # that is for the upload to report
                find_models(home, manifest)  # a model that was never installed is no fault of the release
        key = _current_key(site) if api_key is None else api_key or None
        runner = site.runner(site.settings)
        with _attempt(site, "deploy", manifest.digest) as attempt:
            attempt.step("upload")
            if manifest.digest not in site.releases():
                upload.send(home, site, manifest)
            attempt.step("build")
            code = runner.build()
            candidate = Deployment(
                number=0, release=manifest.digest, code=code, settings=site.settings, keyed=bool(key)
            )
            attempt.step("verify")
            _verify(site, manifest)
            if live := _live_twin(site, candidate, key):
                return _already_live(attempt, live, requests)
            attempt.step("test")
            candidate = attempt.enter(candidate, key)
            runner.test(candidate)
            skipped = tuple(selftest.skipped(manifest))
            # After a stop or with a new key, it takes its twin's place, or a rollback would change nothing.
            stack = site.state.stack
            below = stack[:-1] if stack and _differ_by_key_at_most(stack[-1], candidate) else stack
            deployed = _go_live(attempt, candidate, manifest, requests, below)
            return deployed.model_copy(update={"skipped": skipped})


def rollback(site: Site) -> Deployed:
    """Back to the code, models and configuration that were live before, from the target's own history."""
    with site.lock(wait=_ROLLBACK_WAITS):
        restored, interrupted = displaced(site), site.state.leaving
        if interrupted or site.state.pending:  # else this would only restart what is about to be replaced
            recover(site)
        if restored:  # users had the interrupted deploy's release, so undoing that was the rollback
            return _result(site, restored, interrupted[-1].deployment, site.confirm(restored, rewriters=False), ())
        *below, earlier, _ = previous_and_live(site)
        with _attempt(site, "rollback", earlier.release) as attempt:
            attempt.step("verify")
            manifest = site.manifest(earlier.release)  # the service hashes the files as it starts
            # An old key may have been changed for a reason, so the present one stays.
            key = _current_key(site)
            candidate = attempt.enter(earlier.model_copy(update={"keyed": bool(key)}), key)
            return _go_live(attempt, candidate, manifest, (), below)


def displaced(site: Site) -> Deployment | None:
    """The live deployment, if a deploy switched users away from it and then died."""
    state = site.state
    switched = state.pending and state.pending.action == "deploy" and state.leaving and state.leaving[-1].served
    return state.live if switched else None


def previous_and_live(site: Site) -> Sequence[Deployment]:
    if len(site.state.stack) < 2:
        raise Refused(f'"{site.name}" has no earlier release to go back to')
    return site.state.stack


def recover(site: Site) -> None:
    """Finish or undo what an interrupted command left. A release that cannot start must not block its successor."""
    if pending := site.state.pending:
        log.warning("An earlier %s was interrupted, and is being undone.", pending.action)
    try:
        site.settle()
    except Refused as error:
        log.warning("The live release is not running, and would not start: %s", error)


@dataclass
class _Attempt:
    site: Site
    action: Action
    release: str
    name: str = "lock"

    def step(self, name: str) -> None:
        self.name = name
        log.info("%s: %s", self.action.capitalize(), name)

    def enter(self, deployment: Deployment, key: str | None) -> Deployment:
        """The candidate is on record before it runs, so that whoever comes next can stop it."""
        site, number = self.site, self.site.state.numbers + 1
        candidate = deployment.model_copy(update={"number": number})
        leaving = (*site.state.leaving, Leaving(deployment=candidate, served=False))
        site.save(
            numbers=number,
            leaving=leaving,
            pending=Event(action=self.action, release=self.release, outcome="interrupted"),
        )
        site.host.run('mkdir -p "$1"', site.layout.run(candidate))
        if key:
            site.host.write(site.layout.run(candidate) / "key", key.encode(), mode="600")
        return candidate


def _go_live(
    attempt: _Attempt,
    candidate: Deployment,
    manifest: Manifest,
    requests: Sequence[Recorded],
    below: Sequence[Deployment],
) -> Deployed:
    site, previous = attempt.site, attempt.site.state.live
    others = site.state.leaving[:-1]
    attempt.step("start")
    site.start(candidate)
    with site.client(candidate) as client:  # before any user can meet it
        attempt.step("goldens")
        checks.replay_goldens(client, manifest)
        if attempt.action == "deploy":  # a rollback must not wait on a rewriter, or be stopped by its server's outage
            checks.try_rewriters(client, manifest)
        attempt.step("requests")
        checks.replay_requests(client, requests)
    attempt.step("switch")
    site.save(leaving=(*others, Leaving(deployment=candidate, served=True)))
    site.front.open(candidate)
    attempt.step("smoke test")
    goldens = _smoke_test(site, candidate, requests, rewriters=False)
    attempt.step("record")
    done = Event(
        action=attempt.action,
        release=candidate.release,
        outcome="done",
        replaced=previous.release if previous else None,
    )
    site.save(
        stack=(*below, candidate)[-site.settings.keep :],
        stopped=False,
        leaving=(*others, Leaving(deployment=previous, served=True)) if previous else others,
        pending=None,
        history=site.with_event(done),
    )
    attempt.step("retire")
    try:
        site.settle()
        upload.prune(site)
    except LabError as error:
        log.warning("The release is live, but the old one was not cleared away: %s", error)
    return _result(site, candidate, previous, goldens, requests)


def _live_twin(site: Site, candidate: Deployment, key: str | None) -> Deployment | None:
    """The live deployment, if the candidate would change nothing."""
    live = site.state.live
    return live if live and _differ_by_key_at_most(live, candidate) and site.key(live) == key else None


def _differ_by_key_at_most(one: Deployment, other: Deployment) -> bool:
    return one.model_copy(update={"number": other.number, "keyed": other.keyed}) == other


def _already_live(attempt: _Attempt, live: Deployment, requests: Sequence[Recorded]) -> Deployed:
    attempt.step("smoke test")
    return _result(attempt.site, live, live, _smoke_test(attempt.site, live, requests, rewriters=True), requests)


def _verify(site: Site, manifest: Manifest) -> None:
    if faults := site.faults(manifest):
        raise Refused(
            "\n  ".join(["the target's files differ from the manifest; `release upload` repairs them", *faults])
        )


def _smoke_test(site: Site, deployment: Deployment, requests: Sequence[Recorded], rewriters: bool) -> Replay:
    goldens = site.confirm(deployment, rewriters)
    with site.client(deployment, at_front=True) as client:
        checks.replay_requests(client, requests)
    return goldens


def _current_key(site: Site) -> str | None:
    return site.key(site.state.stack[-1]) if site.state.stack else None


@contextmanager
def _attempt(site: Site, action: Action, release: str) -> Iterator[_Attempt]:
    """Whatever goes wrong inside, Ctrl-C included, users are left with what the state says is live."""
    attempt = _Attempt(site, action, release)
    try:
        yield attempt
    except LabError as error:
        refusal = Event(action=action, release=release, outcome="refused", step=attempt.name)
        site.state = site.state.model_copy(update={"pending": refusal})
        message = f'the {action} failed at the step "{attempt.name}": {error}\n{_restore(site)}'
        raise StepFailed(attempt.name, message) from None
    except BaseException:
        with suppress(LabError):
            site.settle()
        raise


def _restore(site: Site) -> str:
    live = site.state.live
    try:
        site.settle()
        if live is None:
            return "Nothing was live before, and nothing is running."
        site.confirm(live)
    except LabError as error:
        return f"RESTORING FAILED TOO, so users may have no service: {error}\nRun `release status {site.name}`."
    return f"{live.release[:12]} is live as before, and answers its golden texts correctly."


def _result(
    site: Site, live: Deployment, previous: Deployment | None, goldens: Replay, requests: Sequence[Recorded]
) -> Deployed:
    return Deployed(
        digest=live.release,
        url=site.url(live.settings),
        path=str(site.layout.release(live.release)),
        previous=previous.release if previous else None,
        changed=previous != live,
        goldens=goldens,
        requests=len(requests),
    )
