"""What `lab models` says about a model."""

from pathlib import Path
from typing import Self

from pydantic import SerializeAsAny

from lab.models.catalogue import BUILT_IN
from lab.models.kinds import spec_of
from labcore.engine.bundle import Bundle, Origin, Parts
from labcore.engine.settings import DetectorSettings
from labcore.engine.values import Value
from labcore.store.home import Home


class Model(Value):
    name: str
    kind: str
    digest: str
    path: Path
    parts: Parts
    origin: Origin
    signature: SerializeAsAny[Value]
    settings: SerializeAsAny[Value]

    @classmethod
    def of(cls, name: str, bundle: Bundle) -> Self:
        spec = spec_of(bundle)
        return cls(
            name=name,
            kind=bundle.manifest.kind,
            digest=bundle.digest,
            path=bundle.path,
            parts=bundle.parts,
            origin=bundle.manifest.origin,
            signature=spec.signature,
            settings=spec.settings,
        )


class DetectorModel(Model):
    settings: DetectorSettings


class Listing(Value):
    models: list[Model]
    not_installed: tuple[str, ...] = ()


def list_models(home: Home) -> Listing:
    names = home.models.names.all()
    models = [Model.of(name, bundle) for name in names if (bundle := home.models.find(name))]
    return Listing(models=models, not_installed=tuple(name for name in BUILT_IN if name not in names))
