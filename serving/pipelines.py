"""What a service serves: named pipelines, of which one is the default."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, Self

from guards.settings import GuardSpec
from labcore.engine.bundle import Bundle
from labcore.engine.errors import BadInput
from serving.manifest import MANIFEST, Manifest
from serving.rewriting.rewriter import require_meaning

DEFAULT = "default"


class UnknownPipeline(BadInput):
    def __init__(self, name: str, known: list[str], what: str = "") -> None:
        super().__init__(f"there is no pipeline {name[:100]!a}{what}. There are: {', '.join(known) or 'none'}")
        self.known = known


class Roles(Protocol):
    """A pipeline's models: by name in `lab.toml`, and by digest in a manifest."""

    @property
    def detector(self) -> str: ...

    @property
    def rewriter(self) -> str | None: ...

    @property
    def guards(self) -> tuple[str, ...]: ...


@dataclass(frozen=True)
class Guarded:
    rewriter: Bundle
    guards: tuple[Bundle, ...]

    def __post_init__(self) -> None:
        self.rewriter.require("rewriter")
        require_meaning(each.spec_of("guard", GuardSpec).signature for each in self.guards)


@dataclass(frozen=True)
class Pipelines:
    detectors: Mapping[str, Bundle]
    default: str = DEFAULT
    release: str | None = None  # its digest, if the files were verified against a manifest
    rewriters: Mapping[str, Guarded] = field(default_factory=dict)  # of the pipelines that have one

    @classmethod
    def of(
        cls, pipelines: Mapping[str, Roles], default: str, find: Callable[[str], Bundle], release: str | None = None
    ) -> Self:
        """Refuses a pipeline that could not be served."""
        detectors = {name: find(each.detector).require("detector") for name, each in pipelines.items()}
        rewriters = {
            name: Guarded(find(each.rewriter), tuple(map(find, each.guards)))
            for name, each in pipelines.items()
            if each.rewriter
        }
        return cls(detectors, default, release, rewriters)

    @classmethod
    def open(cls, folder: Path) -> Self:
        """A release's folder, or one bundle's."""
        if not (folder / MANIFEST).exists():
            return cls({DEFAULT: Bundle.open(folder)})
        manifest = Manifest.read(folder / MANIFEST)
        bundles = manifest.verified_bundles(folder)
        return cls.of(manifest.pipelines, manifest.default, bundles.__getitem__, manifest.digest)

    def resolve(self, name: str | None) -> str:
        if name and name not in self.detectors:
            raise UnknownPipeline(name, sorted(self.detectors))
        return name or self.default

    def resolve_rewriter(self, name: str | None) -> str:
        if (found := name or self.default) not in self.rewriters:
            raise UnknownPipeline(found, sorted(self.rewriters), " with a rewriter")
        return found
