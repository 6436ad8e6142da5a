"""The texts that the benchmarks run on, and the ways of sending them."""

import http.client
import json
import random
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from lab.files.table import open_table

LAB = str(Path(sys.executable).with_name("lab"))
CLIENTS = 8
PARAGRAPH = range(40, 121)  # words


def read_texts(files: Sequence[str], seed: int) -> list[str]:
    texts: list[str] = []
    for file in files:
        with open_table(file) as table:
            texts += [each.text for each in table.texts() if each.text.strip()]
    random.Random(seed).shuffle(texts)
    return texts


def workloads(texts: Sequence[str], words: int) -> dict[str, list[str]]:
    """About this many words each of short texts, of texts as they come, and of long ones."""
    ranges = {"short": range(100), "mixed": range(sys.maxsize), "long": range(400, sys.maxsize)}
    chosen: dict[str, list[str]] = {}
    for name, lengths in ranges.items():
        left = words
        for text in texts:
            if left > 0 and (length := len(text.split())) in lengths:
                chosen.setdefault(name, []).append(text)
                left -= length
    return chosen


def send(url: str, texts: Sequence[str], clients: int = CLIENTS) -> None:
    """One text a request. The clients share the service's cores, so they are the lightest that Python has."""
    waiting = iter(texts)

    def client(_: int) -> None:
        with closing(http.client.HTTPConnection(url.removeprefix("http://"), timeout=600)) as connection:
            for text in waiting:
                body = json.dumps({"text": text}).encode()
                connection.request("POST", "/v1/scan", body, {"Content-Type": "application/json"})
                response = connection.getresponse()
                if (answer := response.read()) and response.status != 200:
                    raise RuntimeError(answer)

    with ThreadPoolExecutor(clients) as pool:
        list(pool.map(client, range(clients)))


def lab(*arguments: object) -> None:
    subprocess.run([LAB, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start
