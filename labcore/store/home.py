"""The folder that holds the lab's state."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from platformdirs import user_data_path

from labcore.store.cache import Cache
from labcore.store.models import Models
from labcore.store.project import Project
from labcore.store.shared import Shared


@dataclass(frozen=True)
class Home:
    path: Path
    store: str | None = None  # the team's: a folder, or a URL for fsspec

    @classmethod
    def default(cls) -> Self:
        """`$LAB_HOME`, or the platform's folder for user data, with the shared store that `lab.toml` names."""
        path = Path(os.environ.get("LAB_HOME") or user_data_path("paritylab")).expanduser().absolute()
        return cls(path, Project.read().store)

    @cached_property
    def shared(self) -> Shared | None:
        return Shared(self.store, self.path) if self.store else None

    @property
    def models(self) -> Models:
        return Models(self.path / "models", self.shared)

    @property
    def cache(self) -> Cache:
        return Cache(self.path / "cache" / "results-1.sqlite")

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A folder on the store's own disk, so that what is built there can be moved in at once."""
        (self.path / "scratch").mkdir(parents=True, exist_ok=True)
        folder = self.path / "scratch" / uuid.uuid4().hex
        folder.mkdir()
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)
