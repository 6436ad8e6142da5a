"""How long a deploy and a rollback take, under load: `python -m benchmarks.release TARGET DETECTOR DETECTOR`

Run it beside a `lab.toml`, on a target of this machine that is there for the purpose. It rewrites `manifest.lock`.
"""

import argparse
import json
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.workloads import seconds
from lab import samples
from serving.client import Client, ServiceError

_GUARDS = ("--guard", "meaning", "--guard", "readability")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target")
    parser.add_argument("detectors", nargs=2)
    given = parser.parse_args()
    release("promote", "--detector", given.detectors[0], *_GUARDS)
    url = release("deploy", given.target)["url"]
    release("promote", "--detector", given.detectors[1], *_GUARDS)
    done = threading.Event()
    with ThreadPoolExecutor(2) as pool:
        users = [pool.submit(_user, url, done) for _ in range(2)]
        try:
            for command in ("deploy", "rollback"):
                print(f"{command}: {seconds(partial(release, command, given.target)):.1f} s")
        finally:
            done.set()
    promote = ("promote", "--detector", given.detectors[1], *_GUARDS)
    for words in (promote, ("verify",), *((each, given.target) for each in ("upload", "status", "stop", "start"))):
        print(f"{words[0]}: {seconds(partial(release, *words)):.1f} s")
    print(f"requests: {dict(sum((user.result() for user in users), Counter[str]()))}")
    release("stop", given.target)


def release(*arguments: str) -> Any:
    command = [str(Path(sys.executable).with_name("release")), *arguments, "--json"]
    return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)


def _user(url: str, done: threading.Event) -> Counter[str]:
    outcomes: Counter[str] = Counter()
    text = samples.model_written()[0]
    with Client(url) as client:
        while not done.wait(0.2):
            try:
                outcomes[client.scan(text).digest[:12]] += 1
            except ServiceError:
                outcomes["lost"] += 1
    return outcomes


if __name__ == "__main__":
    main()
