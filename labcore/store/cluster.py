"""A Dask cluster, standing in for this machine's cores.

A worker is never sent a model. It is sent a recipe, which makes the same task there from bundles that it finds by
digest and verifies. Each of a worker's threads then takes a chunk of texts at a time.
"""

import asyncio
import logging
import socket
import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from labcore.engine import hardware
from labcore.engine.errors import LabError, Unavailable
from labcore.store.bulk import Answers, Task

if TYPE_CHECKING:
    from labcore.store.home import Home

log = logging.getLogger(__name__)

Recipe = Callable[["Home"], Task[Any]]
"""It is pickled, so it must close over digests and options alone."""

_PATIENCE = 30  # seconds, for the scheduler and for a first worker
_TASKS_HELD = 2  # by a worker, each with its models


class Cluster:
    def __init__(self, address: str, store: str | None) -> None:
        self.address = address
        self.store = str(Path(store).expanduser().absolute()) if store and "://" not in store else store
        self.machines: set[tuple[str, str]] = set()  # the runtime and the CPU family of each kind of worker

    @cached_property
    def _client(self) -> Any:
        from distributed import Client

        try:
            return Client(self.address, timeout=_PATIENCE, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise Unavailable(f"cannot reach a Dask scheduler at {self.address}: {error}") from None

    @contextmanager
    def reached(self) -> Iterator[Any]:
        """Dask's client. One that has lost its scheduler closes itself, and then fails in several ways."""
        try:
            if self._client.status == "closed":
                raise ConnectionError
            yield self._client
        except OSError, RuntimeError:
            raise Unavailable(
                f"the scheduler at {self.address} has no workers, or is gone. Run again to resume."
            ) from None

    @property
    def runtime(self) -> str:
        return " and ".join(sorted({runtime for runtime, _ in self.machines}))

    @property
    def cpu(self) -> str:
        return " and ".join(sorted({cpu for _, cpu in self.machines}))

    def note(self, machine: tuple[str, str]) -> None:
        if self.machines and machine not in self.machines:
            listed = "; ".join(" on ".join(each) for each in sorted({*self.machines, machine}))
            log.warning("This run is on mixed hardware, so last digits depend on the worker: %s", listed)
        self.machines.add(machine)

    def await_workers(self) -> int:
        """How many threads they have."""
        with self.reached() as client:
            client.wait_for_workers(1, timeout=_PATIENCE)
            return int(sum(client.nthreads().values()))


@dataclass(frozen=True)
class _Job:
    recipe: Recipe
    digests: Sequence[str]
    store: str | None
    version: str  # of paritylab
    name: str = field(default_factory=lambda: uuid.uuid4().hex)  # each job verifies its bundles anew


class Workers:
    """A `bulk.Pool` for one task."""

    def __init__(self, cluster: Cluster, recipe: Recipe, digests: Sequence[str]) -> None:
        self._cluster, self._job = cluster, _Job(recipe, digests, cluster.store, version("paritylab"))

    @cached_property
    def scopes(self) -> frozenset[str]:
        self._cluster.await_workers()
        with self._cluster.reached() as client:
            found = client.run(_prepare, self._job, on_error="return")
        for worker, answer in found.items():
            if isinstance(answer, Exception) and not isinstance(answer, OSError):  # a worker may die at any time
                raise Unavailable(f"the worker {worker} cannot take part: {answer}")
        ready = [answer for answer in found.values() if not isinstance(answer, Exception)]
        for _, machine in ready:
            self._cluster.note(tuple(machine))
        if not ready:
            raise Unavailable(f"no worker of {self._cluster.address} answered")
        return frozenset(scope for scope, _ in ready)

    @property
    def streams(self) -> int:
        return self._cluster.await_workers()

    def submit(self, texts: Sequence[str]) -> Callable[[], Answers]:
        from concurrent.futures import CancelledError

        from distributed import KilledWorker

        with self._cluster.reached() as client:
            future = client.submit(_compute, self._job, texts, pure=False)

        def result() -> Answers:
            while True:
                try:
                    answers, machine = future.result(timeout=5)
                except TimeoutError:  # the wait's; a task's own errors come as Unavailable
                    self._cluster.await_workers()
                except (KilledWorker, CancelledError, OSError) as error:
                    raise Unavailable(
                        f"the cluster lost a chunk of the work: {error!r}. Run again to resume."
                    ) from None
                else:
                    self._cluster.note(machine)
                    return cast(Answers, answers)

        return result


@dataclass
class _Held:
    task: Task[Any]
    warm: bool = False
    first_turn: threading.Lock = field(default_factory=threading.Lock)


_held: dict[str, _Held] = {}
_loading = threading.Lock()


def _compute(job: _Job, texts: Sequence[str]) -> tuple[Answers, tuple[str, str]]:
    with _own_errors():
        held = _task(job)
        # A task may load a model for its first texts, which the other threads must not do too.
        with nullcontext() if held.warm else held.first_turn:
            first = [] if held.warm else list(held.task.compute(texts[:1]))
            held.warm = True
        rest = texts[len(first) :]
        results = [*first, *(held.task.compute(rest) if rest else ())]
    return Answers(held.task.scope, list(map(held.task.codec.dump_json, results))), _machine()


@contextmanager
def _own_errors() -> Iterator[None]:
    """As one type that can be pickled, and that the client will not take for the worker's death."""
    try:
        yield
    except (LabError, OSError) as error:
        raise Unavailable(f"on {socket.gethostname()}: {error}") from None


async def _prepare(job: _Job) -> tuple[str, tuple[str, str]]:
    with _own_errors():
        return (await asyncio.to_thread(_task, job)).task.scope, _machine()


def _task(job: _Job) -> _Held:
    from labcore.store.home import Home

    if job.version != version("paritylab"):
        raise Unavailable(f"it has paritylab {version('paritylab')}, and this is {job.version}")
    hardware.limit_cores(1)
    with _loading:
        if job.name not in _held:
            home = Home(Home.usual_path(), job.store)
            for digest in job.digests:
                if not home.models.find(digest):  # its files are verified as it is loaded
                    raise Unavailable(
                        f"its home, {home.path}, lacks the model {digest[:12]}\n"
                        "Name a `store` in lab.toml that the workers can read, or give them this LAB_HOME."
                    )
            _held[job.name] = _Held(job.recipe(home))
            for oldest in list(_held)[:-_TASKS_HELD]:
                del _held[oldest]
        return _held[job.name]


def _machine() -> tuple[str, str]:
    from labcore.engine.network import RUNTIME

    return RUNTIME, hardware.cpu_family()
