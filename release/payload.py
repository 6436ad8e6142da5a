"""Folders to put on a target: a release's files, and production's code."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Self

from labcore.engine.bundle import Bundle, Changed
from labcore.engine.errors import Refused, Unavailable
from labcore.engine.values import hash_bytes, hash_json
from labcore.store.home import Home
from serving.manifest import File, Manifest

_PRODUCTION = ("serving", "guards", "labcore.engine")
_CHUNK = 1 << 20


@dataclass(frozen=True)
class Payload:
    digest: str
    files: Mapping[str, File]
    contents: Mapping[str, Path | bytes]

    @classmethod
    def of_release(cls, home: Home, manifest: Manifest) -> Self:
        contents: dict[str, Path | bytes] = {name: text.encode() for name, text in manifest.texts().items()}
        for digest, bundle in verified_models(home, manifest).items():
            contents |= {f"models/{digest}/{name}": bundle.path / name for name in bundle.manifest.files}
        return cls(manifest.digest, manifest.files(), contents)

    @classmethod
    def of_code(cls) -> Self:
        contents = production_code()
        listed = {name: File(sha256=hash_bytes(each), size=len(each)) for name, each in contents.items()}
        return cls(digest_of_code({name: file.sha256 for name, file in listed.items()}), listed, contents)

    def chunks(self, name: str, offset: int) -> Iterator[bytes]:
        content = self.contents[name]
        if isinstance(content, bytes):
            yield content[offset:]
            return
        with content.open("rb") as file:
            file.seek(offset)
            yield from iter(lambda: file.read(_CHUNK), b"")


def digest_of_code(hashes: Mapping[str, str]) -> str:
    return hash_json(dict(hashes))


def production_code() -> dict[str, bytes]:
    """The packages that production runs, as they are installed here."""
    code = {"labcore/__init__.py": (files("labcore") / "__init__.py").read_bytes()}
    for package in _PRODUCTION:
        folder = Path(str(files(package)))
        code |= {
            f"{package.replace('.', '/')}/{file.relative_to(folder)}": file.read_bytes()
            for file in folder.rglob("*.py")
        }
    return dict(sorted(code.items()))


def verified_models(home: Home, manifest: Manifest) -> dict[str, Bundle]:
    """The manifest's bundles, with every file hashed."""
    bundles = find_models(home, manifest)
    with _changes_refused():
        for bundle in bundles.values():
            bundle.verify()
    return bundles


def find_models(home: Home, manifest: Manifest) -> dict[str, Bundle]:
    """From this home, or the team's store."""
    with _changes_refused():
        found = {digest: bundle for digest in manifest.models if (bundle := home.models.find(digest))}
    if missing := " ".join(model.name for digest, model in manifest.models.items() if digest not in found):
        raise Unavailable(
            f"the store lacks these models, as the manifest has them: {missing}\n"
            f"If they are built in, run `lab models install {missing}`. Otherwise name the team's store in lab.toml."
        )
    return found


@contextmanager
def _changes_refused() -> Iterator[None]:
    """To the lab a changed bundle is a missing tool. To a release it is a check that says no."""
    try:
        yield
    except Changed as error:
        raise Refused(str(error)) from None
