"""Tests of a release's real models, run where it will be served: `python -m serving.selftest RELEASE_FOLDER`."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from guards.guard import FAILED
from guards.loading import load_guard
from guards.settings import GuardSpec
from labcore.engine.bundle import Bundle
from labcore.engine.detector import Detector, Score
from labcore.engine.errors import LabError
from labcore.engine.rewriter import Remote, RewriterSpec
from labcore.engine.writers import load_writer
from serving.manifest import MANIFEST, Manifest, Model
from serving.sample import BROKEN, INVENTED_SUBJECT, REWORDED, SOURCE


def failures(folder: Path) -> Iterator[str]:
    manifest = Manifest.read(folder / MANIFEST)
    for digest, bundle in manifest.verified_bundles(folder).items():
        model = manifest.models[digest]
        tests: dict[str, Callable[[Bundle], Iterator[str]]] = {
            "guard": partial(_guard, model=model),
            "rewriter": partial(_rewriter, model=model),
            "detector": _detector,
        }
        found = tests[model.kind](bundle)
        yield from (f"{model.name}: {failure}" for failure in found)
    if "torch" in sys.modules:
        yield "production's code imports torch"


def skipped(manifest: Manifest) -> Iterator[str]:
    """The tests that this release gives nothing to run on."""
    guards = (GuardSpec.model_validate(model.spec) for model in manifest.models.values() if model.kind == "guard")
    if not any(guard.signature.task == "meaning" for guard in guards):
        yield "that an invented subject is rejected, since the release has no guard of meaning"
    for model in manifest.models.values():
        if model.kind == "rewriter" and _is_remote(model):
            yield f"that one seed gives {model.name} the same drafts, since it runs on a server"


def _detector(bundle: Bundle) -> Iterator[str]:
    detector, texts = Detector.load(bundle), [SOURCE, f"{BROKEN} {REWORDED}"]
    together = detector.score(texts)
    if not all(isinstance(score, Score) for score in together):
        yield "it cannot score a plain sentence"
    elif together != [detector.score([text])[0] for text in texts]:
        yield "its scores depend on the batch on this machine"


def _rewriter(bundle: Bundle, model: Model) -> Iterator[str]:
    """A server is not in the release, and so is asked only once the service runs."""
    if not _is_remote(model):
        writer = load_writer(bundle)
        if writer.draft([SOURCE], 1, seed=0) != writer.draft([SOURCE], 1, seed=0):
            yield "one seed gives it different drafts on this machine"


def _is_remote(rewriter: Model) -> bool:
    return isinstance(RewriterSpec.model_validate(rewriter.spec).signature, Remote)


def _guard(bundle: Bundle, model: Model) -> Iterator[str]:
    guard = load_guard(bundle)
    same, invented = guard.check(SOURCE, [SOURCE, INVENTED_SUBJECT])
    yield from (reason.message for reason in invented.reasons if reason.kind in FAILED)
    if not same.passed:
        yield "it rejects an unchanged text"
    if guard.classifier.reader.task == "meaning" and invented.passed:
        yield "it passes a rewrite that invents a subject"
    for golden in model.golden_pairs:
        if guard.check(golden.source, [golden.rewrite])[0].passed != golden.passed:
            yield f'it {"rejects" if golden.passed else "passes"} "{golden.rewrite}", unlike in the lab'


def main() -> None:
    try:
        found = list(failures(Path(sys.argv[1])))
    except LabError as error:
        found = [str(error)]
    sys.exit("\n".join(found) or 0)


if __name__ == "__main__":
    main()
