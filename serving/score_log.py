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

    def __init__(self, path: Path, provenance: Provenance) -> None:
        self._path, self._provenance = path, provenance.model_dump()
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self.append([])
        except OSError as error:
            raise Unavailable(f"cannot write the score log {path}: {error.strerror}") from None

    def append(self, scans: Iterable[tuple[str, Scan]]) -> None:
        time = datetime.now(UTC).isoformat(timespec="milliseconds")
        records = ({"id": s.id, "time": time, **s.model_dump(), **self._provenance, "text": text} for text, s in scans)
        lines = "".join(json.dumps(record) + "\n" for record in records).encode()
        with open(self._path, "a+b", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            status = os.fstat(file.fileno())
            if stat.S_ISREG(status.st_mode) and status.st_mode & 0o077:
                os.fchmod(file.fileno(), 0o600)
            # A crash or a full disk may have left half a line, which must not swallow the next.
            if status.st_size and os.pread(file.fileno(), 1, status.st_size - 1) != b"\n":
                lines = b"\n" + lines
            file.write(lines)
