"""Nothing that is stored is lost, and the message names the cause."""

import os
import resource
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

from labcore.engine.bundle import hash_tree
from tests import made_up
from tests.conftest import LAB, read_jsonl, run_lab, write_jsonl
from tests.release.conftest import free_port

ROWS = made_up.rows(400)
BUILD = ("sets", "build", "s", "--from", "in.jsonl", "--dev", 120, "--test", 120, *made_up.LENGTHS)
SCORE = ("score", "in.jsonl", "--detector", "tiny", "--out")


@pytest.fixture(autouse=True)
def rows(own_home):
    write_jsonl("in.jsonl", ROWS)


@contextmanager
def no_file_over(size):
    """A write past it fails as one to a full disk does, with another errno."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("job", ["score", "parquet", "cache", "build", "add"])
def test_a_disk_that_fills_up_is_named_and_the_same_command_works_afterwards(lab, own_home, folder, job):
    command = {
        "score": (*SCORE, "out.jsonl", "--no-cache"),
        "parquet": (*SCORE, "out.parquet", "--no-cache"),
        "cache": (*SCORE, "out.jsonl"),
        "build": BUILD,
        "add": ("models", "add", "again", "--from", folder),
    }[job]
    Path("out.jsonl").write_text("earlier")
    before = hash_tree(own_home.models.path)
    with no_file_over(4_000):
        failed = lab(*command)
    assert (failed.code, "too large" in failed.err or "disk" in failed.err) == (3, True), failed.err
    assert (Path("out.jsonl").read_text(), hash_tree(own_home.models.path)) == ("earlier", before)
    assert (list(Path().glob(".*")), list(own_home.path.glob("scratch/*"))) == ([], [])
    assert lab(*command).code == 0


def test_a_damaged_cache_is_named_and_deleting_it_mends_it(lab, own_home):
    lab(*SCORE, "first.jsonl")
    own_home.cache.path.write_bytes(b"not a database" * 1000)
    failed = lab(*SCORE, "second.jsonl")
    assert (failed.code, str(own_home.cache.path) in failed.err, "delete it" in failed.err) == (3, True, True)
    own_home.cache.path.unlink()
    lab(*SCORE, "second.jsonl")
    assert read_jsonl("second.jsonl") == read_jsonl("first.jsonl")


def test_a_hub_that_cannot_be_reached_is_named(tmp_path):
    closed = {
        "HF_ENDPOINT": f"http://127.0.0.1:{free_port()}",
        "HF_HUB_CACHE": tmp_path / "hub",
        "NO_PROXY": "127.0.0.1",
    }
    failed = run_lab("models", "add", "new", "--from", "some-org/some-model", **closed)
    assert (failed.code, "could not fetch some-org/some-model" in failed.err) == (3, True)


def test_two_commands_at_once_agree_and_a_test_split_is_graded_once(lab):
    def twice(*commands):
        with ThreadPoolExecutor(2) as pool:
            return list(pool.map(lambda command: run_lab(*command, "--json"), commands))

    assert [each.code for each in twice((*SCORE, "a.jsonl"), (*SCORE, "b.jsonl"))] == [0, 0]
    assert read_jsonl("a.jsonl") == read_jsonl("b.jsonl")
    assert len({each.json["digest"] for each in twice(BUILD, BUILD)}) == 1
    grades = [each.json for each in twice(*[("grade", "s/test", "--detector", "tiny")] * 2)]
    assert (grades[0]["run"], {each["stored"] for each in grades}) == (grades[1]["run"], {True, False})


def test_what_a_killed_command_left_is_cleared_by_the_next(lab, own_home):
    script = "from labcore.store.home import Home\nwith Home.default().scratch() as f: print(f, flush=True); input()"
    command = [Path(LAB).with_name("python"), "-c", script]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=os.environ) as other:
        (left := Path(other.stdout.readline().strip()) / "weights").write_text("half")
        lab(*BUILD)
        assert left.exists()  # it is still running
        other.kill()
    lab("grade", "s/dev", "--detector", "tiny")
    assert list(own_home.path.glob("scratch/*")) == []
