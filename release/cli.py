"""The `release` command."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Exit, Option

from labcore import console
from labcore.console import Json, Session
from serving.options import API_KEY_VARIABLE, check_api_key

if TYPE_CHECKING:
    from release.deploy import Deployed
    from release.operations import Preview, Status
    from release.site import Site
    from serving.manifest import Manifest

app = console.group("Ship exactly what the lab graded, and take it back. It reads lab.toml and manifest.lock here.")

TargetName = Annotated[str, Argument(metavar="TARGET", help="A table under [targets] in lab.toml, or `local`.")]
DryRun = Annotated[bool, Option("--dry-run", help="Say what would happen, and change nothing.")]

_MANIFEST = Path("manifest.lock")
_EVENTS_SHOWN = 10


@app.command()
def promote(
    detector: Annotated[
        str | None, Option(help="The default pipeline's. With none in lab.toml, it has no guards.")
    ] = None,
    rewriter: Annotated[str | None, Option(help="Its rewriter, likewise.")] = None,
    guard: Annotated[list[str] | None, Option(metavar="NAME", help="Its guards, likewise.")] = None,
    waive: Annotated[list[str] | None, Option(metavar="GATE=REASON", help="Let a gate fail, on record.")] = None,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Check the gates, and write manifest.lock."""
    with console.session(as_json) as session:
        from labcore.engine.errors import BadInput
        from release.promote import promote

        waivers = {gate.strip(): reason.strip() for gate, _, reason in (each.partition("=") for each in waive or ())}
        if not all(waivers.values()):
            raise BadInput('a waiver needs its reason: --waive "GATE=REASON"')
        manifest = promote(
            session.home,
            session.project,
            _MANIFEST,
            detector=detector,
            rewriter=rewriter,
            guards=guard or (),
            waivers=waivers,
            dry_run=dry_run,
        )
        done = f"{'Would write' if dry_run else 'Wrote'} {_MANIFEST}"
        print(manifest.text() if as_json else f"{render_manifest(manifest)}\n{done}\n", end="")


@app.command()
def verify(as_json: Json = False) -> None:
    """Hash every file of the promoted models against manifest.lock."""
    with console.session(as_json) as session:
        from release.promote import verify

        verified = verify(session.home, _promoted())
        session.show(verified, lambda v: f"{v.digest[:12]}: {v.files} files, {v.size / 1e6:,.0f} MB, all as promoted.")


@app.command()
def upload(target: TargetName, dry_run: DryRun = False, as_json: Json = False) -> None:
    """Copy what the target lacks, and hash it there. Run it again to resume, or to repair."""
    with _opened(target, as_json) as (session, site):
        from release import operations, upload

        if dry_run:
            return session.show(operations.preview_upload(session.home, site, _promoted()), _render_preview)
        uploaded = upload.upload(session.home, site, _promoted())
        return session.show(
            uploaded, lambda u: f"{u.digest[:12]} is verified in {u.path}. Sent {u.sent / 1e6:,.1f} MB."
        )


