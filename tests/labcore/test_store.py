import sqlite3
from contextlib import closing
from itertools import count, islice

import pytest
from pydantic import TypeAdapter

from labcore.engine.errors import Unavailable
from labcore.store.atomic import replacing
from labcore.store.bulk import Task, bulk_map
from labcore.store.cache import Cache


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
