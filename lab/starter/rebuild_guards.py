"""Fit the built-in guards again: `python -m lab.starter.rebuild_guards DATA [probe] [readability] [meaning]`.

DATA holds the sets that `docs/built-in-guards.md` credits. The judge of readability must be stored as `cola`.
"""

import logging
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import tomlkit

from guards.settings import GuardSpec, Task
from lab.cli.common import track
from lab.cli.guards import render_distilled
from lab.distil.distil import distil
from lab.distil.options import DistilOptions
from lab.distil.tuning import refit, with_errors
from lab.files.output import write_rows
from lab.files.table import open_table
from lab.judges.judge import Judge
from lab.models import making
from lab.models.catalogue import find_model
from lab.models.head import Head
from lab.models.hub import locate
from lab.starter import BACKBONE, REVISION, guards, pairs
from labcore.store.home import Home

log = logging.getLogger("lab")

JUDGE = "cola"
SENTENCES = 14_000
UNFITTED = Head(depth=6, weights=np.zeros((3, 3072), np.float32), offset=0.0, bias=0.0, prior=20.0)
SHORTER, LONGER = range(25, 351), range(351, 2_000)  # words of source: the first certify, and the second teach


def probe(home: Home, data: Path) -> None:
    """The head of `readability-student`, from sentences that are in none of the pairs that it is certified on."""
    texts = [text for pair in pairs.draw(data, pairs.PERMISSIVE, False, LONGER) for text in (pair.source, pair.rewrite)]
    for name in ("outfox", "biscope"):
        with open_table(data / "corpus" / f"{name}.jsonl") as table:
            texts += [each.text for each in table.texts() if each.row.cells["label"] == "human"][::3]
    sentences = with_errors(texts, SENTENCES, seed=0)
    bad = Judge(home, find_model(home, JUDGE), track=track).rate(sentences)
    folder, origin = locate(BACKBONE, REVISION)
    head = refit(home, folder, UNFITTED, dict(zip(sentences, bad, strict=True)), track)
    head.write(guards.HEAD)
    home.models.names.point("readability-student", making.store_probe(home, folder, origin, head).digest, replace=True)


def readability(home: Home, data: Path) -> None:
    """Models seldom make a text read worse, so each pair is also taken backwards."""
    drawn = pairs.draw(data, pairs.PERMISSIVE, False, SHORTER)
    both = (each for p in drawn for each in ((p.id, p.source, p.rewrite), (f"{p.id} reversed", p.rewrite, p.source)))
    _distil(home, "readability", both, JUDGE)


def meaning(home: Home, data: Path) -> None:
    _distil(home, "meaning", ((p.id, p.source, p.rewrite) for p in pairs.draw(data, pairs.ALL, False)), None)


def _distil(home: Home, task: Task, rows: Iterable[tuple[object, str, str]], judge: str | None) -> None:
    """A fine-tuned student would be too large to commit."""
    columns = dict.fromkeys(["id", "source_text", "rewrite"], str)
    with tempfile.TemporaryDirectory() as scratch:
        write_rows(
            file := Path(scratch) / "pairs.jsonl", columns, (dict(zip(columns, row, strict=True)) for row in rows)
        )
        options = DistilOptions(judge=judge, fine_tune=False)
        found = distil(home, task, file, f"{task}-rebuilt", options, replace=True, track=track)
    log.info(render_distilled(found))
    spec = find_model(home, found.digest).spec_of("guard", GuardSpec)
    recipe = guards.Recipe(quantised=spec.signature.quantised, settings=spec.settings)
    guards.Recipe.path(task).write_text(tomlkit.dumps(recipe.model_dump(mode="json")), encoding="utf-8")
    home.models.names.point(task, found.digest, replace=True)


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    log.setLevel(logging.INFO)
    steps = {step.__name__: step for step in (probe, readability, meaning)}
    for name in sys.argv[2:] or steps:
        steps[name](Home.default(), Path(sys.argv[1]))
