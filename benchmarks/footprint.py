"""Start-up times, and the service's memory: `python -m benchmarks.footprint FILE...`"""

import argparse
import random
import tempfile
from functools import partial
from pathlib import Path
from statistics import median

import psutil

from benchmarks.workloads import lab, read_texts, seconds, send
from lab.local_service import local_service
from lab.models.catalogue import find_model
from labcore.store.home import Home


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+")
    parser.add_argument("--detector", default="roberta-openai")
    parser.add_argument("--requests", type=int, default=2_000)
    given = parser.parse_args()
    bundle = find_model(Home.default(), given.detector)

    with tempfile.TemporaryDirectory() as scratch:
        text, out = Path(scratch, "one.txt"), Path(scratch, "out.jsonl")
        text.write_text("One short text, scored from the start of the process to its end.")
        score = ["score", str(text), "--out", str(out), "--no-cache", "--detector", given.detector]
        for name, arguments in {"lab --help": ["--help"], "one short text": score}.items():
            print(f"{name}: {median(seconds(partial(lab, *arguments)) for _ in range(7)):.2f} s", flush=True)

    cut = random.Random(0)
    texts = [text[: cut.randint(20, 3_000)] for text in read_texts(given.files, seed=2)[: given.requests]]
    with local_service(bundle) as service:
        process, step = psutil.Process(service.process.pid), max(1, len(texts) // 8)
        for done in range(step, len(texts) + 1, step):
            send(service.url, texts[done - step : done])
            print(f"service after {done:,} requests: {process.memory_info().rss / 1e9:.3f} GB resident", flush=True)


if __name__ == "__main__":
    main()
