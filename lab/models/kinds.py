"""The type of each kind of bundle's settings."""

from guards.settings import GuardSpec
from lab.judges.settings import JudgeSpec
from labcore.engine.bundle import Bundle, Kind
from labcore.engine.embeddings import EmbedderSpec
from labcore.engine.rewriter import RewriterSpec
from labcore.engine.settings import DetectorSpec
from labcore.engine.surprisal import LanguageSpec

Spec = DetectorSpec | LanguageSpec | EmbedderSpec | JudgeSpec | GuardSpec | RewriterSpec

_SPECS: dict[Kind, type[Spec]] = {
    "detector": DetectorSpec,
    "language-model": LanguageSpec,
    "embedder": EmbedderSpec,
    "judge": JudgeSpec,
    "guard": GuardSpec,
    "rewriter": RewriterSpec,
}


def spec_of(bundle: Bundle) -> Spec:
    return bundle.spec_of(bundle.manifest.kind, _SPECS[bundle.manifest.kind])
