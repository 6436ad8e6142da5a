import sqlite3
import subprocess
import sys
from contextlib import closing
from itertools import count, islice
from pathlib import Path

import pytest
from pydantic import TypeAdapter

from labcore.engine.errors import Unavailable
from labcore.store.atomic import replacing
from labcore.store.bulk import Task, bulk_map
from labcore.store.cache import Cache
from labcore.store.home import Home
from labcore.store.shared import Shared


@pytest.fixture
def cache(tmp_path):
    return Cache(tmp_path / "cache.sqlite")


def lengths(seen, scope="a"):
    return Task(lambda texts: seen.extend(texts) or [len(text) for text in texts], scope, TypeAdapter(int), 10)


def test_a_second_run_computes_only_what_the_first_did_not_finish(cache):
    texts, first, second = [f"text {n}" for n in range(20)], [], []
    list(islice(bulk_map(lengths(first), texts, str, cache), 5))
    assert list(bulk_map(lengths(second), texts, str, cache)) == [(text, len(text)) for text in texts]
    assert first + second == texts
    assert len(first) == 6


def test_results_are_not_shared_between_scopes(cache):
    seen = []
    for scope in "aba":
        list(bulk_map(lengths(seen, scope), ["x"], str, cache))
    assert seen == ["x", "x"]


def test_the_map_reads_no_further_than_it_must():
    assert next(bulk_map(lengths([]), count(), str)) == (0, 1)


def test_an_altered_entry_is_computed_again(cache):
    list(bulk_map(lengths([]), ["abc"], str, cache))
    with closing(sqlite3.connect(cache.path)) as db, db:
        db.execute("UPDATE results SET value = ?", [b"7"])
    assert list(bulk_map(lengths([]), ["abc"], str, cache)) == [("abc", 3)]


def test_a_damaged_cache_is_named(cache):
    cache.path.write_bytes(b"not a database" * 100)
    with pytest.raises(Unavailable, match="delete it"):
        cache.get([b"key"])


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def fail():
        with replacing(tmp_path / "file") as draft:
            draft.write_text("half")
            raise KeyboardInterrupt

    (tmp_path / "file").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        fail()
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("file", "old")]


KILLED_FETCH = """
import os, pathlib, sys
from labcore.store.shared import Shared
home = pathlib.Path(sys.argv[2])
Shared(sys.argv[1], home).fetch(home / "thing", lambda draft: os.kill(os.getpid(), 9))
"""


@pytest.fixture
def sender(tmp_path):
    (tmp_path / "store").mkdir()
    (tmp_path / "sender" / "thing").mkdir(parents=True)
    (tmp_path / "sender" / "thing" / "weights").write_text("whole")
    return Shared(str(tmp_path / "store"), tmp_path / "sender")


def test_scratch_that_nobody_holds_is_cleared_and_the_rest_is_not(sender, tmp_path):
    sender.send(sender.home / "thing", Path.exists)
    home = Home(tmp_path / "home")
    with home.scratch() as in_use:
        subprocess.run([sys.executable, "-c", KILLED_FETCH, sender.url, home.path])
        assert len(list(home.path.glob("scratch/*/thing/weights"))) == 1
        (home.path / "scratch" / "without-a-lock").mkdir()
        with home.scratch() as second:
            assert set(home.path.glob("scratch/*/")) == {in_use, second}
    assert list(home.path.glob("scratch/*")) == []


def test_a_sender_that_dies_does_not_damage_what_a_colleague_has_sent(sender, tmp_path, monkeypatch):
    def dies_half_way(self, here, there):
        monkeypatch.undo()
        sender.send(sender.home / "thing", Path.exists)  # the colleague, meanwhile
        Path(there).write_text("wh")
        raise KeyboardInterrupt

    monkeypatch.setattr("fsspec.implementations.local.LocalFileSystem.put_file", dies_half_way)
    with pytest.raises(KeyboardInterrupt):
        sender.send(sender.home / "thing", Path.exists)
    assert (tmp_path / "store" / "thing" / "weights").read_text() == "whole"
