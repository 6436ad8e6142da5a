"""Adding a user's model to the store.

bundle = add_model(home, "prod", "openai-community/roberta-base-openai-detector")
"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from lab.models import making
from lab.models.catalogue import BUILT_IN, EMBEDDER, check_free, find_model
from lab.models.hub import OOD_HEAD, base_of, locate
from lab.models.settings_file import Overrides
from labcore.engine.bundle import Bundle, Kind, Origin
from labcore.engine.completions import Endpoint
from labcore.engine.errors import BadInput
from labcore.engine.settings import ZeroShot
from labcore.store.home import Home


def add_model(
    home: Home,
    name: str,
    source: str | Path,
    *,
    kind: Kind = "detector",
    revision: str | None = None,
    ai_label: Sequence[str] = (),
    settings: Path | None = None,
    method: ZeroShot | None = None,
    observer: str | Path | None = None,
    base: str | Path | None = None,
    good_label: str | None = None,
    embedder: str = EMBEDDER,
    quantise: bool = False,
    replace: bool = False,
) -> Bundle:
    """Store a folder, a hub model, a server's model, or a stored model with other settings, under a name."""
    check_free(name)
    source, overrides = str(source), Overrides.read(settings, [ai_label] if isinstance(ai_label, str) else ai_label)
    stored = kind in ("detector", "rewriter") and not (revision or method) and _is_stored(home, source)
    applies = {
        "--ai-label and --method are for detectors": kind == "detector" or not (ai_label or method),
        "--settings is for detectors and rewriters": kind in ("detector", "rewriter") or not settings,
        "--observer goes with --method": method or not observer,
        "--base is for an edit detector's files": (kind == "detector" and not stored and not method) or not base,
        "--good-label and --embedder are for judges and guards": kind in ("judge", "guard")
        or not (good_label or embedder != EMBEDDER),
        "--quantise is for rewriters": kind == "rewriter" or not quantise,
    }
    if misplaced := [rule for rule, holds in applies.items() if not holds]:
        raise BadInput(misplaced[0])

    if stored:
        with_settings = making.with_settings if kind == "detector" else making.with_rewriter_settings
        bundle = with_settings(home, find_model(home, source), overrides)
    elif method:
        located = [locate(source, revision), *([_pinned(observer)] if observer else [])]
        bundle = making.store_zero_shot(home, method, located, overrides)
    elif kind == "rewriter" and "://" in source:
        bundle = making.store_server(home, Endpoint.parse(source), overrides)
    else:
        folder, origin = locate(source, revision)
        if kind == "detector" and (base or (folder / OOD_HEAD).exists()):
            weights, below = _pinned(base or base_of(folder) or folder)
            origin = origin if weights == folder else Origin.of_several([origin, below])
            bundle = making.store_distance(home, folder, weights, origin, overrides)
        else:
            aligner = partial(find_model, home, embedder)
            bundle = making.import_model(home, kind, folder, origin, overrides, good_label, embedder=aligner)
    if quantise:
        bundle = making.quantised_rewriter(home, bundle)
    home.models.names.point(name, bundle.digest, replace)
    return bundle


def _is_stored(home: Home, source: str) -> bool:
    has_files = any((Path(source) / file).exists() for file in ("config.json", OOD_HEAD))
    return not has_files and bool(source in BUILT_IN or home.models.find(source))


def _pinned(source: str | Path) -> tuple[Path, Origin]:
    """A second model takes its commit as NAME@COMMIT."""
    name, _, revision = (str(source), "", "") if Path(source).is_dir() else str(source).partition("@")
    return locate(name, revision or None)
