"""Making a bundle in the store: from a model's files, or from another bundle.

The converters are imported where they are used, since torch takes seconds to import.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from guards.settings import GuardSettings, GuardSpec
from lab.models.head import Head
from lab.models.settings_file import Overrides
from lab.models.tuning import Tuning
from labcore.engine.bundle import SOURCE, TOKENIZER, TUNING, Bundle, Kind, Origin, hash_folder
from labcore.engine.hardware import release_memory
from labcore.engine.values import Value
from labcore.engine.windows import Splitter
from labcore.store.atomic import share
from labcore.store.home import Home


def import_model(
    home: Home,
    kind: Kind,
    folder: Path,
    origin: Origin,
    overrides: Overrides | None = None,
    good_label: str | None = None,
    *,
    embedder: Callable[[], Bundle] | None = None,
) -> Bundle:
    from lab.models.convert import convert
    from lab.models.embedder import convert_embedder
    from lab.models.language import convert_language_model
    from lab.models.readers import convert_judge, convert_student

    converters: dict[Kind, Callable[[Path], Bundle]] = {
        "detector": lambda draft: convert(folder, origin, overrides or Overrides(), draft),
        "language-model": lambda draft: convert_language_model(folder, origin, draft),
        "embedder": lambda draft: convert_embedder(folder, origin, draft),
        "judge": lambda draft: convert_judge(folder, origin, good_label, embedder, draft),
        "guard": lambda draft: convert_student(folder, origin, good_label, embedder, draft),
    }
    return _kept(home, converters[kind])


def store_tuned(
    home: Home,
    kind: Kind,
    model: Any,
    tokenizer: Any,
    origin: Origin,
    good_label: str | None = None,
    embedder: Bundle | None = None,
) -> Bundle:
    """From a transformers model in memory."""
    with home.scratch() as folder:
        model.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        return import_model(
            home, kind, folder, origin, None, good_label, embedder=(lambda: embedder) if embedder else None
        )


def store_head(home: Home, backbone: Path, origin: Origin, head: Head, settings: Overrides, tuning: Tuning) -> Bundle:
    from lab.models.convert import convert_head

    return _kept(home, lambda draft: convert_head(backbone, origin, head, settings, tuning, draft))


def store_probe(home: Home, backbone: Path, origin: Origin, head: Head) -> Bundle:
    from lab.models.readers import convert_probe

    return _kept(home, lambda draft: convert_probe(backbone, origin, head, draft))


def with_settings(home: Home, bundle: Bundle, overrides: Overrides, tuning: Tuning | None = None) -> Bundle:
    """A new detector with the same weights."""
    spec = overrides.apply(bundle.spec.signature, bundle.settings.model_dump())
    bundle.verify()
    Splitter(Tokenizer.from_file(str(bundle.path / TOKENIZER)), spec.settings.windows)
    return derive(home, bundle, spec, [TUNING], tuning.write) if tuning else derive(home, bundle, spec)


def with_guard_settings(home: Home, bundle: Bundle, settings: GuardSettings) -> Bundle:
    return derive(home, bundle, bundle.spec_of("guard", GuardSpec).model_copy(update={"settings": settings}))


def quantised(home: Home, bundle: Bundle) -> Bundle:
    from lab.models.quantise import quantise

    spec = bundle.spec_of("guard", GuardSpec)
    if spec.signature.quantised:
        return bundle
    spec = spec.model_copy(update={"signature": spec.signature.model_copy(update={"quantised": True})})
    replaced = [name for name in bundle.manifest.files if name.startswith(bundle.graph.name)]
    return derive(home, bundle, spec, replaced, lambda draft: quantise(bundle.graph, draft))


def derive(
    home: Home,
    bundle: Bundle,
    spec: Value,
    replaced: Sequence[str] = (),
    write: Callable[[Path], None] = lambda draft: None,
) -> Bundle:
    """A bundle that shares another's files, but for those that `write` makes anew."""
    bundle.verify()
    bundle.verified_source()

    def make(draft: Path) -> Bundle:
        share(bundle.path, [name for name in bundle.manifest.files if name not in replaced], draft)
        share(bundle.path / SOURCE, bundle.manifest.source_files, draft / SOURCE)
        write(draft)
        changes = {"files": hash_folder(draft), "spec": spec.model_dump(mode="json")}
        return Bundle.seal(draft, bundle.manifest.model_copy(update=changes))

    return _kept(home, make)


def _kept(home: Home, make: Callable[[Path], Bundle]) -> Bundle:
    with home.scratch() as draft:
        bundle = home.models.keep(make(draft))
    release_memory()
    return bundle
