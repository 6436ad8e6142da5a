"""Running transformers' Trainer: seeded, resumable, and on a GPU if there is one."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

import torch
from transformers import EarlyStoppingCallback, PrinterCallback, Trainer, TrainerCallback, TrainingArguments
from transformers.trainer_pt_utils import LengthGroupedSampler
from transformers.trainer_utils import get_last_checkpoint

from labcore.engine.hardware import cores, has_bf16
from labcore.engine.values import Value, hash_json
from labcore.store.atomic import locked, replacing
from labcore.store.home import Home
from labcore.store.progress import Progress, Tracker

Row = dict[str, Any]
"""`input_ids` and `labels`, as JSON holds them."""

_CHECKPOINT_STEPS = 200
_LOOKS_AN_EPOCH = 3
_PATIENCE = 3  # looks at the dev rows that bring no gain
_LORA_RANK = 8


@dataclass(frozen=True)
class Schedule:
    epochs: float
    learning_rate: float
    batch: int = 32
    seed: int = 0


@dataclass(frozen=True)
class Course:
    """What a model is to learn. With dev rows, it keeps its best weights on them, and stops when they stall."""

    rows: Sequence[Row]
    collate: Callable[[list[Row]], Any]
    loss: Callable[[Any, torch.Tensor], torch.Tensor]
    dev: Sequence[Row] = ()


class Stopping(Value):
    planned: int  # steps
    taken: int
    kept: int
    dev_loss: dict[int, float]


def train(home: Home, model: Any, start: str, course: Course, schedule: Schedule, track: Tracker) -> Stopping:
    """In place, the parameters that require gradients. `start` must name the model's weights and the loss."""
    folder = home.path / "training" / hash_json([start, course.rows, course.dev, astuple(schedule)])
    finished = folder.with_suffix(".finished")
    with locked(folder.with_suffix(".lock")):
        try:
            weights, stopped = torch.load(finished, weights_only=True)
        except FileNotFoundError:
            stopped = _train(folder, model, course, schedule, track).model_dump()
            weights = {name: each.cpu() for name, each in model.named_parameters() if each.requires_grad}
            for earlier in folder.parent.glob("*.finished"):
                earlier.unlink(missing_ok=True)
            # Kept until the next training, so that a failure in the export or the naming does not cost this one.
            with replacing(finished) as draft:
                torch.save((weights, stopped), draft)
            shutil.rmtree(folder)
    model.cpu().eval().requires_grad_(False).load_state_dict(weights, strict=False)
    return Stopping(**stopped)


def _train(folder: Path, model: Any, course: Course, schedule: Schedule, track: Tracker) -> Stopping:
    settings, total = arguments(folder, schedule), schedule.epochs * len(course.rows)
    if course.dev:
        every = max(1, min(_CHECKPOINT_STEPS, len(course.rows) // (schedule.batch * _LOOKS_AN_EPOCH)))
        settings |= {"eval_strategy": "steps", "eval_steps": every, "save_steps": every, "load_best_model_at_end": True}
    torch.set_num_threads(cores())
    with track("Fine-tuning", round(total)) as progress:
        trainer = _Trainer(
            model,
            TrainingArguments(**settings, label_names=["labels"], remove_unused_columns=False),
            course.collate,
            course.rows,
            sorted(course.dev, key=lambda row: len(row["input_ids"])) or None,  # for less padding
            compute_loss_func=lambda outputs, labels, **_: course.loss(outputs, labels),
            callbacks=[Reporting(progress, total), *([_Patience(_PATIENCE)] if course.dev else [])],
        )
        trainer.remove_callback(PrinterCallback)
        trainer.train(resume_from_checkpoint=last_whole_checkpoint(folder))
    trainer.accelerator.unwrap_model(model, keep_fp32_wrapper=False)
    state = trainer.state
    return Stopping(
        planned=state.max_steps,
        taken=state.global_step,
        kept=state.best_global_step or state.global_step,
        dev_loss={int(each["step"]): each["eval_loss"] for each in state.log_history if "eval_loss" in each},
    )


def with_lora(model: Any, classifier: bool = False) -> Any:
    """Adapters on each projection of the backbone. A classifier's new head is trained whole."""
    from peft import LoraConfig, get_peft_model

    head = [name for name, part in model.named_children() if part is not model.base_model and list(part.parameters())]
    config = LoraConfig(
        r=_LORA_RANK,
        lora_alpha=2 * _LORA_RANK,
        target_modules="all-linear",
        modules_to_save=head if classifier else None,
    )
    return get_peft_model(model, config)


def arguments(folder: Path, schedule: Schedule) -> dict[str, Any]:
    gpu = torch.cuda.is_available()
    return {
        "output_dir": str(folder),
        "num_train_epochs": schedule.epochs,
        "learning_rate": schedule.learning_rate,
        "per_device_train_batch_size": schedule.batch,
        "per_device_eval_batch_size": schedule.batch,
        "seed": schedule.seed,
        "warmup_steps": 0.06,
        "weight_decay": 0.1,
        "use_cpu": not gpu,
        "bf16": torch.cuda.is_bf16_supported() if gpu else has_bf16(),
        "save_steps": _CHECKPOINT_STEPS,
        "save_total_limit": 2,
        "restore_callback_states_from_checkpoint": True,
        "dataloader_pin_memory": gpu,
        "logging_strategy": "no",
        "disable_tqdm": True,
        "report_to": "none",
    }


def last_whole_checkpoint(folder: Path) -> str | None:
    """The trainer writes its state last, so a checkpoint without one was cut short."""
    for checkpoint in folder.glob("checkpoint-*"):
        state = checkpoint / "trainer_state.json"
        if not (state.exists() and state.read_bytes().rstrip().endswith(b"}")):
            shutil.rmtree(checkpoint)
    last: str | None = get_last_checkpoint(folder) if folder.is_dir() else None
    return last


class Reporting(TrainerCallback):
    def __init__(self, progress: Progress, total: float) -> None:
        self._progress, self._total, self._done = progress, total, 0

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        done = round(self._total * state.global_step / state.max_steps)
        self._progress(done - self._done)
        self._done = done


class _Patience(EarlyStoppingCallback):
    """A new head can stay at chance while the learning rate rises, and that is no reason to stop."""

    def on_evaluate(self, args: Any, state: Any, control: Any, **given: Any) -> None:  # type: ignore[override]
        if state.global_step > args.get_warmup_steps(state.max_steps):
            super().on_evaluate(args, state, control, **given)  # type: ignore[no-untyped-call]


class _Trainer(Trainer):
    def _get_train_sampler(self, train_dataset: Any = None) -> Any:
        return ByLength(self.args.train_batch_size, self.train_dataset, self.args.seed)


class ByLength(LengthGroupedSampler):
    """Its order comes from the seed and the epoch alone, so that a resumed run meets the same batches."""

    def __init__(self, batch: int, rows: Any, seed: int) -> None:
        super().__init__(batch, rows, generator=torch.Generator())
        self._seed = seed

    def set_epoch(self, epoch: int) -> None:
        self.generator.manual_seed(self._seed + epoch)
