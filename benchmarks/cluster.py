"""`lab score` on a worker process for each core, beside one machine: `python -m benchmarks.cluster FILE...`"""

import argparse
import json
import tempfile
from functools import partial
from pathlib import Path

from distributed import LocalCluster

from benchmarks.workloads import lab, read_texts, seconds, workloads
from labcore.engine.hardware import cores, cpu_family


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+")
    parser.add_argument("--words", type=int, default=120_000)
    given = parser.parse_args()
    texts = workloads(read_texts(given.files, seed=1), given.words)["mixed"]
    workers = {"n_workers": cores(), "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with tempfile.TemporaryDirectory() as scratch:
        (file := Path(scratch) / "in.json").write_text(json.dumps(texts))
        here, there = file.with_name("here.jsonl"), file.with_name("there.jsonl")
        score = partial(lab, "score", file, "--no-cache", "--out")
        alone = seconds(partial(score, here))
        with LocalCluster(**workers) as cluster:
            spread = seconds(partial(score, there, "--scheduler", cluster.scheduler_address))
        same = here.read_bytes() == there.read_bytes()
    print(f"{len(texts):,} texts, {given.words:,} words, on {cores()} cores of {cpu_family()}")
    print(f"one machine {alone:.1f} s; cluster {spread:.1f} s; overhead {spread / alone - 1:.1%}; same bytes: {same}")


if __name__ == "__main__":
    main()
