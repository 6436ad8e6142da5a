"""What the service answered, in the form that `lab parity` replays."""

import json
import os
import stat
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

from labcore.engine.detector import Provenance
from labcore.engine.errors import Unavailable
from serving.schema import Scan


class ScoreLog:
    """JSON Lines, readable by the owner alone. It is opened for each write, so it can be rotated by renaming."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._write(b"")
        except OSError as error:
            raise Unavailable(f"cannot write the score log {path}: {error.strerror}") from None

    def append(self, scans: Iterable[tuple[str, Scan]], provenance: Provenance) -> None:
        time = datetime.now(UTC).isoformat(timespec="milliseconds")
        records = ({"id": s.id, "time": time, **s.model_dump(), **dict(provenance), "text": text} for text, s in scans)
        self._write("".join(json.dumps(record) + "\n" for record in records).encode())

    def _write(self, lines: bytes) -> None:
        with open(self._path, "a+b", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            status = os.fstat(file.fileno())
            if stat.S_ISREG(status.st_mode) and status.st_mode & 0o077:
                os.fchmod(file.fileno(), 0o600)
            # A crash or a full disk may have left half a line, which must not swallow the next.
            if status.st_size and os.pread(file.fileno(), 1, status.st_size - 1) != b"\n":
                lines = b"\n" + lines
            file.write(lines)
