"""Whether this machine and the store are fit for use."""

import shutil
from collections.abc import Callable
from functools import partial

from lab import samples
from lab.models.backends import routes
from labcore.engine.detector import Detector
from labcore.engine.errors import LabError, Unavailable
from labcore.engine.hardware import cores, cpu_family
from labcore.engine.network import RUNTIME, ExactNetwork
from labcore.engine.values import Value
from labcore.store.home import Home

_ROOM_FOR_A_MODEL = 2 * 10**9


class Check(Value):
    name: str
    ok: bool
    detail: str


class Checkup(Value):
    ok: bool
    runtime: str
    cpu: str
    cores: int
    fast_routes: list[str]
    checks: list[Check]


def examine(home: Home) -> Checkup:
    probes: dict[str, Callable[[], str]] = {"home": partial(_home, home), "cache": partial(_cache, home)}
    probes |= {f"model {name}": partial(_model, home, name) for name in home.models.names.all()}
    checks = [_run(name, probe) for name, probe in probes.items()]
    return Checkup(
        ok=all(check.ok for check in checks),
        runtime=RUNTIME,
        cpu=cpu_family(),
        cores=cores(),
        fast_routes=[route.name for route in routes()],
        checks=checks,
    )


def _run(name: str, probe: Callable[[], str]) -> Check:
    try:
        return Check(name=name, ok=True, detail=probe())
    except (LabError, OSError) as error:
        return Check(name=name, ok=False, detail=str(error))


def _home(home: Home) -> str:
    with home.scratch() as folder:
        free = shutil.disk_usage(folder).free
    if free < _ROOM_FOR_A_MODEL:
        raise Unavailable(f"{home.path} has {free / 1e9:.1f} GB free, too little to add a model. See $LAB_HOME.")
    return f"{home.path} can be written, and has {free / 1e9:.0f} GB free"


def _cache(home: Home) -> str:
    return f"intact, with {home.cache.check():,} results"


def _model(home: Home, name: str) -> str:
    bundle = home.models.find(name)
    assert bundle is not None
    bundle.verified_source()
    if bundle.manifest.kind != "detector":
        bundle.verify()
        return f"{bundle.digest[:12]}: files intact"
    texts = samples.varied()[::6]
    together = Detector.load(bundle).score(texts)
    shared = Detector.load(bundle, lambda b: ExactNetwork(b.graph, threads_per_batch=cores()))
    if together != [shared.score([text])[0] for text in texts]:
        raise Unavailable("its scores change with the batch or the threads here, so replays need --tolerance")
    return f"{bundle.digest[:12]}: files intact, and the same bits alone, in a batch and across threads"
