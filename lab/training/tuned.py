"""A detector whose backbone is tuned too, in full or with LoRA."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from lab.models import making, pretrained
from lab.training.finetune import unfrozen
from lab.training.labels import Labels, Mask, Parts
from lab.training.options import BackboneOptions
from lab.training.reader import Reader
from lab.training.trainer import Course, Row, Schedule, Stopping, train, with_lora
from labcore.engine.bundle import Bundle
from labcore.stats.resampling import Floats
from labcore.store.home import Home
from labcore.store.progress import Tracker
from testsets.examples import Example

_EPOCHS, _BATCH = 3, 16
_LEARNING_RATES = {"lora": 5e-4, "full": 3e-5}


def tune_classifier(
    home: Home, reader: Reader, examples: Sequence[Example], labels: Labels, options: BackboneOptions, track: Tracker
) -> tuple[Bundle, Stopping]:
    """The bundle has no calibration yet."""
    torch.manual_seed(options.seed)
    model = pretrained.load_with_new_head(reader.folder, ["ai"], reader.layers)
    course = course_of(reader, examples, labels, labels.is_ai.astype(float), _loss)
    model.config.pad_token_id = reader.collator().tokenizer.pad_token_id  # a decoder finds its last token by this
    learner = with_lora(model, classifier=True) if options.tune == "lora" else unfrozen(model)
    stopping = train(home, learner, f"{reader.name} classifier {options.tune}", course, schedule_of(options), track)
    model = learner.merge_and_unload() if options.tune == "lora" else model
    return making.store_tuned(
        home, "detector", model, reader.tokenizer, reader.origin, settings=reader.settings
    ), stopping


def course_of(reader: Reader, examples: Sequence[Example], labels: Labels, targets: Floats, loss: Any) -> Course:
    def rows(part: Mask) -> list[Row]:
        return [
            row
            for i in np.flatnonzero(part).tolist()
            for row in reader.rows(examples[i], targets[i], labels.balance[i])
        ]

    parts = Parts.of(labels)
    return Course(rows(parts.train), reader.collator(), loss, rows(parts.dev))


def schedule_of(options: BackboneOptions) -> Schedule:
    rate = options.learning_rate or _LEARNING_RATES[options.tune]
    return Schedule(options.epochs or _EPOCHS, rate, _BATCH, options.seed)


def _loss(outputs: Any, labels: torch.Tensor) -> torch.Tensor:
    is_ai, weight = labels.float().unbind(1)
    return torch.nn.functional.binary_cross_entropy_with_logits(outputs.logits[:, 0].float(), is_ai, weight)
