"""Which models a project means. `release promote` ships them, and `lab serve` serves the same ones."""

from collections.abc import Sequence

from labcore.store.project import Pipeline, Project
from labcore.store.starters import GUARDS, REWRITER
from serving.pipelines import DEFAULT

_STARTERS = Pipeline(detector="starter", rewriter=REWRITER, guards=GUARDS)


def choose_pipelines(
    project: Project, detector: str | None = None, rewriter: str | None = None, guards: Sequence[str] = ()
) -> tuple[dict[str, Pipeline], str]:
    """Those of `lab.toml`, and the default's name. The models that are named take the place of the default's."""
    starters = not detector and project.detector == _STARTERS.detector
    pipelines = dict(project.pipelines) or {DEFAULT: _STARTERS if starters else Pipeline(detector=project.detector)}
    default = project.default_pipeline or DEFAULT
    usual = pipelines[default]
    rewriter = rewriter or usual.rewriter
    guards = tuple(guards) or usual.guards or (_STARTERS.guards if rewriter else ())
    pipelines[default] = Pipeline(detector=detector or usual.detector, rewriter=rewriter, guards=guards)
    return dict(sorted(pipelines.items())), default
