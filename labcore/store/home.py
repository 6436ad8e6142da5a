"""The folder that holds the lab's state."""

import os
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from platformdirs import user_data_path

from labcore.store.cache import Cache
from labcore.store.models import Models
from labcore.store.project import Project
from labcore.store.scratch import scratch
from labcore.store.shared import Shared

if TYPE_CHECKING:
    from labcore.store.bulk import Task
    from labcore.store.cluster import Cluster, Recipe


@dataclass(frozen=True)
class Home:
    path: Path
    store: str | None = None  # the team's: a folder, or a URL for fsspec
    scheduler: str | None = None  # of a Dask cluster, for bulk work

    @classmethod
    def default(cls) -> Self:
        """In the usual place, with the shared store and the scheduler that `lab.toml` names."""
        project = Project.read()
        return cls(cls.usual_path(), project.store, project.scheduler)

    @staticmethod
    def usual_path() -> Path:
        """`$LAB_HOME`, or the platform's folder for user data."""
        return Path(os.environ.get("LAB_HOME") or user_data_path("paritylab")).expanduser().absolute()

    @cached_property
    def cluster(self) -> Cluster | None:
        from labcore.store.cluster import Cluster

        return Cluster(self.scheduler, self.store) if self.scheduler else None

    def spread[Result](self, task: Task[Result], recipe: Recipe, *digests: str) -> Task[Result]:
        """On the cluster, if there is one. `recipe` makes the same task in a worker's home, from these bundles."""
        from labcore.store.cluster import Workers

        if not self.cluster:
            return task
        for digest in digests:
            self.models.publish(digest)
        return replace(task, pool=Workers(self.cluster, recipe, digests))

    @cached_property
    def shared(self) -> Shared | None:
        return Shared(self.store, self.path) if self.store else None

    @property
    def models(self) -> Models:
        return Models(self.path / "models", self.shared)

    @property
    def cache(self) -> Cache:
        return Cache(self.path / "cache" / "results-1.sqlite")

    def scratch(self) -> AbstractContextManager[Path]:
        """A folder on the store's own disk, so that what is built there can be moved in at once."""
        return scratch(self.path)
