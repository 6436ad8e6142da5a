"""Fine-tuning a whole classifier on hard or soft labels: seeded, resumable, and on a GPU if there is one."""

import shutil
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

import torch
from transformers import DataCollatorWithPadding, PrinterCallback, Trainer, TrainerCallback, TrainingArguments
from transformers.trainer_utils import get_last_checkpoint

from guards.classifier import Question
from labcore.engine.hardware import cores, has_bf16
from labcore.engine.values import hash_json
from labcore.store.home import Home
from labcore.store.names import locked
from labcore.store.progress import Progress, Tracker

_CHECKPOINT_STEPS = 200


@dataclass(frozen=True)
class Schedule:
    epochs: float
    learning_rate: float
    batch: int = 32
    seed: int = 0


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
    folder = home.path / "training" / hash_json([start, good, list(map(astuple, lessons)), astuple(schedule)])
    rows = [{**tokenizer(*lesson.question), "labels": lesson.good} for lesson in lessons]
    # Word vectors are most of a small model's weights, and a few thousand sentences only disturb them.
    model.requires_grad_(True).get_input_embeddings().requires_grad_(False)
    torch.set_num_threads(cores())

    def loss(outputs: Any, labels: torch.Tensor, **_: object) -> torch.Tensor:
        logits = outputs.logits.float()
        others = torch.cat([logits[:, :good], logits[:, good + 1 :]], 1)
        log_odds = logits[:, good] - (others.logsumexp(1) if others.shape[1] else 0)
        return torch.nn.functional.binary_cross_entropy_with_logits(log_odds, labels.float())

    with locked(folder.with_suffix(".lock")), track("Fine-tuning", round(schedule.epochs * len(rows))) as progress:
        trainer = Trainer(
            model,
            _arguments(folder, schedule),
            DataCollatorWithPadding(tokenizer),
            rows,
            compute_loss_func=loss,
            callbacks=[_Reporting(progress, schedule.epochs * len(rows))],
        )
        trainer.remove_callback(PrinterCallback)
        trainer.train(resume_from_checkpoint=_last_whole_checkpoint(folder))
        shutil.rmtree(folder)
    trainer.accelerator.unwrap_model(model, keep_fp32_wrapper=False).cpu().eval().requires_grad_(False)


def _arguments(folder: Path, schedule: Schedule) -> TrainingArguments:
    gpu = torch.cuda.is_available()
    return TrainingArguments(
        str(folder),
        num_train_epochs=schedule.epochs,
        learning_rate=schedule.learning_rate,
        per_device_train_batch_size=schedule.batch,
        seed=schedule.seed,
        warmup_steps=0.06,
        weight_decay=0.1,
        train_sampling_strategy="group_by_length",
        use_cpu=not gpu,
        bf16=torch.cuda.is_bf16_supported() if gpu else has_bf16(),
        save_steps=_CHECKPOINT_STEPS,
        save_total_limit=2,
        dataloader_pin_memory=gpu,
        logging_strategy="no",
        disable_tqdm=True,
        report_to="none",
    )


def _last_whole_checkpoint(folder: Path) -> str | None:
    """The trainer writes its state last, so a checkpoint without one was cut short."""
    for checkpoint in folder.glob("checkpoint-*"):
        state = checkpoint / "trainer_state.json"
        if not (state.exists() and state.read_bytes().rstrip().endswith(b"}")):
            shutil.rmtree(checkpoint)
    last: str | None = get_last_checkpoint(folder)
    return last


class _Reporting(TrainerCallback):
    def __init__(self, progress: Progress, total: float) -> None:
        self._progress, self._total, self._done = progress, total, 0

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        done = round(self._total * state.global_step / state.max_steps)
        self._progress(done - self._done)
        self._done = done
