"""Adding models to the store, and finding them by name.

bundle = add_model(home, "prod", "openai-community/roberta-base-openai-detector")
bundle = find_model(home, "prod")
"""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from lab import starter
from lab.models import making
from lab.models.head import HEAD, Head
from lab.models.hub import locate
from lab.models.settings_file import Overrides
from lab.models.tuning import Tuning
from lab.starter import guards
from labcore.engine.bundle import TUNING, Bundle, Kind
from labcore.engine.completions import Endpoint
from labcore.engine.errors import BadInput, Unavailable
from labcore.store.home import Home
from labcore.store.names import check_name, locked

log = logging.getLogger(__name__)

EMBEDDER, REWRITER = "minilm", "starter-rewriter"
_SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct", "12fd25f77366fa6b3b4b768ec3050bf629380bac"
USUAL = ("starter", "roberta-openai", "meaning", "readability")  # the others serve one command each


def _starter(home: Home) -> Bundle:
    head, settings = Head.read(starter.FOLDER / HEAD), Overrides.read(starter.SETTINGS)
    tuning = Tuning.model_validate_json((starter.FOLDER / TUNING).read_bytes())
    return making.store_head(home, *locate(starter.BACKBONE, starter.REVISION), head, settings, tuning)


def _pinned(kind: Kind, repository: str, commit: str, home: Home) -> Bundle:
    return making.import_model(home, kind, *locate(repository, commit), embedder=partial(find_model, home, EMBEDDER))


BUILT_IN: dict[str, Callable[[Home], Bundle]] = {
    "starter": _starter,
    "roberta-openai": partial(
        _pinned, "detector", "openai-community/roberta-base-openai-detector", "6cba99c003b711c7fe94f8a3aa2be35a792cb6fa"
    ),
    "smollm2": partial(_pinned, "language-model", *_SMOLLM2),
    REWRITER: lambda home: making.import_model(
        home, "rewriter", *locate(*_SMOLLM2), Overrides.read(starter.FOLDER / "rewriter.toml")
    ),
    EMBEDDER: partial(
        _pinned, "embedder", "sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
    ),
    "meaning-judge": partial(_pinned, "judge", "facebook/bart-large-mnli", "d7645e127eaf1aefc7862fd59a17a5aa8558b8ce"),
    "meaning-student": partial(
        _pinned, "guard", "cross-encoder/nli-deberta-v3-xsmall", "a150876415327c80daeff35ca6f68f5ed8cf5c24"
    ),
    "readability-student": lambda home: making.store_probe(
        home, *locate(guards.BACKBONE, guards.REVISION), Head.read(guards.HEAD)
    ),
    "meaning": lambda home: guards.Recipe.read("meaning").apply(home, find_model(home, "meaning-student")),
    "readability": lambda home: guards.Recipe.read("readability").apply(home, find_model(home, "readability-student")),
}


def add_model(
    home: Home,
    name: str,
    source: str | Path,
    *,
    kind: Kind = "detector",
    revision: str | None = None,
    ai_label: Sequence[str] = (),
    settings: Path | None = None,
    good_label: str | None = None,
    embedder: str = EMBEDDER,
    quantise: bool = False,
    replace: bool = False,
) -> Bundle:
    """Store a folder, a hub model, or a stored detector with other settings, under a name."""
    check_free(name)
    overrides = Overrides.read(settings, [ai_label] if isinstance(ai_label, str) else ai_label)
    if (ai_label and kind != "detector") or (settings and kind not in ("detector", "rewriter")):
        raise BadInput("--ai-label is for detectors, and --settings for detectors and rewriters")
    if quantise and kind != "rewriter":
        raise BadInput("--quantise is for rewriters")
    if (good_label or embedder != EMBEDDER) and kind not in ("judge", "guard"):
        raise BadInput("--good-label and --embedder are for judges and guards")
    source = str(source)
    stored = kind in ("detector", "rewriter") and not revision and (source in BUILT_IN or home.models.find(source))
    if stored and not (Path(source) / "config.json").exists():
        with_settings = making.with_settings if kind == "detector" else making.with_rewriter_settings
        bundle = with_settings(home, find_model(home, source), overrides)
    elif kind == "rewriter" and "://" in source:
        bundle = making.store_server(home, Endpoint.parse(source), overrides)
    else:
        aligner = partial(find_model, home, embedder)
        bundle = making.import_model(home, kind, *locate(source, revision), overrides, good_label, embedder=aligner)
    if quantise:
        bundle = making.quantised_rewriter(home, bundle)
    home.models.names.point(name, bundle.digest, replace)
    return bundle


def check_free(name: str) -> None:
    check_name(name)
    if name in BUILT_IN:
        raise BadInput(f'"{name}" is a built-in model. Choose another name.')


def find_model(home: Home, name: str) -> Bundle:
    """The bundle with this name or digest. A built-in model is installed on first use."""
    if bundle := home.models.find(name):
        return bundle
    if name in BUILT_IN:
        return install(home, name)
    known = ", ".join(sorted({*BUILT_IN, *home.models.names.all()}))
    raise Unavailable(f'there is no model named "{name}". There are: {known}\nAdd it with `lab models add`.')


def install(home: Home, name: str) -> Bundle:
    """Build a built-in model, unless a sound copy is stored."""
    if name not in BUILT_IN:
        raise BadInput(f'"{name}" is not built in. These are: {", ".join(BUILT_IN)}')
    with locked(home.models.path / f".installing-{name}"):
        try:
            if bundle := home.models.find(name):
                bundle.verify()
                return bundle
        except Unavailable:
            log.warning("The stored copy of %s is damaged, and will be replaced.", name)
        log.info("Installing %s. This downloads a model, and is done once.", name)
        bundle = BUILT_IN[name](home)
        home.models.names.point(name, bundle.digest, replace=True, private=True)
        return bundle
