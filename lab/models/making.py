"""Making a bundle in the store: from a model's files, or from another bundle.

The converters are imported where they are used, since torch takes seconds to import.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from tokenizers import Tokenizer

from guards.settings import GuardSettings, GuardSpec
from lab.models.head import Head
from lab.models.prompts import changed_settings, rewriter_settings
from lab.models.settings_file import Overrides
from lab.models.tuning import Tuning
from labcore.engine.bundle import SOURCE, TOKENIZER, TUNING, Bundle, Kind, Manifest, Origin, hash_folder
from labcore.engine.completions import Endpoint
from labcore.engine.errors import BadInput, Unavailable
from labcore.engine.hardware import release_memory
from labcore.engine.restyle import Rates
from labcore.engine.rewriter import Local, Remote, RewriterSettings, RewriterSpec, Rules
from labcore.engine.settings import ZeroShot
from labcore.engine.values import Value
from labcore.engine.windows import Splitter
from labcore.engine.writers import GENERATE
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
    tuning: Tuning | None = None,
) -> Bundle:
    from lab.models.convert import convert
    from lab.models.embedder import convert_embedder
    from lab.models.generator import convert_rewriter
    from lab.models.language import convert_language_model
    from lab.models.readers import convert_judge, convert_student

    converters: dict[Kind, Callable[[Path], Bundle]] = {
        "detector": lambda draft: convert(folder, origin, overrides or Overrides(), tuning, draft),
        "rewriter": lambda draft: convert_rewriter(folder, origin, overrides or Overrides(), tuning, draft),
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
    *,
    settings: Value | None = None,
    tuning: Tuning | None = None,
) -> Bundle:
    """From a transformers model in memory."""
    with home.scratch() as folder:
        model.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        overrides = Overrides(settings.model_dump()) if settings else None
        aligner = (lambda: embedder) if embedder else None
        return import_model(home, kind, folder, origin, overrides, good_label, embedder=aligner, tuning=tuning)


def store_server(home: Home, endpoint: Endpoint, overrides: Overrides) -> Bundle:
    """A rewriter behind an OpenAI-compatible server."""
    with overrides.checked():
        spec = RewriterSpec(signature=Remote(**dict(endpoint)), settings=rewriter_settings(overrides, chat=True))
    return _without_graph(home, spec, Origin(model=endpoint.model), None)


def store_rules(home: Home, rates: Rates, tuning: Tuning) -> Bundle:
    spec = RewriterSpec(signature=Rules(rates=rates), settings=RewriterSettings())
    return _without_graph(home, spec, Origin(model="rules"), tuning)


def store_head(home: Home, backbone: Path, origin: Origin, head: Head, settings: Overrides, tuning: Tuning) -> Bundle:
    from lab.models.convert import convert_head

    return _kept(home, lambda draft: convert_head(backbone, origin, head, settings, tuning, draft))


def store_zero_shot(
    home: Home,
    method: ZeroShot,
    located: Sequence[tuple[Path, Origin]],
    settings: Overrides,
    tuning: Tuning | None = None,
) -> Bundle:
    from lab.models.zero_shot import convert_zero_shot

    return _kept(home, lambda draft: convert_zero_shot(method, located, settings, tuning, draft))


def store_distance(
    home: Home,
    folder: Path,
    base: Path,
    origin: Origin,
    settings: Overrides,
    tuning: Tuning | None = None,
    layers: int | None = None,
) -> Bundle:
    from lab.models.distance import import_distance

    return _kept(home, lambda draft: import_distance(folder, base, origin, settings, tuning, draft, layers))


def store_probe(home: Home, backbone: Path, origin: Origin, head: Head) -> Bundle:
    from lab.models.readers import convert_probe

    return _kept(home, lambda draft: convert_probe(backbone, origin, head, draft))


def with_settings(home: Home, bundle: Bundle, overrides: Overrides, tuning: Tuning | None = None) -> Bundle:
    """A new detector with the same weights."""
    spec = overrides.apply(bundle.spec.signature, bundle.settings.model_dump())
    bundle.verify()
    Splitter(Tokenizer.from_file(str(bundle.path / TOKENIZER)), spec.settings.windows)
    scoring = {"ai_labels", "normalisation", "windows", "calibration"}
    moved = spec.settings.model_dump(include=scoring) != bundle.settings.model_dump(include=scoring)
    if not tuning and moved and (own := Tuning.of(bundle)).humans:
        tuning = own.model_copy(update={"humans": ()})  # they were scores of another scale
    return derive(home, bundle, spec, [TUNING], tuning.write) if tuning else derive(home, bundle, spec)


def with_rewriter_settings(home: Home, bundle: Bundle, overrides: Overrides) -> Bundle:
    """A new rewriter with the same weights."""
    spec = bundle.spec_of("rewriter", RewriterSpec)
    signature, settings = spec.signature, changed_settings(overrides, spec.settings.model_dump())
    if isinstance(signature, Local) and settings.prompt and settings.prompt != spec.settings.prompt:
        from lab.models.generator import render
        from lab.models.pretrained import load_tokenizer

        template = render(settings.prompt, load_tokenizer(bundle.verified_source()))
        signature = signature.model_copy(update={"template": template})
    with overrides.checked():
        return derive(home, bundle, RewriterSpec(signature=signature, settings=settings))


def quantised_rewriter(home: Home, bundle: Bundle) -> Bundle:
    from lab.models.quantise import quantise

    spec = bundle.spec_of("rewriter", RewriterSpec)
    if not isinstance(spec.signature, Local) or spec.signature.quantised_from:
        raise BadInput("--quantise takes a rewriter that the lab runs itself, and that is not quantised already")
    spec = spec.model_copy(update={"signature": spec.signature.model_copy(update={"quantised_from": bundle.digest})})
    graph = bundle.path / bundle.manifest.graphs[GENERATE]
    return derive(home, bundle, spec, [graph.name, f"{graph.name}.data"], lambda draft: quantise(graph, draft))


def with_guard_settings(home: Home, bundle: Bundle, settings: GuardSettings) -> Bundle:
    return derive(home, bundle, bundle.spec_of("guard", GuardSpec).model_copy(update={"settings": settings}))


def quantised(home: Home, bundle: Bundle) -> Bundle:
    from lab.models.int8 import to_int8

    spec = bundle.spec_of("guard", GuardSpec)
    if spec.signature.quantised:
        return bundle
    spec = spec.model_copy(update={"signature": spec.signature.model_copy(update={"quantised": True})})
    replaced = [name for name in bundle.manifest.files if name.startswith(bundle.graph.name)]
    return derive(home, bundle, spec, replaced, lambda draft: to_int8(bundle.graph, draft))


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


def _without_graph(home: Home, spec: RewriterSpec, origin: Origin, tuning: Tuning | None) -> Bundle:
    def make(draft: Path) -> Bundle:
        if tuning:
            tuning.write(draft)
        stored = spec.model_dump(mode="json")
        manifest = Manifest(
            kind="rewriter", graphs={}, files=hash_folder(draft), spec=stored, origin=origin, source_files={}
        )
        return Bundle.seal(draft, manifest)

    return _kept(home, make)


def _kept(home: Home, make: Callable[[Path], Bundle]) -> Bundle:
    with home.scratch() as draft:
        try:
            bundle = home.models.keep(make(draft))
        except SafetensorError as error:  # it has its own type for the disk's errors
            raise Unavailable(f"cannot write a model in {home.path}: {error}") from None
    release_memory()
    return bundle
