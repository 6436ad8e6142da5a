"""What a target remembers. It is all that a rollback needs."""

import getpass
import socket
from datetime import UTC, datetime
from typing import Literal

from pydantic import Field

from labcore.engine.values import Value
from labcore.store.project import Target


class Deployment(Value):
    """Models, code and configuration, which are started and restored together."""

    number: int
    release: str  # the manifest's digest
    code: str  # its digest, or the image's id
    settings: Target
    keyed: bool  # the key itself is in a file of its own


class Leaving(Value):
    """A deployment that may be running, and should not be once the command in hand is over."""

    deployment: Deployment
    served: bool  # so it may have requests to finish


Action = Literal["deploy", "rollback", "stop", "start"]


class Event(Value):
    time: datetime = Field(default_factory=lambda: datetime.now(UTC))
    by: str = Field(default_factory=lambda: f"{getpass.getuser()}@{socket.gethostname()}")
    action: Action
    release: str
    outcome: Literal["done", "refused", "interrupted"]
    step: str | None = None  # at which it was refused
    replaced: str | None = None


class State(Value):
    format: Literal[1] = 1
    stack: tuple[Deployment, ...] = ()  # the last is live, and each rollback takes one off
    stopped: bool = False
    leaving: tuple[Leaving, ...] = ()
    pending: Event | None = None  # written ahead, and in the history only if nobody finished it
    numbers: int = 0
    history: tuple[Event, ...] = ()

    @property
    def live(self) -> Deployment | None:
        return self.stack[-1] if self.stack and not self.stopped else None