@app.command()
def deploy(
    target: TargetName,
    no_key: Annotated[bool, Option("--no-key", help=f"Drop the key that {API_KEY_VARIABLE} once set.")] = False,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Test the release on the target, and switch to it. On any failure, users keep the one that they had."""
    with _opened(target, as_json) as (session, site):
        from release import checks, deploy, lines, operations

        manifest, file = _promoted(), session.project.release.requests
        requests = lines.read_lines(file, checks.Recorded) if file else []
        if dry_run:
            return session.show(operations.preview_deploy(session.home, site, manifest), _render_preview)
        key: str | Literal[False] | None = False if no_key else check_api_key(os.environ.get(API_KEY_VARIABLE))
        return session.show(deploy.deploy(session.home, site, manifest, requests, key), render_deployed)


@app.command()
def rollback(target: TargetName, dry_run: DryRun = False, as_json: Json = False) -> None:
    """Go back to the code, models and configuration that were live before."""
    with _opened(target, as_json) as (session, site):
        from release import deploy, operations

        if dry_run:
            return session.show(operations.preview_rollback(site), _render_preview)
        return session.show(deploy.rollback(site), render_deployed)


@app.command()
def status(target: TargetName, as_json: Json = False) -> None:
    """Show what is live, the history and any drift. Exits 1 if there is drift."""
    with _opened(target, as_json) as (session, site):
        from release.operations import status

        found = status(site, _MANIFEST)
        session.show(found, _render_status)
    raise Exit(1 if found.drift else 0)


@app.command()
def stop(target: TargetName, dry_run: DryRun = False, as_json: Json = False) -> None:
    """Answer the requests in flight, and stop."""
    with _opened(target, as_json) as (session, site):
        from release import operations

        if dry_run:
            return session.show(operations.preview_stop(site), _render_preview)
        return session.show(operations.stop(site), _render_status)


@app.command()
def start(
    target: TargetName,
    unless_stopped: Annotated[
        bool, Option("--unless-stopped", help="For cron: respect a stop, and seek no drift.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Start the live release again, after a stop, a crash or a reboot."""
    with _opened(target, as_json) as (session, site):
        from release.operations import start

        found = start(site, unless_stopped)
        session.show(found, _render_status)
    raise Exit(1 if found.drift else 0)


def main() -> None:
    console.run(app, "release")


def render_manifest(manifest: Manifest) -> str:
    lines = [f"Release {manifest.digest}"]
    for name, pipeline in manifest.pipelines.items():
        models = (f"{manifest.models[each].name} {each[:12]}" for each in pipeline.models)
        lines.append(f"  pipeline {name}{' (the default)' * (name == manifest.default)}: {', '.join(models)}")
    if isinstance(manifest.backed_by, str):
        lines.append(f"  backed by {manifest.backed_by}")
    else:
        lines += [f"  {b.gate}: {b.finding}{f'. WAIVED: {b.waived}' if b.waived else ''}" for b in manifest.backed_by]
    return "\n".join(map(console.printable, lines))


def render_deployed(deployed: Deployed) -> str:
    goldens = deployed.goldens
    bits = (
        "the same bits as in the lab" if goldens.same_bits else f"other bits, at most {goldens.max_difference:.2g} off"
    )
    before = f", in place of {deployed.previous[:12]}" if deployed.changed and deployed.previous else ""
    return (
        f"{deployed.digest[:12]} {'is' if deployed.changed else 'was already'} live at {deployed.url}{before}\n"
        f"  {goldens.texts} golden texts: no flip, and {bits}"
        + (f"\n  {deployed.requests} recorded requests keep their shape" if deployed.requests else "")
        + "".join(f"\n  not tested: {each}" for each in deployed.skipped)
    )


@contextmanager
def _opened(target: str, as_json: bool) -> Iterator[tuple[Session, Site]]:
    with console.session(as_json) as session:
        from release.site import open_site

        with open_site(session.home, session.project, target) as site:
            yield session, site


def _promoted() -> Manifest:
    from serving.manifest import Manifest

    return Manifest.read(_MANIFEST)


def _render_preview(preview: Preview) -> str:
    return (
        "\n  ".join(["A real run would:", *preview.changes])
        if preview.changes
        else "Nothing that can be seen here would change."
    )


def _render_status(status: Status) -> str:
    live = (
        f"{status.digest[:12]} is live at {status.url}, with: {', '.join(status.pipelines)}"
        if status.digest
        else "Nothing is live."
    )
    events = [
        [f"{each.time:%Y-%m-%d %H:%M}", each.action, each.release[:12], each.outcome, each.step or "", each.by]
        for each in status.history[-_EVENTS_SHOWN:]
    ]
    return "\n".join(
        [
            live,
            *([f"{status.stopped[:12]} is stopped, and `release start` brings it back."] if status.stopped else []),
            *([f"A rollback would go to {status.rollback_to[:12]}."] if status.rollback_to else []),
            *(["Another command is at work on it."] if status.busy else []),
            *(f"DRIFT: {console.printable(each)}" for each in status.drift),
            *(f"Not yet deployed, {each}" for each in status.undeployed),
            *(["", console.table([["time (UTC)", "", "release", "", "at", "by"], *events], left=6)] if events else []),
        ]
    )
