"""A team's store: a folder, or anything that fsspec reaches. It mirrors parts of each member's home.

Nothing in it is trusted. What is fetched is checked against its digest like any local file.
"""

import json
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from labcore.engine.errors import LabError, Refused, Unavailable
from labcore.store.atomic import move_in, replacing
from labcore.store.scratch import scratch

# Object stores cannot rename a folder into place, so a folder counts only once this list of its files is there.
_LISTING = ".listing.json"
_CLAIM_SECONDS = 20


@dataclass(frozen=True)
class Shared:
    """Its methods take paths in the home."""

    url: str
    home: Path

    def send(self, folder: Path, verify: Callable[[Path], object], again: bool = False) -> None:
        """If the store lacks it, or `again`, which repairs a copy there. What `verify` raises on is not sent."""
        with self._reaching():
            if again or not self._files.exists(self._key(folder / _LISTING)):
                verify(folder)
                names = sorted(str(file.relative_to(folder)) for file in folder.rglob("*") if file.is_file())
                for name in names:
                    with self._writing(folder / name) as key:  # a colleague may have finished the same folder by now
                        self._files.put_file(str(folder / name), key)
                self.write(folder / _LISTING, json.dumps(names).encode())

    def fetch(self, folder: Path, verify: Callable[[Path], object]) -> None:
        """If the home lacks it, and the store has it. A copy that `verify` raises on is not kept."""
        if folder.exists() or (listing := self.read(folder / _LISTING)) is None:
            return
        with scratch(self.home) as place:
            draft = place / folder.name
            self._download(folder, listing, draft)
            try:
                verify(draft)
                move_in(draft, folder)
            except LabError as error:
                error.args = (str(error).replace(str(draft), self._key(folder)),)
                raise
            except OSError:
                if not folder.exists():  # else another command fetched it meanwhile
                    raise

    def _download(self, folder: Path, listing: bytes, draft: Path) -> None:
        with self._reaching():
            for name in map(PurePosixPath, json.loads(listing)):
                if name.is_absolute() or ".." in name.parts:
                    raise Unavailable(f"{self._key(folder)} lists a file outside itself: {name}")
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                self._files.get_file(self._key(folder / name), str(draft / name))

    def names_in(self, folder: Path) -> list[str]:
        with self._reaching(), suppress(FileNotFoundError):
            self._files.invalidate_cache()
            found = (PurePosixPath(key).name for key in self._files.ls(self._key(folder), detail=False))
            return sorted(name for name in found if not name.startswith("."))
        return []

    def read(self, file: Path) -> bytes | None:
        with self._reaching(), suppress(FileNotFoundError):
            return bytes(self._files.cat_file(self._key(file)))
        return None

    def write(self, file: Path, content: bytes) -> None:
        with self._reaching(), self._writing(file) as key:
            self._files.pipe_file(key, content)

    @contextmanager
    def _writing(self, file: Path) -> Iterator[str]:
        """Where to write it, so that it is whole or as it was. An object store sees to that itself."""
        if _is_folder(self._files):
            with replacing(Path(self._key(file))) as draft:
                yield str(draft)
        else:
            self._files.makedirs(self._key(file.parent), exist_ok=True)
            yield self._key(file)

    @contextmanager
    def claimed(self, file: Path) -> Iterator[None]:
        """Held by one home at a time. A home that died holding it can take it up again."""
        mine, deadline = f"{socket.gethostname()}:{self.home}".encode(), time.monotonic() + _CLAIM_SECONDS
        while not self._create(file, mine) and (holder := self.read(file)) != mine:
            if holder and time.monotonic() > deadline:
                raise Refused(
                    f"{holder.decode(errors='replace')} is grading a test split now\n"
                    f"Try again when it is done. If it died, delete {self._key(file)}."
                )
            time.sleep(0.5)
        try:
            yield
        finally:
            with self._reaching():
                self._files.rm_file(self._key(file))

    def _create(self, file: Path, content: bytes) -> bool:
        with self._reaching(), suppress(FileExistsError):
            self._files.makedirs(self._key(file.parent), exist_ok=True)
            with self._files.open(self._key(file), "xb") as created:
                created.write(content)
            return True
        return False

    @property
    def _files(self) -> Any:
        return self._opened[0]

    def _key(self, path: Path) -> str:
        return f"{self._opened[1].rstrip('/')}/{path.relative_to(self.home).as_posix()}"

    @cached_property
    def _opened(self) -> tuple[Any, str]:
        from fsspec.core import url_to_fs

        files, root = url_to_fs(self.url)
        if _is_folder(files) and not files.isdir(root):  # an unmounted share must not look like an empty one
            raise Unavailable(f"the shared store {root} is not a folder. Make it, or mount it.")
        return files, root

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except LabError:
            raise
        except Exception as error:  # each file system has its own errors
            raise Unavailable(f"the shared store in lab.toml failed: {error}") from None


def _is_folder(files: Any) -> bool:
    from fsspec.implementations.local import LocalFileSystem

    return isinstance(files, LocalFileSystem)
