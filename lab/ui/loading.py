"""Which of the page's detectors are in memory. It asks them all after each edit, so it keeps all that fit."""

import os
from dataclasses import dataclass, field

from lab.models.tuning import Tuning
from labcore.engine.bundle import Bundle
from labcore.engine.detector import Detector
from labcore.engine.hardware import release_memory
from labcore.engine.network import ExactNetwork
from labcore.engine.remembering import Remembering

MOST_BYTES = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 3


@dataclass(frozen=True)
class Loaded:
    detector: Detector
    tuning: Tuning


@dataclass
class _Weights:
    """One network, and by digest the detectors on it, which differ in settings such as their calibration."""

    size: int
    network: Remembering | None = None
    loaded: dict[str, Loaded] = field(default_factory=dict)

    def load(self, bundle: Bundle) -> Loaded:
        if bundle.digest not in self.loaded:
            detector = Detector.load(bundle, lambda _: self.network or Remembering(ExactNetwork(bundle.graph)))
            assert isinstance(detector.network, Remembering)
            self.network, self.loaded[bundle.digest] = detector.network, Loaded(detector, Tuning.of(bundle))
        return self.loaded[bundle.digest]


class Loader:
    """The main detector never leaves. Only one thread at a time may ask for the others."""

    def __init__(self, main: Bundle) -> None:
        self._kept: dict[str, _Weights] = {}
        self.load(main)

    def load(self, bundle: Bundle) -> Loaded:
        if (weights := bundle.parts.weights) not in self._kept:
            size = sum(file.stat().st_size for file in bundle.path.glob("*") if file.name in bundle.manifest.files)
            self._make_room(size)
            self._kept[weights] = _Weights(size)
        return self._kept[weights].load(bundle)

    def _make_room(self, size: int) -> None:
        while len(self._kept) > 1 and size + sum(each.size for each in self._kept.values()) > MOST_BYTES:
            self._kept.popitem()  # the page asks each in turn, so the latest is the last to be needed again
            release_memory()
