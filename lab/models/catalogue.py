"""Adding models to the store, and finding them by name.

bundle = add_model(home, "prod", "openai-community/roberta-base-openai-detector")
bundle = find_model(home, "prod")
"""

import logging
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

from tokenizers import Tokenizer

from lab import starter
from lab.models.head import HEAD, Head
from lab.models.hub import locate
from lab.models.settings_file import Overrides
from lab.models.tuning import Tuning
from labcore.engine.bundle import SOURCE, TOKENIZER, TUNING, Bundle, Kind, Origin
from labcore.engine.errors import BadInput, Unavailable
from labcore.engine.values import hash_file
from labcore.engine.windows import Splitter
from labcore.store.home import Home
from labcore.store.names import check_name, locked

log = logging.getLogger(__name__)


def _roberta_openai(home: Home) -> Bundle:
    commit = "6cba99c003b711c7fe94f8a3aa2be35a792cb6fa"
    return _import(home, "openai-community/roberta-base-openai-detector", commit, Overrides())


def _starter(home: Home) -> Bundle:
    head, settings = Head.read(starter.FOLDER / HEAD), Overrides.read(starter.SETTINGS)
    tuning = Tuning.model_validate_json((starter.FOLDER / TUNING).read_bytes())
    return store_head(home, *locate(starter.BACKBONE, starter.REVISION), head, settings, tuning)


def _smollm2(home: Home) -> Bundle:
    commit = "12fd25f77366fa6b3b4b768ec3050bf629380bac"
    return _import_language_model(home, "HuggingFaceTB/SmolLM2-135M-Instruct", commit)


BUILT_IN: dict[str, Callable[[Home], Bundle]] = {
    "starter": _starter,
    "roberta-openai": _roberta_openai,
    "smollm2": _smollm2,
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
    replace: bool = False,
) -> Bundle:
    """Store a folder, a hub model, or a stored model with other settings, under a name."""
    check_free(name)
    overrides = Overrides.read(settings, [ai_label] if isinstance(ai_label, str) else ai_label)
    source = str(source)
    stored = not revision and (source in BUILT_IN or home.models.find(source))
    if kind == "language-model":
        if overrides.values:
            raise BadInput("--ai-label and --settings are for detectors")
        bundle = _import_language_model(home, source, revision)
    elif stored and not (Path(source) / "config.json").exists():
        bundle = with_settings(home, find_model(home, source), overrides)
    else:
        bundle = _import(home, source, revision, overrides)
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
        home.models.names.point(name, bundle.digest, replace=True)
        return bundle


def with_settings(home: Home, bundle: Bundle, overrides: Overrides, tuning: Tuning | None = None) -> Bundle:
    """A new bundle with the same weights."""
    spec = overrides.apply(bundle.spec.signature, bundle.settings.model_dump())
    bundle.verify()
    bundle.verified_source()
    Splitter(Tokenizer.from_file(str(bundle.path / TOKENIZER)), spec.settings.windows)
    with home.scratch() as draft:
        (draft / SOURCE).mkdir()
        for name in [*bundle.manifest.files, *(f"{SOURCE}/{name}" for name in bundle.manifest.source_files)]:
            _share(bundle.path / name, draft / name)
        files = dict(bundle.manifest.files)
        if tuning:
            (draft / TUNING).unlink(missing_ok=True)  # it is a link to the other bundle's
            tuning.write(draft)
            files[TUNING] = hash_file(draft / TUNING)
        manifest = bundle.manifest.model_copy(update={"spec": spec.model_dump(mode="json"), "files": files})
        return home.models.keep(Bundle.seal(draft, manifest))


def store_head(home: Home, backbone: Path, origin: Origin, head: Head, settings: Overrides, tuning: Tuning) -> Bundle:
    from lab.models.convert import convert_head  # torch takes seconds to import

    with home.scratch() as draft:
        return home.models.keep(convert_head(backbone, origin, head, settings, tuning, draft))


def _import(home: Home, source: str, revision: str | None, overrides: Overrides) -> Bundle:
    folder, origin = locate(source, revision)
    from lab.models.convert import convert  # torch takes seconds to import

    with home.scratch() as draft:
        return home.models.keep(convert(folder, origin, overrides, draft))


def _import_language_model(home: Home, source: str, revision: str | None) -> Bundle:
    folder, origin = locate(source, revision)
    from lab.models.language import convert_language_model

    with home.scratch() as draft:
        return home.models.keep(convert_language_model(folder, origin, draft))


def _share(file: Path, place: Path) -> None:
    try:
        place.hardlink_to(file)
    except OSError:  # not every file system has hard links
        shutil.copyfile(file, place)
