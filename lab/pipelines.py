"""What `lab serve` serves."""

from collections.abc import Sequence

from lab.distil.checking import BOTH
from lab.models.catalogue import REWRITER, find_model
from labcore.engine.errors import BadInput
from labcore.store.home import Home
from labcore.store.project import Pipeline, Project
from serving.pipelines import DEFAULT, Guarded, Pipelines


def served_pipelines(
    home: Home, project: Project, detector: str | None = None, rewriter: str | None = None, guards: Sequence[str] = ()
) -> Pipelines:
    """One of the models that are named, or else those of `lab.toml`, or else one of the starters."""
    named, default = project.pipelines, project.default_pipeline
    if guards and not rewriter:
        raise BadInput("--guard goes with --rewriter")
    if detector or rewriter or not default:
        rewriter = rewriter or (REWRITER if not detector and project.detector == "starter" else None)
        pipeline = Pipeline(detector=detector or project.detector, rewriter=rewriter, guards=tuple(guards) or BOTH)
        named, default = {DEFAULT: pipeline}, DEFAULT
    return Pipelines(
        {name: find_model(home, each.detector) for name, each in named.items()},
        default,
        rewriters={
            name: Guarded(find_model(home, each.rewriter), tuple(find_model(home, guard) for guard in each.guards))
            for name, each in named.items()
            if each.rewriter
        },
    )
