"""Each command's time and memory, at a usual size and at ten times it: `python -m benchmarks.commands TEXTS PAIRS`

It runs in a home of its own, which shares the installed models, so nothing comes from the cache.
"""

import argparse
import json
import os
import random
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks.workloads import LAB
from lab.cli.common import table
from lab.files.examples import open_examples
from lab.files.pairs import open_pairs
from labcore.engine.hardware import cores, cpu_family
from labcore.store.home import Home

_PARAGRAPH = range(40, 121)  # words
# What it reads, how many rows are usual, and the command. Some read what the one before them wrote.
_COMMANDS = [
    ("texts", 30, "score {} --out scores.jsonl"),
    ("log", 30, "parity {}"),
    ("texts", 60, "sets build s{n} --from {} --dev {half} --test 0 --medium-from 60 --long-from 80"),
    ("texts", 60, "grade s{n}/dev --no-cache"),
    ("texts", 60, "style {}"),
    ("texts", 60, "train detector {} --name bench-{n} --replace"),
    ("texts", 10, "xray {} --out x{n} --steps perplexity,confound --languagetool off --no-cache"),
    ("texts", 1, "explain {} --method gradients --out o.jsonl"),
    ("texts", 2, "evidence {} --out o.jsonl"),
    ("pairs", 10, "guard check {} --out o.jsonl"),
    ("texts", 1, "rewrite {} --out o.jsonl"),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--texts", nargs="+", required=True, help="labelled")
    parser.add_argument("--pairs", required=True)
    given = parser.parse_args()
    with open_examples(given.texts, None, None) as examples, open_pairs(given.pairs) as pairs:
        rows: dict[str, list[dict[str, Any]]] = {
            "texts": [{"text": e.text, "label": e.label} for e in examples() if len(e.text.split()) in _PARAGRAPH],
            "pairs": [
                {"source_text": p.source, "rewrite": p.rewrite} for p in pairs if len(p.source.split()) in _PARAGRAPH
            ],
        }
    for own in rows.values():
        random.Random(7).shuffle(own)
    lines: list[list[Any]] = [["command", "rows", "s", "GB", "x10: s", "GB"]]
    with tempfile.TemporaryDirectory(dir=Home.usual_path()) as scratch:
        folder = Path(scratch)
        subprocess.run(["cp", "--archive", "--link", Home.usual_path() / "models", folder], check=True)
        for kind, usual, command in _COMMANDS:
            if kind == "log":
                scores = map(json.loads, (folder / "scores.jsonl").read_text().splitlines())
                rows["log"] = [row | {"log_odds": s["log_odds"]} for row, s in zip(rows["texts"], scores, strict=False)]
            measured = []
            for count in (usual, 10 * usual):
                (folder / "in.json").write_text(json.dumps(rows[kind][:count]))
                measured += _run(command.format("in.json", n=count, half=count // 3), folder)
            lines.append([command.partition(" {")[0].partition(" s{")[0], usual, *measured])
    print(f"On {cores()} cores of {cpu_family()}\n{table(lines)}")


def _run(command: str, home: Path) -> list[str]:
    start, quiet = time.perf_counter(), subprocess.DEVNULL
    with subprocess.Popen(
        [LAB, *command.split()], cwd=home, env=os.environ | {"LAB_HOME": str(home)}, stdout=quiet
    ) as lab:
        _, status, usage = os.wait4(lab.pid, 0)
    return ["failed", "-"] if status else [f"{time.perf_counter() - start:.1f}", f"{usage.ru_maxrss / 2**20:.2f}"]


if __name__ == "__main__":
    main()
