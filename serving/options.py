"""How the service is run. This module is light, so that commands can show its defaults at once."""

from dataclasses import dataclass, field
from pathlib import Path

API_KEY_VARIABLE = "PARITYLAB_API_KEY"
PROBE_HEADER = "X-Paritylab-Probe"  # marks a check, which is no user's text to log or to count


@dataclass(frozen=True)
class Options:
    host: str = "127.0.0.1"
    port: int = 8080
    socket: Path | None = None
    instance: str = ""
    queue: int = 64
    threads_per_batch: int = 1
    score_log: Path | None = None
    api_key: str | None = field(default=None, repr=False)


HELP = {
    "host": "Address to listen on.",
    "port": "Port to listen on; 0 takes a free one.",
    "socket": "Listen on this Unix socket instead.",
    "instance": "A name for /healthz to echo, which tells this service from another of the same release.",
    "queue": "Requests that may wait or run at once. More get 429.",
    "threads_per_batch": "Cores that share a batch. More answer a lone request sooner, and serve fewer in all.",
    "score_log": "Append each text and its score to this file, for `lab parity`.",
}


def check_api_key(key: str | None) -> str | None:
    from labcore.engine.errors import BadInput

    if key == "":
        raise BadInput(f"{API_KEY_VARIABLE} is set but empty. Give it a key, or unset it to serve without one.")
    if key and not (key.isascii() and key.isprintable() and key == key.strip()):
        raise BadInput(
            f"{API_KEY_VARIABLE} must be printable ASCII with no space at either end, or no header could carry it"
        )
    return key
