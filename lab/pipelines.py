"""What `lab serve` serves."""

from collections.abc import Sequence
from functools import partial

from lab.models.catalogue import find_model
from labcore.engine.errors import BadInput
from labcore.store.home import Home
from labcore.store.project import Project
from release.pipelines import choose_pipelines
from serving.pipelines import Pipelines


def served_pipelines(
    home: Home, project: Project, detector: str | None = None, rewriter: str | None = None, guards: Sequence[str] = ()
) -> Pipelines:
    """Those that `release promote` would ship, given the same options."""
    pipelines, default = choose_pipelines(project, detector, rewriter, guards)
    if guards and not pipelines[default].rewriter:
        raise BadInput("--guard goes with --rewriter")
    return Pipelines.of(pipelines, default, partial(find_model, home))
