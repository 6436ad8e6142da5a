"""Writing `manifest.lock`, and checking a store against it.

manifest = promote(home, project, Path("manifest.lock"))
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from labcore.engine.bundle import Bundle, Kind, Origin
from labcore.engine.errors import BadInput, Refused, Unavailable
from labcore.engine.values import Value
from labcore.store import project as settings
from labcore.store.atomic import write_text
from labcore.store.home import Home
from labcore.store.project import Project
from labcore.store.runs import Runs
from release import goldens
from release.gates import Case
from release.lines import read_lines
from release.payload import verified_models
from release.pipelines import choose_pipelines
from release.site import LOCAL, open_site
from serving.manifest import File, Manifest, Model, Pipeline
from serving.pipelines import Pipelines


class Verified(Value):
    digest: str
    files: int
    size: int


def promote(
    home: Home,
    project: Project,
    out: Path,
    *,
    detector: str | None = None,
    rewriter: str | None = None,
    guards: Sequence[str] = (),
    waivers: Mapping[str, str] | None = None,
    dry_run: bool = False,
) -> Manifest:
    """`detector`, `rewriter` and `guards` take the place of the default pipeline's."""
    wanted, default = choose_pipelines(project, detector, rewriter, guards)
    found = _find(home, wanted)
    Pipelines.of(wanted, default, found.__getitem__)  # refuses what could not be served
    pipelines = {name: _by_digest(each, found) for name, each in wanted.items()}
    bundles, names = {each.digest: each for each in found.values()}, {each.digest: name for name, each in found.items()}
    compares = project.gates.parity or project.gates.margin is not None
    live, promoted = (_live(home, project), _promoted(out)) if compares else (None, None)
    backing = Case(home, project.gates, pipelines, bundles, names, live, promoted).backing(waivers or {})

    tolerance, file = project.release.tolerance, project.release.goldens
    own = [each.text for each in read_lines(file, goldens.OwnGolden)] if file else []
    manifest = Manifest(
        backed_by=tuple(backing) or "nothing: no gate was set",
        default=default,
        pipelines=pipelines,
        tolerance=tolerance,
        models={digest: _model(names[digest], bundle, own, tolerance) for digest, bundle in bundles.items()},
    )
    if not dry_run:
        for digest in bundles:
            home.models.publish(digest)
        for run in {run for each in backing for run in each.runs}:
            Runs(home).publish(run)
        write_text(out, manifest.text())
    return manifest


def verify(home: Home, manifest: Manifest) -> Verified:
    verified_models(home, manifest)
    files = manifest.files().values()
    return Verified(digest=manifest.digest, files=len(files), size=sum(file.size for file in files))


def _find(home: Home, pipelines: Mapping[str, settings.Pipeline]) -> dict[str, Bundle]:
    roles: list[tuple[str, Kind]] = [(each.detector, "detector") for each in pipelines.values()]
    roles += [(guard, "guard") for each in pipelines.values() for guard in each.guards]
    roles += [(each.rewriter, "rewriter") for each in pipelines.values() if each.rewriter]
    found = {name: bundle.require(kind) for name, kind in roles if (bundle := home.models.find(name))}
    if missing := " ".join(dict.fromkeys(name for name, _ in roles if name not in found)):
        raise Unavailable(
            f"the store has no model named: {missing}\n"
            f"If it is built in, run `lab models install {missing}`. Otherwise add it with `lab models add`."
        )
    return found


def _by_digest(pipeline: settings.Pipeline, found: Mapping[str, Bundle]) -> Pipeline:
    return Pipeline(
        detector=found[pipeline.detector].digest,
        guards=tuple(found[guard].digest for guard in pipeline.guards),
        rewriter=found[pipeline.rewriter].digest if pipeline.rewriter else None,
    )


def _live(home: Home, project: Project) -> Manifest | None:
    targets = [project.release.live] if project.release.live else list(project.targets) or [LOCAL]
    if len(targets) > 1:
        raise BadInput("the gates need to know which target is production. Name it as `live` under [release].")
    with open_site(home, project, targets[0]) as site:
        return site.manifest(site.state.stack[-1].release) if site.state.stack else None


def _promoted(file: Path) -> Manifest | None:
    with suppress(Refused):  # an edited one is about to be replaced, and proves nothing
        return Manifest.read(file) if file.exists() else None
    return None


def _model(name: str, bundle: Bundle, own_goldens: Sequence[str], tolerance: float) -> Model:
    stored = bundle.manifest
    golden: dict[str, object] = {}
    if stored.kind == "guard":
        golden = {"golden_pairs": goldens.checked(bundle)}
    elif stored.kind == "detector":
        golden = {"goldens": goldens.scored(bundle, own_goldens, tolerance)}
    else:  # the others were verified as they were loaded
        bundle.verify()
    return Model.model_validate(
        {
            "name": name,
            "kind": stored.kind,
            "origin": Origin(model=stored.origin.model, revision=stored.origin.revision),
            "graphs": stored.graphs,
            "files": {
                file: File(sha256=each, size=(bundle.path / file).stat().st_size) for file, each in stored.files.items()
            },
            "spec": stored.spec,
            **golden,
        }
    )
