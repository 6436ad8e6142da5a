"""Copying a folder to a target. It appears there only after every file has been hashed on the target itself."""

import io
import logging
import tarfile
from collections.abc import Collection, Mapping
from pathlib import PurePosixPath

from labcore.engine.bundle import differences
from labcore.engine.errors import Refused
from release.host import Host
from release.payload import Payload

log = logging.getLogger(__name__)

_SMALL = 200_000  # bytes; smaller files travel together


def hashes(host: Host, folder: PurePosixPath) -> dict[str, str]:
    """Of everything under a folder. A link or the like has no hash, and so never matches."""
    script = """
        [ -d "$1" ] || exit 0; cd "$1"
        find . -type f -print0 | xargs -0 -r sha256sum --zero --
        find . ! -type f ! -type d -printf 'none  %p\\0'
    """
    lines = (line.partition("  ./") for line in host.text(script, folder).split("\0") if line)
    return {name: sha256 for sha256, _, name in lines}


def faults(host: Host, folder: PurePosixPath, recorded: Mapping[str, str]) -> list[str]:
    return differences(recorded, hashes(host, folder))


def transfer(host: Host, payload: Payload, place: PurePosixPath, held: Mapping[str, PurePosixPath]) -> int:
    """Returns the bytes that were sent. `held` says where the target may already have a file with some hash."""
    draft, recorded = place.with_name(f".{place.name}"), {name: file.sha256 for name, file in payload.files.items()}
    if host.holds('[ -d "$1" ]', place) and not faults(host, place, recorded):
        return 0
    sent = 0
    for first_try in (True, False):
        sent += _fill(host, payload, draft, held if first_try else {})
        found = hashes(host, draft)
        if not (wrong := [name for name in {*found, *recorded} if found.get(name) != recorded.get(name)]):
            # Copies, and not links: damage to one release must not reach the one that a rollback needs.
            host.run(
                'sync -f "$1"; rm -rf "$2.old"; [ ! -e "$2" ] || mv -T "$2" "$2.old"; mv -T "$1" "$2"; rm -rf "$2.old"',
                draft,
                place,
            )
            return sent
        host.run('cd "$1"; shift; rm -f -- "$@"', draft, *wrong)
    raise Refused("\n  ".join(["these files arrived wrong twice", *differences(recorded, found)]))


def archive(contents: Mapping[str, bytes]) -> bytes:
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as tar:
        for name, content in contents.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


def _fill(host: Host, payload: Payload, draft: PurePosixPath, held: Mapping[str, PurePosixPath]) -> int:
    """Complete each file of the draft, from where an earlier upload stopped."""
    listing = host.text("""mkdir -p "$1"; find "$1" -type f -printf '%s %P\\0'""", draft)
    sizes = {name: int(size) for size, _, name in (line.partition(" ") for line in listing.split("\0") if line)}
    wanted = {name: file for name, file in payload.files.items() if sizes.get(name, -1) < file.size}
    small = {name: b"".join(payload.chunks(name, 0)) for name, file in wanted.items() if file.size <= _SMALL}
    host.run('tar -x -m --no-same-owner -C "$1"', draft, stdin=[archive(small)])
    sent = sum(map(len, small.values()))
    for name in wanted.keys() - small.keys():
        file, done = wanted[name], sizes.get(name, 0)
        host.run('mkdir -p "$1"', (draft / name).parent)
        if file.sha256 in held and host.holds('[ -f "$1" ]', held[file.sha256]):
            host.run('cp --reflink=auto "$1" "$2"', held[file.sha256], draft / name)
        else:
            log.info("Sending %s, %.0f MB", PurePosixPath(name).name, (file.size - done) / 1e6)
            host.run('cat >>"$1"', draft / name, stdin=payload.chunks(name, done))
            sent += file.size - done
    return sent


def remove_others(host: Host, folder: PurePosixPath, kept: Collection[str]) -> None:
    if others := [name for name in names_in(host, folder) if name not in kept]:
        host.run('cd "$1"; shift; rm -rf -- "$@"', folder, *others)


def names_in(host: Host, folder: PurePosixPath) -> list[str]:
    """Without drafts, which an upload may yet resume."""
    return host.text('[ ! -d "$1" ] || ls -1 "$1"', folder).splitlines()
