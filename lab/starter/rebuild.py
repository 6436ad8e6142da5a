"""Fit the built-in detectors again from permissively licensed sets: `python -m lab.starter.rebuild DATA [NAME...]`.

DATA holds the sets that `docs/starter.md` credits. The test sets are frozen first, and left out.
"""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import tomlkit

from lab import starter
from lab.files.output import write_rows
from lab.files.table import open_table
from lab.models.catalogue import find_model
from lab.models.head import HEAD
from lab.models.hub import OOD_HEAD
from lab.models.settings_file import settings_toml
from lab.starter.pairs import is_held_out
from lab.training.reader import DEFAULTS
from labcore.engine.bundle import TUNING
from labcore.engine.settings import ZeroShot
from labcore.store.home import Home
from testsets.examples import fingerprint

PERMISSIVE = ("biscope", "fast-detect-gpt", "glimpse", "imbd", "l2r", "liang", "outfox")
EDITS = ("imbd", "l2r", "liang")
_FITTED = "--name rebuilt --replace --fpr 0.02"
_SOME = 150  # rows of a corpus file, for the edit detector


def main(data: Path, names: list[str]) -> None:
    recipes: dict[str, Callable[[Path, Path], None]] = {"starter": _starter, "starter-edits": _edits}
    recipes |= {method: partial(_zero_shot, method) for method in starter.ZERO_SHOT}
    corpus = sorted((data / "corpus").glob("*.jsonl"))
    others = [file for file in corpus if file.stem not in PERMISSIVE]
    _lab("sets build corpus --dev 600 --test 600 --from", *corpus)
    for name, sizes in {"unseen": "--dev 300 --test 600", "built-in": "--dev 0 --test 240"}.items():
        _lab(f"sets build {name} {sizes} --medium-from 160 --from", *others, "--exclude", *_permissive(data))
    with tempfile.TemporaryDirectory() as scratch:
        if names != ["starter"]:
            _freeze_edits(data, Path(scratch))
        for name in names or recipes:
            recipes[name](data, Path(scratch))
            _keep(starter.FOLDER / name)


def _starter(data: Path, scratch: Path) -> None:
    """The corpus has L2R's domains on the human side alone. Its rewrites mend that, each in its original's group."""
    joined = [{**row, "group": fingerprint(row["text"])} for row in _rows(data / "corpus/l2r.jsonl")]
    joined += [
        {**row, "label": "ai", "group": fingerprint(row["original"]), "generator": row["editor"]}
        for row in _rows(data / "edits/l2r.jsonl")
    ]
    joined += [{"text": r["source_text"], "label": "ai", "source": "hart"} for r in _rows(data / "pairs/hart.jsonl")]
    write_rows(scratch / "joined.jsonl", dict.fromkeys(["text", "label", "group", "source", "generator"], str), joined)
    files = [*(file for file in _permissive(data) if file.stem != "l2r"), scratch / "joined.jsonl"]
    _lab("train detector", *files, *f"{_FITTED} --leave-out source generator --exclude corpus unseen".split())


def _freeze_edits(data: Path, scratch: Path) -> None:
    """The set has a quarter of the originals, and AI texts. The other edits are left in `scratch`."""
    for name in (*EDITS, "apt-eval"):
        rows = _rows(data / f"edits/{name}.jsonl")
        for part, held_out in (("train", False), ("test", True)):
            own = [row for row in rows if is_held_out(row["original"]) == held_out]
            write_rows(scratch / f"{part}-{name}.jsonl", dict.fromkeys(["original", "text", "source"], str), own)
    generated = [row for name in ("argugpt", "detectrl", "hc3") for row in _some(data, name) if row["label"] == "ai"]
    write_rows(scratch / "test-written.jsonl", dict.fromkeys(["text", "label", "source"], str), generated)
    _lab("sets edits", *sorted(scratch.glob("test-*")), "--out", scratch / "measured.jsonl")
    _lab("sets build edits --dev 0 --test 300 --medium-from 118 --long-from 150 --from", scratch / "measured.jsonl")


def _edits(data: Path, scratch: Path) -> None:
    """It never sees APT-Eval at all."""
    # GPT-2's continuations are nothing like an editor's work.
    written = [row for name in PERMISSIVE if name != "fast-detect-gpt" for row in _some(data, name)]
    write_rows(scratch / "written.jsonl", dict.fromkeys(["text", "label", "group"], str), written)
    files = [scratch / "written.jsonl", *(scratch / f"train-{name}.jsonl" for name in EDITS)]
    _lab("train edits", *files, *f"{_FITTED} --exclude corpus/test unseen/test built-in edits".split())


def _zero_shot(method: ZeroShot, data: Path, scratch: Path) -> None:
    _lab("sets build scale --dev 330 --test 0 --exclude corpus unseen built-in edits --from", *_permissive(data))
    (scratch / starter.SETTINGS).write_text(tomlkit.dumps(DEFAULTS))
    (model, commit), *observers = starter.ZERO_SHOT[method]
    options = [f"--observer={'@'.join(each)}" for each in observers] + [f"--settings={scratch / starter.SETTINGS}"]
    _lab(f"models add raw --replace --method {method} --from {model} --revision {commit}", *options)
    _lab(f"calibrate scale/dev --detector raw {_FITTED}")


def _keep(folder: Path) -> None:
    bundle = find_model(Home.default(), "rebuilt")
    folder.mkdir(exist_ok=True)
    for head in {HEAD, OOD_HEAD} & bundle.manifest.source_files.keys():
        shutil.copyfile(bundle.verified_source() / head, folder / head)
    (folder / TUNING).write_bytes(bundle.read(TUNING))
    (folder / starter.SETTINGS).write_text(settings_toml(bundle.settings), encoding="utf-8")


def _permissive(data: Path) -> list[Path]:
    return [data / "corpus" / f"{name}.jsonl" for name in PERMISSIVE]


def _some(data: Path, name: str) -> list[Mapping[str, Any]]:
    return sorted(_rows(data / f"corpus/{name}.jsonl"), key=lambda row: fingerprint(row["text"]))[:_SOME]


def _rows(file: Path) -> list[Mapping[str, Any]]:
    with open_table(file) as table:
        return [row.cells for row in table.rows()]


def _lab(words: str, *more: str | Path) -> None:
    subprocess.run([Path(sys.executable).with_name("lab"), *words.split(), *more], check=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
