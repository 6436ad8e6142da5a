"""Time and memory to build a set, at two sizes: `python -m benchmarks.sets FILE...`"""

import argparse
import os
import random
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.workloads import LAB, read_texts
from lab.files.output import write_rows
from labcore.engine.sentences import sentence_spans


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+")
    parser.add_argument("--rows", type=int, default=100_000)
    given = parser.parse_args()
    texts = read_texts(given.files, seed=0)
    sentences = [text[start:end] for text in texts for start, end in sentence_spans(text)]
    with tempfile.TemporaryDirectory() as scratch:
        for count in (given.rows // 10, given.rows):
            for name, seed in (("rows", 1), ("others", 2)):
                rows = _recombined(sentences, count, seed)
                write_rows(Path(scratch, f"{name}.jsonl"), dict.fromkeys(["id", "text", "label"], str), rows)
            for request in (
                "--dev 600 --test 600",
                "--dev 600 --test 600 --exclude others.jsonl",
                f"--dev {count // 10} --test {count // 10}",
            ):
                print(f"{count:,} texts, {request}: {_build(request, scratch)}", flush=True)


def _recombined(sentences: Sequence[str], count: int, seed: int) -> Iterator[dict[str, str]]:
    """Real sentences in new orders. Many texts share a sentence, which is hard on a search for near copies."""
    dice = random.Random(seed)
    for number in range(count):
        text = " ".join(dice.choices(sentences, k=dice.randint(3, 24)))
        yield {"id": f"{seed}-{number}", "text": text, "label": dice.choice(["human", "ai"])}


def _build(request: str, folder: str) -> str:
    command = [LAB, "sets", "build", "timed", "--from", "rows.jsonl", *request.split()]
    with tempfile.TemporaryDirectory() as home:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, env=os.environ | {"LAB_HOME": home}, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{command} failed")
    return f"{time.perf_counter() - start:.1f} s, {usage.ru_maxrss / 1e6:.2f} GB"


if __name__ == "__main__":
    main()
