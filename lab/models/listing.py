"""What `lab models` says about a model."""

from pathlib import Path
from typing import Self

from lab.models.catalogue import BUILT_IN
from labcore.engine.bundle import Bundle, Origin, Parts
from labcore.engine.settings import DetectorSettings, Signature
from labcore.engine.values import Value
from labcore.store.home import Home


class Model(Value):
    name: str
    kind: str
    digest: str
    path: Path
    parts: Parts
    origin: Origin
    signature: Signature
    settings: DetectorSettings

    @classmethod
    def of(cls, name: str, bundle: Bundle) -> Self:
        return cls(
            name=name,
            kind=bundle.manifest.kind,
            digest=bundle.digest,
            path=bundle.path,
            parts=bundle.parts,
            origin=bundle.manifest.origin,
            signature=bundle.spec.signature,
            settings=bundle.settings,
        )


class Listing(Value):
    models: list[Model]
    not_installed: tuple[str, ...] = ()


def list_models(home: Home) -> Listing:
    names = home.models.names.all()
    models = [Model.of(name, bundle) for name in names if (bundle := home.models.find(name))]
    return Listing(models=models, not_installed=tuple(name for name in BUILT_IN if name not in names))
