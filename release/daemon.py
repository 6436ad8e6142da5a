"""A program that outlives the command which started it.

It holds a lock on a file for as long as it runs. So a process id is trusted only while that lock is held, and one
left from before a reboot is never signalled.
"""

import math
from dataclasses import dataclass
from pathlib import PurePosixPath

from release.host import Argument, Host


@dataclass(frozen=True)
class Daemon:
    host: Host
    folder: PurePosixPath

    def start(self, *command: Argument) -> None:
        script = """
            cd "$1"; shift; exec 9>>alive; flock -w 5 9; : >pid; [ ! -s log ] || mv log log.1; : >log
            setsid sh -c 'echo $$ >pid && exec "$@"' sh "$@" </dev/null >>log 2>&1 &
        """
        self.host.run(script, self.folder, *command)

    def is_running(self) -> bool:
        return self.host.holds('[ -e "$1" ] && ! flock -n -s "$1" true', self.folder / "alive")

    def signal(self, name: str) -> None:
        self.host.run('kill -s "$2" "$(cat "$1/pid")"', self.folder, name)

    def stop(self, seconds: float, signal: str = "TERM") -> None:
        """The signal is repeated, as one that has just started is deaf to it. What outlasts the time is killed."""
        script = """
            [ -e "$1/alive" ] || exit 0; cd "$1"; flock -n -s alive true && exit 0
            for _ in $(seq "$2"); do kill -s "$3" "$(cat pid)" || true; flock -s -w 1 alive true && exit 0; done
            kill -s KILL -- "-$(cat pid)" || true; flock -s -w 10 alive true
        """
        self.host.run(script, self.folder, math.ceil(seconds), signal)

    def log(self) -> str:
        return self.host.text('tail -n 15 "$1/log" 2>/dev/null || true', self.folder)
