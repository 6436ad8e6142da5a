"""Training a judge of readability from sentences that are labelled acceptable or not, such as CoLA's.

trained = train_judge(home, "cola", ["cola.jsonl"])
"""

import hashlib
import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from sklearn.metrics import matthews_corrcoef

from guards.passages import plain
from lab.files.options import ReadOptions
from lab.files.rows import TEXT_COLUMNS
from lab.files.table import Table, open_table
from lab.files.truth import is_truth, truth_in
from lab.judges.judge import Judge
from lab.models import making, pretrained
from lab.models.catalogue import check_before_training
from lab.models.hub import identity, locate_backbone
from lab.models.listing import Model
from lab.training.finetune import Lesson, fine_tune
from lab.training.options import JudgeOptions
from lab.training.trainer import Schedule
from labcore.engine.errors import BadInput
from labcore.stats.rates import Estimate, Rate
from labcore.stats.resampling import FEWEST_GROUPS, estimate
from labcore.store.home import Home
from labcore.store.progress import Tracker, untracked

log = logging.getLogger(__name__)

GOOD_ENOUGH = 0.55  # Matthews correlation; base-sized models reach about 0.6 on CoLA
_BASE_SIZED = 100_000_000  # parameters
_LABELS = ("unacceptable", "acceptable")
_HELD_OUT = re.compile("dev|val|test", re.IGNORECASE)
_ONE_IN = 10  # held out, where the files name no split


class TrainedJudge(Model):
    trained_on: int
    matthews: Estimate
    accuracy: Rate


@dataclass(frozen=True)
class _Sentence:
    text: str
    acceptable: bool
    held_out: bool


def train_judge(
    home: Home,
    name: str,
    files: Sequence[str | Path],
    options: JudgeOptions | None = None,
    *,
    read: ReadOptions | None = None,
    label_column: str | None = None,
    replace: bool = False,
    track: Tracker = untracked,
) -> TrainedJudge:
    options = options or JudgeOptions()
    check_before_training(home, name, replace)
    train, dev = _split([each for file in files for each in _sentences(file, read, label_column)], options.seed)
    log.info("Training on %d sentences, and holding out %d.", len(train), len(dev))
    folder, origin = locate_backbone(options.backbone, options.revision)
    torch.manual_seed(options.seed)
    model, tokenizer = pretrained.load_with_new_head(folder, _LABELS), pretrained.load_tokenizer(folder)
    if model.num_parameters() < _BASE_SIZED:
        log.warning("This backbone is smaller than a base-sized one, which a judge should be at least.")
    limit = pretrained.usual_window(model.config, tokenizer)
    if long := next((each.text for each in (*train, *dev) if len(tokenizer(each.text).input_ids) > limit), None):
        raise BadInput(f'the text that starts "{long[:40]}" is over {limit} tokens. A judge learns from sentences.')

    lessons = [Lesson((each.text,), float(each.acceptable)) for each in train]
    schedule = Schedule(options.epochs, options.learning_rate, seed=options.seed)
    fine_tune(home, model, identity(folder, origin), tokenizer, 1, lessons, schedule, track)
    bundle = making.store_tuned(home, "judge", model, tokenizer, origin)
    home.models.names.point(name, bundle.digest, replace)

    said = np.array(Judge(home, bundle, track=track).rate([each.text for each in dev])) < 0
    truth, each_alone = np.array([each.acceptable for each in dev]), np.arange(len(dev))
    matthews = estimate(each_alone, lambda weights: matthews_corrcoef(truth, said, sample_weight=weights), -1, 1)
    assert matthews is not None
    if matthews.value < GOOD_ENOUGH:
        log.warning(
            "A Matthews correlation of %.2f is below the %g that a judge should have.", matthews.value, GOOD_ENOUGH
        )
    accuracy = Rate.of(int((said == truth).sum()), len(dev))
    return TrainedJudge(**dict(Model.of(name, bundle)), trained_on=len(train), matthews=matthews, accuracy=accuracy)


def _sentences(file: str | Path, read: ReadOptions | None, label_column: str | None) -> Iterator[_Sentence]:
    with open_table(file, read, texts=(*TEXT_COLUMNS, "sentence")) as table:
        label, split = (
            table.column(label_column, ["acceptable", "label"]) or _unnamed_label(table),
            table.column(None, ["split"]),
        )
        for text in table.texts():
            acceptable = None if text.error else truth_in(text.row, label, table.name)
            if acceptable is None or not text.text.strip():
                raise BadInput(f"{table.name}, {text.error or f'{text.row.where}: it needs a sentence and a label'}")
            # CoLA is published as files named for their splits.
            where = text.row.cells.get(split) if split else Path(file).stem
            yield _Sentence(plain(text.text), acceptable, bool(_HELD_OUT.search(str(where or ""))))


def _unnamed_label(table: Table) -> str:
    """CoLA is published without a header."""
    found = [
        key for key in table.columns if key.isdigit() and all(is_truth(row.cells.get(key)) for row in table.rows())
    ]
    if len(found) != 1:
        raise table.missing("acceptable", "--label-column")
    return found[0]


def _split(sentences: list[_Sentence], seed: int) -> tuple[list[_Sentence], list[_Sentence]]:
    """In an order of their own. A held-out sentence is not trained on, though it may be in both splits."""
    if len({each.held_out for each in sentences}) < 2:
        drawn = (int.from_bytes(hashlib.sha256(f"{seed} {each.text}".encode()).digest()) for each in sentences)
        sentences = [replace(each, held_out=lot % _ONE_IN == 0) for each, lot in zip(sentences, drawn, strict=True)]
    ordered = sorted(set(sentences), key=lambda each: (each.text, each.acceptable))
    dev = [each for each in ordered if each.held_out]
    held_out = {each.text for each in dev}
    train = [each for each in ordered if each.text not in held_out]
    for part, own in (("to train on", train), ("held out", dev)):
        if min(sum(each.acceptable == side for each in own) for side in (True, False)) < FEWEST_GROUPS:
            raise BadInput(f"it takes {FEWEST_GROUPS} acceptable and {FEWEST_GROUPS} unacceptable sentences {part}")
    return train, dev
