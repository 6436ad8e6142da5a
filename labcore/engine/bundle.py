"""A bundle: an immutable folder with all that decides a model's answers, named by one digest.

bundle = Bundle.open(folder)   # reads bundle.json and checks it against its digest
bundle.verify()                # hashes the files
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import ValidationError

from labcore.engine.errors import BadInput, Unavailable, problems
from labcore.engine.hardware import cores
from labcore.engine.settings import DetectorSettings, DetectorSpec
from labcore.engine.values import Value, hash_file, hash_json

FORMAT = 1
MANIFEST = "bundle.json"
TOKENIZER = "tokenizer.json"
TUNING = "tuning.json"
SOURCE = "source"  # the transformers model, which production does without

Kind = Literal["detector", "language-model", "embedder", "judge", "guard", "rewriter"]


class Changed(Unavailable):
    def __init__(self, path: Path, faults: list[str]) -> None:
        listed = "".join(f"\n  {fault}" for fault in faults)
        super().__init__(
            f"the bundle in {path} changed after it was made{listed}\nRestore the files, or add the model again."
        )


class Parts(Value):
    """The digest's four parts, which tell in what way two detectors differ."""

    weights: str
    text: str
    windows: str
    calibration: str


class Origin(Value):
    """Where the weights came from. It changes no answer, so the digest leaves it out."""

    model: str
    revision: str | None = None
    exported_with: Mapping[str, str] = {}

    @classmethod
    def of_several(cls, parts: Sequence[Self]) -> Self:
        revisions = " and ".join(each.revision for each in parts if each.revision)
        return cls(model=" and ".join(each.model for each in parts), revision=revisions or None)


class Manifest(Value):
    format: Literal[1] = 1
    kind: Kind = "detector"
    graphs: Mapping[str, str]
    files: Mapping[str, str]
    spec: Mapping[str, Any]  # a `signature` and `settings`, whose types belong to the kind
    origin: Origin
    source_files: Mapping[str, str]

    def text(self) -> str:
        stored = self.model_dump(mode="json")
        return json.dumps({"digest": hash_json(_parts(stored).model_dump()), **stored}, indent=2) + "\n"


@dataclass(frozen=True)
class Bundle:
    path: Path
    manifest: Manifest
    parts: Parts
    digest: str

    @classmethod
    def open(cls, path: Path) -> Self:
        file = path / MANIFEST
        try:
            stored = json.loads(file.read_bytes())
            if stored["format"] > FORMAT:
                raise Unavailable(f"{file} has format {stored['format']}, from a later paritylab. Upgrade to open it.")
            recorded = stored.pop("digest")
            manifest = Manifest.model_validate(stored)
            parts = _parts(stored)
        except FileNotFoundError:
            raise Unavailable(f"{path} is not a bundle: it has no {MANIFEST}") from None
        except ValidationError as error:
            raise Changed(path, [f"{MANIFEST}: edited\n{problems(error)}"]) from None
        except ValueError, KeyError, TypeError:
            raise Changed(path, [f"{MANIFEST}: damaged"]) from None
        if hash_json(parts.model_dump()) != recorded:
            raise Changed(path, [f"{MANIFEST}: edited"])
        return cls(path, manifest, parts, recorded)

    @classmethod
    def seal(cls, path: Path, manifest: Manifest) -> Self:
        """Make a bundle of a folder that already holds the manifest's files."""
        (path / MANIFEST).write_text(manifest.text())
        return cls.open(path)

    def require(self, kind: Kind) -> Self:
        if self.manifest.kind != kind:
            raise BadInput(f"the model {self.digest[:12]} is a {self.manifest.kind}, and this needs a {kind}")
        return self

    def spec_of[Spec: Value](self, kind: Kind, spec: type[Spec]) -> Spec:
        try:
            return spec.model_validate(self.require(kind).manifest.spec)
        except ValidationError as error:
            raise Unavailable(f"{self.path} has settings that this paritylab lacks\n{problems(error)}") from None

    @cached_property
    def spec(self) -> DetectorSpec:
        return self.spec_of("detector", DetectorSpec)

    @property
    def settings(self) -> DetectorSettings:
        return self.spec.settings

    @property
    def graph(self) -> Path:
        return self.path / self.manifest.graphs["score"]

    def verify(self) -> None:
        _verify(self.path, self.manifest.files, hash_folder(self.path))

    @contextmanager
    def verifying(self) -> Iterator[None]:
        """While the block loads its files, since hashing takes as long. A mismatch outranks the block's own error."""
        with ThreadPoolExecutor(1) as pool:
            verified = pool.submit(self.verify)
            try:
                yield
            finally:
                verified.result()

    def read(self, name: str) -> bytes:
        """One of its files, verified."""
        if hash_file(self.path / name) != self.manifest.files[name]:
            raise Changed(self.path, [f"{name}: changed"])
        return (self.path / name).read_bytes()

    def verified_source(self) -> Path:
        _verify(self.path / SOURCE, self.manifest.source_files, hash_tree(self.path / SOURCE))
        return self.path / SOURCE


def hash_folder(folder: Path) -> dict[str, str]:
    return {file.name: hash_file(file) for file in sorted(folder.glob("*")) if file.is_file() and file.name != MANIFEST}


def hash_tree(folder: Path) -> dict[str, str]:
    files = [file for file in sorted(folder.rglob("*")) if file.is_file()]
    with ThreadPoolExecutor(cores()) as pool:
        return dict(
            zip((file.relative_to(folder).as_posix() for file in files), pool.map(hash_file, files), strict=True)
        )


def differences(recorded: Mapping[str, str], found: Mapping[str, str]) -> list[str]:
    """A line for each file whose hash is not the recorded one."""
    return [
        f"{name}: {'missing' if name not in found else 'not part of it' if name not in recorded else 'changed'}"
        for name in sorted({*recorded, *found})
        if recorded.get(name) != found.get(name)
    ]


def _parts(stored: Mapping[str, Any]) -> Parts:
    # From the JSON as stored, so that a setting added in a later version leaves old digests alone.
    files, settings = dict(stored["files"]), dict(stored["spec"]["settings"])
    text = [files.pop(TOKENIZER, None), settings.pop("normalisation", None)]
    windows = settings.pop("windows", None)
    calibration = [settings, files.pop(TUNING, None)]
    weights = [stored["kind"], stored["graphs"], files, stored["spec"]["signature"]]
    return Parts(
        weights=hash_json(weights), text=hash_json(text), windows=hash_json(windows), calibration=hash_json(calibration)
    )


def _verify(folder: Path, recorded: Mapping[str, str], found: Mapping[str, str]) -> None:
    if faults := differences(recorded, found):
        raise Changed(folder, faults)
