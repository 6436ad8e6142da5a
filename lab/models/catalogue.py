"""The built-in models, and finding a model by name.

bundle = find_model(home, "starter")
"""

import logging
import multiprocessing
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from guards.settings import RULES, GuardSpec
from lab import starter
from lab.models import making
from lab.models.head import HEAD, Head
from lab.models.hub import locate
from lab.models.settings_file import Overrides
from lab.models.tuning import Tuning
from lab.starter import guards
from labcore.engine.bundle import TUNING, Bundle, Kind
from labcore.engine.errors import BadInput, LabError, Unavailable
from labcore.engine.hardware import collect_garbage_seldom
from labcore.engine.settings import ZeroShot
from labcore.store.atomic import locked
from labcore.store.home import Home
from labcore.store.names import check_name
from labcore.store.starters import GUARDS, LANGUAGE_MODEL, REWRITER

log = logging.getLogger(__name__)

EMBEDDER = "minilm"
_ROBERTA = starter.BACKBONE, starter.REVISION
USUAL = ("starter", "roberta-openai", REWRITER, *GUARDS)  # the others serve one command each


def _starter(home: Home) -> Bundle:
    head = Head.read(starter.FOLDER / "starter" / HEAD)
    return making.store_head(home, *locate(*_ROBERTA), head, *_fitted("starter"))


def _starter_edits(home: Home) -> Bundle:
    folder = starter.FOLDER / "starter-edits"
    return making.store_distance(home, folder, *locate(*_ROBERTA), *_fitted(folder.name), starter.EDIT_LAYERS)


def _zero_shot(method: ZeroShot, home: Home) -> Bundle:
    return making.store_zero_shot(home, method, [locate(*each) for each in starter.ZERO_SHOT[method]], *_fitted(method))


def _fitted(name: str) -> tuple[Overrides, Tuning]:
    folder = starter.FOLDER / name
    return Overrides.read(folder / starter.SETTINGS), Tuning.model_validate_json((folder / TUNING).read_bytes())


def _pinned(kind: Kind, repository: str, commit: str, home: Home) -> Bundle:
    return making.import_model(home, kind, *locate(repository, commit), embedder=partial(find_model, home, EMBEDDER))


BUILT_IN: dict[str, Callable[[Home], Bundle]] = {
    "starter": _starter,
    "starter-edits": _starter_edits,
    **{method: partial(_zero_shot, method) for method in starter.ZERO_SHOT},
    "roberta-openai": partial(
        _pinned, "detector", "openai-community/roberta-base-openai-detector", "6cba99c003b711c7fe94f8a3aa2be35a792cb6fa"
    ),
    LANGUAGE_MODEL: partial(_pinned, "language-model", *starter.SMOLLM2_INSTRUCT),
    REWRITER: lambda home: making.import_model(
        home, "rewriter", *locate(*starter.SMOLLM2_INSTRUCT), Overrides.read(starter.FOLDER / "rewriter.toml")
    ),
    EMBEDDER: partial(
        _pinned, "embedder", "sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
    ),
    "meaning-judge": partial(_pinned, "judge", "facebook/bart-large-mnli", "d7645e127eaf1aefc7862fd59a17a5aa8558b8ce"),
    "meaning-student": partial(
        _pinned, "guard", "cross-encoder/nli-deberta-v3-xsmall", "a150876415327c80daeff35ca6f68f5ed8cf5c24"
    ),
    "readability-student": lambda home: making.store_probe(home, *locate(*_ROBERTA), Head.read(guards.HEAD)),
    "meaning": lambda home: guards.Recipe.read("meaning").apply(home, install(home, "meaning-student")),
    "readability": lambda home: guards.Recipe.read("readability").apply(home, install(home, "readability-student")),
}


def check_free(name: str) -> None:
    check_name(name)
    if name in BUILT_IN:
        raise BadInput(f'"{name}" is a built-in model. Choose another name.')


def check_before_training(home: Home, name: str, replace: bool) -> None:
    """A name that is in use is no error yet, since the same command may be making the same model again."""
    check_free(name)
    if home.models.names.digest(name) and not replace:
        log.warning('"%s" is in use. Unless this gives the same model, it will need --replace.', name)


def find_model(home: Home, name: str) -> Bundle:
    """The bundle with this name or digest. A built-in model is installed on first use."""
    if bundle := home.models.find(name):
        return bundle
    if name in BUILT_IN:
        return install(home, name)
    known = ", ".join(sorted({*BUILT_IN, *home.models.names.all()}))
    raise Unavailable(f'there is no model named "{name}". There are: {known}\nAdd it with `lab models add`.')


def install(home: Home, name: str) -> Bundle:
    """Build a built-in model, unless a sound and current copy is stored."""
    if name not in BUILT_IN:
        raise BadInput(f'"{name}" is not built in. These are: {", ".join(BUILT_IN)}')
    with locked(home.models.path / f".installing-{name}"):
        try:
            if (bundle := home.models.find(name)) and not _follows_old_rules(bundle):
                bundle.verify()
                return bundle
        except Unavailable:
            log.warning("The stored copy of %s is damaged, and will be replaced.", name)
        log.info("Installing %s. This downloads a model, and is done once.", name)
        bundle = BUILT_IN[name](home)
        home.models.names.point(name, bundle.digest, replace=True, private=True)
        return bundle


def _follows_old_rules(bundle: Bundle) -> bool:
    return bundle.manifest.kind == "guard" and bundle.spec_of("guard", GuardSpec).signature.rules < RULES


@contextmanager
def installing_meanwhile(home: Home, names: Sequence[str]) -> Iterator[None]:
    """In another process, since an export takes one core. Whoever needs one of them waits on its lock."""
    if not (missing := [name for name in names if not home.models.names.digest(name)]):
        yield
        return
    log.info("Installing %s meanwhile. This downloads models, and is done once.", ", ".join(missing))
    (process := multiprocessing.get_context("spawn").Process(target=_install_all, args=(home.path, missing))).start()
    try:
        yield
    finally:
        process.kill()  # what it leaves in the scratch folder is cleared by the next command
        process.join()


def _install_all(home: Path, names: Sequence[str]) -> None:
    collect_garbage_seldom()
    with suppress(LabError, OSError, KeyboardInterrupt):  # whoever needs the model will meet the same, and say so
        for name in names:
            install(Home(home), name)
