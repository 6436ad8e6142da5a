"""Each command's time and memory, at a usual size and at ten times it: `python -m benchmarks.commands --help`

It runs in a home of its own, which shares the installed models, so nothing comes from an earlier run's cache.
"""

import argparse
import json
import os
import random
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks.workloads import LAB, PARAGRAPH
from lab.files.examples import open_examples
from lab.files.output import write_rows
from lab.files.pairs import open_pairs
from lab.files.table import open_table
from lab.models.catalogue import find_model
from lab.ui.case import Case
from lab.ui.desk import Desk
from labcore.engine.hardware import cores, cpu_family
from labcore.store.home import Home

Rows = dict[str, list[dict[str, Any]]]

_LINE = "{:<36}" + "{:>8}" * 5
_STRATA = "--test 0 --medium-from 60 --long-from 80"
_BRIEFLY = "--dpo-steps 1 --dpo-batch 1 --grpo-steps 1 --grpo-batch 1 --samples 2 --dev 5"
# Its name, what it reads, how many rows are usual, and its arguments. Some read what an earlier one wrote.
_COMMANDS = [
    ("doctor", "texts", 0, ""),
    ("models list", "texts", 0, ""),
    ("models show", "texts", 0, "starter"),
    ("models add", "texts", 0, "added --from openai-community/roberta-base-openai-detector"),
    ("models install", "no starter", 0, "starter"),
    ("languagetool install", "texts", 0, ""),
    ("score", "texts", 30, "{file} --out scores.jsonl"),
    ("score --fast", "texts", 30, "{file} --out o.jsonl"),
    ("parity", "log", 30, "{file}"),
    ("sets build", "texts", 90, f"s{{times}} --from {{file}} --dev {{third}} {_STRATA}"),
    ("sets verify", "texts", 30, "s{times}"),
    ("grade", "texts", 30, "s{times}/dev --no-cache"),
    ("grade --detector starter-edits", "texts", 30, "s{times}/dev"),
    ("compare", "texts", 30, "{runs[1]} {runs[0]}"),
    ("calibrate", "texts", 30, "s{times}/dev --fpr 0.5 --name scaled-{times}"),
    ("runs", "texts", 0, ""),
    ("style", "texts", 60, "{file}"),
    ("train detector", "texts", 60, "{file} --name head-{times}"),
    ("sets edits", "edits", 30, "{file} --out o.jsonl"),
    ("train edits", "edits", 30, "{file} --name edits-{times}"),
    ("xray", "texts", 10, "{file} --out x{times} --steps perplexity,confound --languagetool off --no-cache"),
    ("explain --method gradients", "texts", 1, "{file} --out o.jsonl"),
    ("explain --method deletion", "texts", 1, "{file} --out o.jsonl"),
    ("evidence", "texts", 2, "{file} --out o.jsonl"),
    ("guard check", "pairs", 10, "{file} --out o.jsonl"),
    ("audit meaning", "pairs", 4, "{file} --planted {rows}"),
    ("distil meaning", "pairs", 8, "{file} --name guard-{times}"),
    ("rewrite", "texts", 1, "{file} --out o.jsonl"),
    ("grade --rewriter starter-rewriter", "set", 2, "ai{times}/dev --recheck 0"),
    ("ratings export", "ai", 2, "{runs[0]} --out sheet-{times}.csv"),
    ("ratings read", "sheet", 2, "sheet-{times}.csv"),
    ("train rewriter", "edits", 40, f"{{file}} --name rewriter-{{times}} {_BRIEFLY}"),
    ("replay", "case", 1, "case.html"),
    ("train judge", "sentences", 200, "{file} --name judge-{times} --epochs 1"),  # last, or grades would use it
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--texts", nargs="+", required=True, help="labelled")
    parser.add_argument("--pairs", required=True, help="human texts and their edits")
    parser.add_argument("--sentences", required=True, help="labelled acceptable or not")
    parser.add_argument("--only", nargs="+", default=[""], help="the commands that start with these words")
    given = parser.parse_args()
    rows = _rows(given.texts, given.pairs, given.sentences)
    print(f"On {cores()} cores of {cpu_family()}")
    print(_LINE.format("command", "rows", "s", "GB", "x10: s", "GB"))
    runs: dict[int, list[str]] = {1: [], 10: []}
    with tempfile.TemporaryDirectory(dir=Home.usual_path()) as scratch:
        home = Path(scratch)
        subprocess.run(["cp", "--archive", "--link", Home.usual_path() / "models", home], check=True)
        for name, kind, usual, arguments in (each for each in _COMMANDS if each[0].startswith(tuple(given.only))):
            figures = []
            for times in runs if usual else [1]:
                _prepare(home, kind, rows, times, count := times * usual)
                own = arguments.format(file="in.json", times=times, rows=count, third=count // 3, runs=runs[times])
                figures += _run(f"{name} {own}", home, runs[times])
                for cached in (home / "cache").glob("*.sqlite*"):
                    cached.unlink()
            print(_LINE.format(name, usual or "", *figures, "", ""), flush=True)


def _prepare(home: Path, kind: str, rows: Rows, times: int, count: int) -> None:
    """Write what a command reads."""
    if kind == "case":
        with ProcessPoolExecutor(1) as pool:  # a command's peak would include this process's size
            pool.submit(_write_case, home, "\n\n".join(row["text"] for row in rows["texts"][:count])).result()
    elif kind == "no starter":
        (home / "models/names/starter.json").unlink()
    elif kind == "sheet":
        with open_table(sheet := home / f"sheet-{times}.csv") as table:
            filled = [{**row.cells, "more_natural": "left", "same_meaning": "yes"} for row in table.rows()]
        write_rows(sheet, dict.fromkeys(filled[0], str), filled)
    elif kind == "set":
        (home / "in.json").write_text(json.dumps(rows["ai"]))
        _run(f"sets build ai{times} --from in.json --dev {count} {_STRATA}", home, [])
    elif kind == "log":
        scores = map(json.loads, (home / "scores.jsonl").read_text().splitlines())
        log = [row | {"log_odds": s["log_odds"]} for row, s in zip(rows["texts"][:count], scores, strict=False)]
        (home / "in.json").write_text(json.dumps(log))
    else:
        if len(rows[kind]) < count:
            print(f"The next command gets {len(rows[kind])} rows, since the files do not have {count}.")
        (home / "in.json").write_text(json.dumps(rows[kind][:count]))


def _write_case(home: Path, text: str) -> None:
    desk = Desk({"starter": find_model(Home(home), "starter")})
    (home / "case.html").write_bytes(Case.of(desk, "starter", text).file())


def _rows(texts: list[str], pairs: str, sentences: str) -> Rows:
    with open_examples(texts, None, None) as examples, open_pairs(pairs) as given:
        labelled = [{"text": e.text, "label": e.label} for e in examples() if len(e.text.split()) in PARAGRAPH]
        both = [(pair.source, pair.rewrite) for pair in given if len(pair.source.split()) in PARAGRAPH]
    with open_table(sentences) as table:
        judged = [{key: row.cells[key] for key in ("text", "acceptable")} for row in table.rows()]
    random.Random(7).shuffle(labelled)
    random.Random(7).shuffle(both)
    random.Random(7).shuffle(judged)
    return {
        "texts": labelled,
        "ai": [row for row in labelled if row["label"] == "ai"],
        "sentences": judged,
        "pairs": [{"source_text": source, "rewrite": rewrite} for source, rewrite in both],
        "edits": [{"original": source, "text": rewrite} for source, rewrite in both],
    }


def _run(command: str, home: Path, runs: list[str]) -> list[str]:
    """Its seconds and its peak in GB. A gate that says no has done its work all the same."""
    start, env = time.perf_counter(), os.environ | {"LAB_HOME": str(home)}
    with subprocess.Popen([LAB, *command.split(), "--json"], cwd=home, env=env, stdout=subprocess.PIPE) as lab:
        assert lab.stdout
        answer = json.loads(lab.stdout.read() or "{}")
        usage = os.wait4(lab.pid, 0)[2]
    if not answer or "error" in answer:
        return ["failed", "-"]
    runs[:0] = [answer["run"]] if "run" in answer else []  # the latest first
    return [f"{time.perf_counter() - start:.1f}", f"{usage.ru_maxrss / 2**20:.2f}"]


if __name__ == "__main__":
    main()
