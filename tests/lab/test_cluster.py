"""A real scheduler and two worker processes, each with a home of its own, on loopback."""

import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from itertools import pairwise
from pathlib import Path

import pytest
from distributed import Client

from lab.judges.judge import Judge
from lab.scoring import Scorer
from lab.study.instruments import Instruments
from labcore.engine.errors import Unavailable
from labcore.store.home import Home
from tests import made_up
from tests.conftest import LOOPBACK_DASK, read_jsonl, write_jsonl
from tests.release.conftest import free_port

DASK = Path(sys.executable).with_name("dask")
TEXTS = [row["text"] for row in made_up.rows(900)]


@contextmanager
def running(*command, **env):
    with subprocess.Popen([DASK, *command], env=os.environ | env, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


class Cluster:
    def __init__(self, folder, stack):
        self.folder, self.stack, self.store, file = folder, stack, str(folder / "store"), folder / "scheduler.json"
        Path(self.store).mkdir()
        stack.enter_context(running("scheduler", "--port", "0", "--scheduler-file", file, *LOOPBACK_DASK))
        self.client = stack.enter_context(Client(scheduler_file=file, set_as_default=False))
        self.address, self.workers = json.loads(file.read_text())["address"], []

    def grow(self, size, *options):
        self.workers = [each for each in self.workers if each.poll() is None]
        while len(self.workers) < size:
            command = ("worker", self.address, "--nthreads", "2", "--no-nanny", *LOOPBACK_DASK, *options)
            home = str(self.folder / f"worker-{len(self.workers)}")
            self.workers.append(self.stack.enter_context(running(*command, LAB_HOME=home)))
        while len(self.client.nthreads()) != size:
            time.sleep(0.05)

    def home(self, home):
        return Home(home.path, self.store, self.address)


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    with ExitStack() as stack:
        yield Cluster(tmp_path_factory.mktemp("cluster"), stack)


@pytest.fixture
def cluster(started):
    started.grow(2)
    Path("lab.toml").write_text(f'store = "{started.store}"')
    return started


def test_commands_give_the_bits_and_the_order_of_one_machine(lab, build, cluster, detector):
    write_jsonl("in.jsonl", [{"text": text} for text in [*TEXTS, " "]])
    there = ("--detector", "tiny", "--scheduler", cluster.address, "--json")
    summary = lab("score", "in.jsonl", "--out", "there.jsonl", "--no-cache", *there).json
    lab("score", "in.jsonl", "--out", "here.jsonl", "--no-cache", "--detector", "tiny")
    assert (Path("there.jsonl").read_bytes(), len(summary["workers"])) == (Path("here.jsonl").read_bytes(), 1)
    assert all((cluster.folder / f"worker-{n}" / "models" / detector.digest).is_dir() for n in (0, 1))

    log = [
        {"text": text, "log_odds": row["log_odds"]} for text, row in zip(TEXTS, read_jsonl("here.jsonl"), strict=False)
    ]
    assert lab("parity", write_jsonl("log.jsonl", log), *there).json["bit_identical"] == len(TEXTS)
    build(made_up.rows(200))
    graded, here = lab("grade", "s/dev", "--no-cache", *there).json, lab("grade", "s/dev", *there[:2], "--json").json
    assert read_jsonl(graded["rows"]) == read_jsonl(here["rows"])
    assert "workers" in lab("runs", graded["run"], "--json").out


def test_judges_and_instruments_answer_as_they_do_here(home, cluster, bundle, language_model, cola_judge, short):
    def answers(home):
        instruments, pairs = Instruments(home, bundle, cache=False), list(pairwise(short[:7]))
        return [
            instruments.surprisal(language_model, short[:6]),
            instruments.explain("deletion", short[:3]),
            instruments.explain("gradients", short[:2]),
            [vector.tolist() for vector in instruments.vectors(short[:3])],
            [each.failed for each in Judge(home, cola_judge, cache=False).label(pairs)],
        ]

    assert answers(cluster.home(home)) == answers(home)


def test_a_killed_worker_loses_and_repeats_no_row(home, cluster, bundle, detector):
    texts, found = [f"{n} {text}" for n in range(4) for text in TEXTS], []
    for text, score in Scorer(cluster.home(home), bundle, cache=False).stream(texts, str):
        if not found:
            cluster.workers[0].kill()
        found.append((text, score))
    assert cluster.workers[0].wait() == -9
    assert found == list(zip(texts, detector.score(texts), strict=True))


def test_a_worker_refuses_a_bundle_that_changed_or_that_it_cannot_find(lab, cluster, variant):
    changed = variant("[calibration]\nintercept = 0.123")
    command = ("score", write_jsonl("in.jsonl", [{"text": "Hello."}]), "--out", "o.jsonl", "--detector", "variant")
    command += ("--scheduler", cluster.address)
    Path("lab.toml").rename("off.toml")
    missing = lab(*command)
    assert (missing.code, "lacks the model" in missing.err) == (3, True)
    Path("off.toml").rename("lab.toml")
    assert lab(*command).code == 0
    (cluster.folder / "worker-1" / "models" / changed.digest / "tokenizer.json").write_text("{}")
    refused = lab(*command)
    assert (refused.code, "tokenizer.json: changed" in refused.err) == (3, True)


def test_mixed_hardware_is_reported_and_kept_out_of_this_machines_cache(lab, cluster, own_home):
    other = "import labcore.engine.hardware as h; h.cpu_family = lambda: 'another CPU'"
    cluster.grow(3, "--preload", other)
    command = ("score", write_jsonl("in.jsonl", [{"text": t} for t in TEXTS[:50]]), "--out", "o.jsonl", "--json")
    result = lab(*command, "--detector", "tiny", "--scheduler", cluster.address)
    cluster.workers[-1].kill(), cluster.workers[-1].wait()
    assert ("mixed hardware" in result.err, len(result.json["workers"]), own_home.cache.check()) == (True, 2, 50)
    lab(*command, "--detector", "tiny")
    assert own_home.cache.check() == 100


def test_a_scheduler_that_is_not_there_is_named(lab, bundle, monkeypatch):
    monkeypatch.setattr("labcore.store.cluster._PATIENCE", 0.2)
    command = ("score", write_jsonl("in.jsonl", [{"text": "Hello."}]), "--out", "o.jsonl", "--detector", "tiny")
    result = lab(*command, "--scheduler", f"tcp://127.0.0.1:{free_port()}")
    assert (result.code, "cannot reach a Dask scheduler" in result.err) == (3, True)


def test_a_scheduler_that_dies_between_two_jobs_is_named(home, bundle, tmp_path, monkeypatch):
    monkeypatch.setattr("labcore.store.cluster._PATIENCE", 3)
    with ExitStack() as stack:
        spread = Cluster(tmp_path, stack).home(home)
        with spread.cluster.reached() as client:
            pass
    while client.status != "closed":
        time.sleep(0.05)
    with pytest.raises(Unavailable, match="is gone"):
        list(Scorer(spread, bundle, cache=False).stream(["Hello."], str))
