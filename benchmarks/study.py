"""The study in the docs, with its time and peak memory: `python -m benchmarks.study DATA FOLDER`

DATA holds `corpus/*.jsonl` and `edits/apt-eval.jsonl`, as in docs/starter.md.
"""

import argparse
import json
import random
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from benchmarks.workloads import LAB
from lab.models.catalogue import find_model
from lab.models.tuning import Tuning
from labcore.stats.groups import grouped
from labcore.store.home import Home
from testsets.examples import fingerprint

WORDS = range(45, 161)
COHORT = range(40, 451)  # smaller cohorts are left out, and larger ones sampled
REWRITTEN = 40


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--detector", default="starter")
    given, others = parser.parse_known_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    seen = Tuning.of(find_model(Home.default(), given.detector)).seen
    paragraphs, rewrites = given.folder / "paragraphs.json", given.folder / "rewrites.json"
    paragraphs.write_text(json.dumps(_paragraphs(given.data, seen)))
    rewrites.write_text(json.dumps(_rewrites(given.data)))
    options = ["--detector", given.detector, "--rewrites", rewrites, "--out", given.folder / "xray", *others]
    start = time.perf_counter()
    peak = _peak_memory([LAB, "xray", paragraphs, *options])
    print(f"{time.perf_counter() - start:.0f} s, and at most {peak / 1e9:.2f} GB with LanguageTool")


def _paragraphs(data: Path, seen: frozenset[str]) -> list[dict[str, Any]]:
    """None that the detector was tuned on."""
    rows = [row for file in sorted(data.glob("corpus/*.jsonl")) for row in _read(file)]
    unseen = [row for row in rows if len(row["text"].split()) in WORDS and fingerprint(row["text"]) not in seen]
    random.Random(0).shuffle(unseen)
    cohorts = grouped(unseen, lambda row: f"{row['source']} {row['label']}").values()
    return [row for cohort in cohorts if len(cohort) >= COHORT.start for row in cohort[: COHORT[-1]]]


def _rewrites(data: Path) -> list[dict[str, Any]]:
    originals = list(grouped(_read(data / "edits" / "apt-eval.jsonl"), lambda row: row["original"]).values())
    dice = random.Random(0)
    return [row for rows in dice.sample(originals, REWRITTEN) for row in dice.sample(rows, min(5, len(rows)))]


def _read(file: Path) -> list[dict[str, Any]]:
    with file.open(encoding="utf-8") as lines:
        return list(map(json.loads, lines))


def _peak_memory(command: list[Any]) -> int:
    """The resident memory of the command and its children together."""
    running, peak = subprocess.Popen(command), 0
    process = psutil.Process(running.pid)
    while running.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]))
        time.sleep(0.1)
    if running.returncode:
        raise SystemExit(running.returncode)
    return peak


if __name__ == "__main__":
    main()
