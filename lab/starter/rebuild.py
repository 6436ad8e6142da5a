"""Fit `starter` again from the permissively licensed sets: `python -m lab.starter.rebuild DATA`.

DATA holds the sets that `docs/starter.md` credits. The two test sets are frozen first, and left out.
"""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lab import starter
from lab.files.output import write_rows
from lab.files.table import open_table
from lab.models.catalogue import find_model
from lab.models.head import HEAD
from lab.models.settings_file import settings_toml
from labcore.engine.bundle import TUNING
from labcore.store.home import Home
from testsets.examples import fingerprint

PERMISSIVE = ("biscope", "fast-detect-gpt", "glimpse", "imbd", "l2r", "liang", "outfox")
SETS = ("corpus", "unseen")


def training_files(data: Path, scratch: Path) -> list[Path]:
    """The permissive corpus files, and the model-written side of two permissive sets of pairs.

    The corpus has L2R's ten domains on the human side alone. Its rewrites mend that, each in its original's group.
    """

    def rows(file: str) -> list[Mapping[str, Any]]:
        with open_table(data / file) as table:
            return [row.cells for row in table.rows()]

    joined = [{**row, "group": fingerprint(row["text"])} for row in rows("corpus/l2r.jsonl")]
    joined += [
        {**row, "label": "ai", "group": fingerprint(row["original"]), "generator": row["editor"]}
        for row in rows("edits/l2r.jsonl")
    ]
    joined += [{"text": row["source_text"], "label": "ai", "source": "hart"} for row in rows("pairs/hart.jsonl")]
    write_rows(scratch / "joined.jsonl", dict.fromkeys(["text", "label", "group", "source", "generator"], str), joined)
    return [*(data / "corpus" / f"{name}.jsonl" for name in PERMISSIVE if name != "l2r"), scratch / "joined.jsonl"]


def main(data: Path) -> None:
    corpus = sorted((data / "corpus").glob("*.jsonl"))
    permissive = [file for file in corpus if file.stem in PERMISSIVE]
    others = [file for file in corpus if file not in permissive]
    _lab("sets build corpus --dev 600 --test 600 --from", *corpus)
    _lab("sets build unseen --dev 300 --test 600 --medium-from 160 --from", *others, "--exclude", *permissive)
    with tempfile.TemporaryDirectory() as scratch:
        options = "--name starter-rebuilt --replace --fpr 0.02 --leave-out source generator --exclude"
        _lab("train detector", *training_files(data, Path(scratch)), *options.split(), *SETS)
    bundle = find_model(Home.default(), "starter-rebuilt")
    shutil.copyfile(bundle.verified_source() / HEAD, starter.FOLDER / HEAD)
    (starter.FOLDER / TUNING).write_bytes(bundle.read(TUNING))
    starter.SETTINGS.write_text(settings_toml(bundle.settings), encoding="utf-8")


def _lab(words: str, *more: str | Path) -> None:
    subprocess.run([Path(sys.executable).with_name("lab"), *words.split(), *more], check=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
