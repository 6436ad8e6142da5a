"""`manifest.lock`: all that a release is, under one digest.

manifest = Manifest.read(folder / MANIFEST)
bundles = manifest.verified_bundles(folder)
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, ValidationError

from labcore.engine import bundle
from labcore.engine.bundle import Bundle, Kind, Origin
from labcore.engine.errors import Refused, Unavailable, problems
from labcore.engine.scale import Band
from labcore.engine.values import Value, hash_bytes, hash_json

MANIFEST = "manifest.lock"
FORMAT = 1

_DIGEST = r"^[0-9a-f]{64}$"


class File(Value):
    sha256: str = Field(pattern=_DIGEST)
    size: int


class Golden(Value):
    """What the lab made of a text."""

    text: str
    log_odds: float
    band: Band


class GoldenPair(Value):
    source: str
    rewrite: str
    passed: bool


class Model(Value):
    name: str
    kind: Kind
    origin: Origin
    graphs: Mapping[str, str]
    files: Mapping[str, File]
    spec: Mapping[str, Any]
    goldens: tuple[Golden, ...] = ()
    golden_pairs: tuple[GoldenPair, ...] = ()

    def bundle_json(self) -> str:
        """Without the lab's own parts: the source weights, and the versions that exported them."""
        files = {name: file.sha256 for name, file in self.files.items()}
        return bundle.Manifest(
            kind=self.kind, graphs=self.graphs, files=files, spec=self.spec, origin=self.origin, source_files={}
        ).text()


class Pipeline(Value):
    """By digest."""

    detector: str = Field(pattern=_DIGEST)
    guards: tuple[str, ...] = ()
    rewriter: str | None = Field(default=None, pattern=_DIGEST)

    @property
    def models(self) -> list[str]:
        return [self.detector, *filter(None, [self.rewriter]), *self.guards]


class Backing(Value):
    gate: str
    passed: bool
    finding: str
    runs: tuple[str, ...] = ()
    waived: str | None = None  # the reason


class Manifest(Value):
    format: Literal[1] = 1
    backed_by: tuple[Backing, ...] | Literal["nothing: no gate was set"]
    default: str
    pipelines: Mapping[str, Pipeline]
    tolerance: float  # for golden scores, in log-odds
    models: Mapping[str, Model]

    @property
    def digest(self) -> str:
        return hash_json(self._stored)

    def text(self) -> str:
        return json.dumps({"digest": self.digest, **self._stored}, indent=2) + "\n"

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls.parse(path.read_bytes(), str(path))
        except FileNotFoundError:
            raise Unavailable(f"there is no {path}. Write it with `release promote`.") from None

    @classmethod
    def parse(cls, content: bytes, where: str) -> Self:
        try:
            stored = json.loads(content)
            if stored["format"] > FORMAT:
                raise Unavailable(f"{where} has format {stored['format']}, from a later paritylab. Upgrade to use it.")
            if stored.pop("digest") != hash_json(stored):
                raise Refused(f"{where} was edited after it was promoted. Restore it, or promote again.")
            return cls.model_validate(stored)
        except ValidationError as error:
            raise Refused(f"{where} is not a manifest\n{problems(error)}") from None
        except ValueError, KeyError, TypeError:
            raise Refused(f"{where} is damaged. Restore it, or promote again.") from None

    def texts(self) -> dict[str, str]:
        """The files of a release's folder that the manifest itself gives."""
        own = {f"models/{digest}/{bundle.MANIFEST}": model.bundle_json() for digest, model in self.models.items()}
        return {MANIFEST: self.text(), **own}

    def files(self) -> dict[str, File]:
        """Every file of a release's folder."""
        files = {
            name: File(sha256=hash_bytes(text.encode()), size=len(text.encode())) for name, text in self.texts().items()
        }
        return files | {
            f"models/{digest}/{name}": file
            for digest, model in self.models.items()
            for name, file in model.files.items()
        }

    def verified_bundles(self, folder: Path) -> dict[str, Bundle]:
        """From a release's folder, if it holds exactly the manifest's files."""
        found = bundle.hash_tree(folder)
        if faults := bundle.differences({name: file.sha256 for name, file in self.files().items()}, found):
            raise Refused("\n  ".join([f"the release in {folder} differs from its manifest", *faults]))
        return {digest: Bundle.open(folder / "models" / digest) for digest in self.models}

    @property
    def _stored(self) -> dict[str, Any]:
        # Only what is set, so that a field added in a later version leaves old digests alone.
        return {"format": self.format, **self.model_dump(mode="json", exclude_unset=True)}
