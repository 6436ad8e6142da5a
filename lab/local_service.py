"""Production's entry point, run as a child process on a free loopback port."""

import os
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from labcore.engine.bundle import Bundle
from labcore.engine.errors import Unavailable
from serving.options import API_KEY_VARIABLE


@dataclass(frozen=True)
class LocalService:
    url: str
    process: subprocess.Popen[str]


@contextmanager
def local_service(bundle: Bundle, *arguments: str, env: Mapping[str, str] | None = None) -> Iterator[LocalService]:
    inherited = {name: value for name, value in os.environ.items() if name != API_KEY_VARIABLE}
    # -P keeps a `serving` folder in the user's working directory from being imported instead.
    command = [sys.executable, "-P", "-m", "serving", str(bundle.path), "--port", "0", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=inherited | dict(env or {})) as process:
        try:
            assert process.stdout is not None
            if not (announcement := process.stdout.readline()):
                raise Unavailable("the service did not start: its own message is above")
            yield LocalService(announcement.split()[-1], process)
        finally:
            process.terminate()
