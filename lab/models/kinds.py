"""The type of each kind of bundle's settings."""

from labcore.engine.bundle import Bundle, Kind
from labcore.engine.settings import DetectorSpec
from labcore.engine.surprisal import LanguageSpec

Spec = DetectorSpec | LanguageSpec

_SPECS: dict[Kind, type[Spec]] = {"detector": DetectorSpec, "language-model": LanguageSpec}


def spec_of(bundle: Bundle) -> Spec:
    return bundle.spec_of(bundle.manifest.kind, _SPECS[bundle.manifest.kind])
