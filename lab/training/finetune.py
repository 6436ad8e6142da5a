"""Fine-tuning a classifier on hard or soft labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from transformers import DataCollatorWithPadding

from guards.classifier import Question
from lab.training.trainer import Course, Schedule, train
from labcore.store.home import Home
from labcore.store.progress import Tracker


@dataclass(frozen=True)
class Lesson:
    question: Question
    good: float  # the probability of the good label


def fine_tune(
    home: Home,
    model: Any,
    start: str,
    tokenizer: Any,
    good: int,
    lessons: Sequence[Lesson],
    schedule: Schedule,
    track: Tracker,
) -> None:
    """In place. `start` must name the model's weights, and `good` is the index of its good label."""
    rows = [{**tokenizer(*lesson.question), "labels": lesson.good} for lesson in lessons]
    course = Course(rows, DataCollatorWithPadding(tokenizer), partial(_loss, good))
    train(home, unfrozen(model), f"{start} {good}", course, schedule, track)


def unfrozen(model: Any) -> Any:
    """But for the word vectors, which are most of a small model's weights, and which a few texts only disturb."""
    model.requires_grad_(True).get_input_embeddings().requires_grad_(False)
    return model


def _loss(good: int, outputs: Any, labels: torch.Tensor) -> torch.Tensor:
    logits = outputs.logits.float()
    others = torch.cat([logits[:, :good], logits[:, good + 1 :]], 1)
    log_odds = logits[:, good] - (others.logsumexp(1) if others.shape[1] else 0)
    return torch.nn.functional.binary_cross_entropy_with_logits(log_odds, labels.float())
