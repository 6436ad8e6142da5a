"""Training a detector of how much a model edited a text.

trained = train_edits(home, "edits-v1", ["edits.jsonl", "labelled.csv"], exclude=["essays"])
"""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from lab import starter
from lab.files.options import LabelOptions, PairOptions, ReadOptions
from lab.grading.edits import EditFigures, light_edits
from lab.magnitudes import edit_magnitudes, read_edits
from lab.models import making
from lab.models.distance import OneClassHead, pooling
from lab.models.hub import OOD_HEAD
from lab.models.listing import DetectorModel, Model
from lab.models.settings_file import Overrides
from lab.models.tuning import Tuning
from lab.training.finishing import checked_settings, finished, held_out_texts, raw_scores
from lab.training.labels import FOLDS, Labels, Parts
from lab.training.one_class import OneClassFitter, one_class_loss, targets_of
from lab.training.options import EditOptions
from lab.training.reader import Reader
from lab.training.texts import distinct
from lab.training.trainer import Stopping, train, with_lora
from lab.training.tuned import course_of, schedule_of
from labcore.engine.bundle import Bundle
from labcore.engine.errors import BadInput
from labcore.engine.values import hash_bytes
from labcore.stats.ranking import Scored
from labcore.stats.resampling import Floats
from labcore.store.home import Home
from labcore.store.progress import Tracker, untracked
from testsets.examples import Example


class TrainedEdits(DetectorModel):
    texts: dict[str, int]
    held_out: EditFigures | None
    stopping: Stopping | None


def train_edits(
    home: Home,
    name: str,
    files: Sequence[str | Path],
    options: EditOptions | None = None,
    *,
    exclude: Sequence[str | Path] = (),
    read: ReadOptions | None = None,
    labels: LabelOptions | None = None,
    columns: PairOptions | None = None,
    replace: bool = False,
    track: Tracker = untracked,
) -> TrainedEdits:
    options = options or EditOptions()
    overrides = checked_settings(home, name, replace, options)
    if options.tune == "full":
        raise BadInput("an edit detector's backbone is frozen, or tuned with LoRA")
    given = read_edits(home, files, options.embedder, read, labels, columns, track)
    examples, truth = distinct(home, given, exclude, read, labels, options.seed)
    median = float(np.median([each for each in edit_magnitudes(examples) if each]))
    targets, held_out = targets_of(examples, median), held_out_texts(truth, options)
    reader = Reader.open(options, overrides, starter.EDIT_LAYERS)
    reader.check(examples)
    windows = reader.features(home, pooling(reader.backbone(), nn.Identity()), examples, track)
    fitter, stopping = OneClassFitter(windows, targets, truth.balance, options.seed), None

    with home.scratch() as folder:

        def stored(settings: Overrides, tuning: Tuning | None = None) -> Bundle:
            return making.store_distance(home, folder, reader.folder, reader.origin, settings, tuning, reader.layers)

        if options.tune == "head":
            scores = np.array([fitter.scores(fitter.head(truth.folds != fold)) for fold in range(FOLDS)])
            raw = scores[truth.folds, np.arange(len(examples))]
            fitter.head(held_out).write(folder / OOD_HEAD)
        else:
            head = fitter.head(Parts.of(truth).train)
            stopping = _adapt(home, reader, head, examples, truth, targets, options, folder, track)
            raw = raw_scores(home, stored(Overrides(reader.settings.model_dump())), examples, held_out, track)
        # A light edit is neither human nor AI, so it has no say in the probabilities.
        is_light = light_edits(truth.is_ai, [example.magnitude for example in examples])
        bundle = stored(*finished(reader.settings, examples, truth, np.where(is_light, np.nan, raw), options.rate))

    home.models.names.point(name, bundle.digest, replace)
    scored = Scored.of(raw, truth.is_ai, truth.clusters).only(held_out)
    figures = EditFigures.of(scored, [examples[place].magnitude for place in np.flatnonzero(held_out)])
    kinds = Counter("human" if e.label == "human" else "written" if e.magnitude is None else "edited" for e in examples)
    return TrainedEdits(**dict(Model.of(name, bundle)), texts=kinds, held_out=figures, stopping=stopping)


class _Learner(nn.Module):
    def __init__(self, backbone: Any, head: OneClassHead) -> None:
        super().__init__()
        self.backbone, self.head = backbone, head

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> dict[str, Tensor]:
        states = self.backbone(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state.float()
        pooled = (states * attention_mask.unsqueeze(2)).sum(1) / attention_mask.sum(1, keepdim=True)
        with torch.autocast(pooled.device.type, enabled=False):  # it reads small differences between large numbers
            return {"distances": self.head(pooled)}


def _adapt(
    home: Home,
    reader: Reader,
    head: OneClassHead,
    examples: Sequence[Example],
    truth: Labels,
    targets: Floats,
    options: EditOptions,
    folder: Path,
    track: Tracker,
) -> Stopping:
    """Train adapters under a head that was fitted without them, and write both. The fixed head holds the centre."""
    torch.manual_seed(options.seed)
    adapted = with_lora(reader.backbone())
    course = course_of(reader, examples, truth, targets, lambda said, labels: one_class_loss(said["distances"], labels))
    start = f"{reader.name} {hash_bytes(head.get_parameter('project.1.weight').numpy().tobytes())}"
    stopping = train(home, _Learner(adapted, head), start, course, schedule_of(options), track)
    adapted.save_pretrained(folder)
    head.write(folder / OOD_HEAD)
    return stopping
