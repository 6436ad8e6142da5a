"""Results that can be computed again, kept so that they need not be. Of texts, it holds only what a model wrote."""

import hashlib
import sqlite3
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from labcore.engine.errors import Unavailable


def cache_key(scope: str, text: str) -> bytes:
    return hashlib.sha256(f"{scope}\0{text}".encode(errors="surrogatepass")).digest()


@dataclass(frozen=True)
class Cache:
    path: Path

    def get(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        """The entries that are there and intact. SQLite itself would not notice a changed digit."""
        with self._open() as db:
            rows = (db.execute("SELECT key, value, crc FROM results WHERE key = ?", [key]).fetchone() for key in keys)
            return {key: value for key, value, crc in filter(None, rows) if zlib.crc32(key + value) == crc}

    def put(self, entries: Mapping[bytes, bytes]) -> None:
        rows = [(key, value, zlib.crc32(key + value)) for key, value in entries.items()]
        with self._open() as db:
            db.executemany("INSERT OR REPLACE INTO results VALUES (?, ?, ?)", rows)

    def check(self) -> int:
        """How many entries there are, if the file is sound."""
        with self._open() as db:
            if (verdict := db.execute("PRAGMA quick_check").fetchone()[0]) != "ok":
                raise sqlite3.DatabaseError(verdict)
            return int(db.execute("SELECT count(*) FROM results").fetchone()[0])

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with closing(sqlite3.connect(self.path, timeout=60)) as db, db:
                db.execute("CREATE TABLE IF NOT EXISTS results (key BLOB PRIMARY KEY, value BLOB, crc INTEGER)")
                yield db
        except sqlite3.Error as error:
            raise Unavailable(
                f"the cache {self.path} cannot be used: {error}\n"
                "If it is damaged, delete it: it holds only what can be computed again. Or pass --no-cache."
            ) from None
