"""SFT, DPO and GRPO. Each trains an adapter of its own on top of a checkpoint, and leaves rungs for the ladder."""

import logging
import math
import random
import shutil
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

import datasets
import huggingface_hub.constants
import torch
from peft import LoraConfig
from transformers import PrinterCallback, TrainerCallback, set_seed
from trl.trainer.dpo_config import DPOConfig
from trl.trainer.dpo_trainer import DPOTrainer
from trl.trainer.grpo_config import GRPOConfig
from trl.trainer.sft_config import SFTConfig
from trl.trainer.sft_trainer import SFTTrainer

from lab.training.rewriter.cpu_head import use_cpu_head
from lab.training.rewriter.grpo import CreditingTrainer
from lab.training.rewriter.options import Plan, RewriterOptions, Stage
from lab.training.rewriter.pairs import Pair
from lab.training.rewriter.policy import Checkpoint, Policy
from lab.training.rewriter.rewards import Reward, Scored
from lab.training.rewriter.trials import Trial
from lab.training.trainer import ByLength, Reporting, Schedule, arguments, last_whole_checkpoint
from labcore.engine.completions import Completion
from labcore.engine.errors import Refused
from labcore.engine.hardware import release_memory
from labcore.engine.values import hash_json
from labcore.store.atomic import locked, move_in
from labcore.store.home import Home
from labcore.store.progress import Tracker

log = logging.getLogger(__name__)

# TRL reports each trainer to the hub, which may have read its environment before the lab set it.
huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY = True

SAVE_EVERY = {"sft": 20, "dpo": 10, "grpo": 5}  # steps
_TEXTS_AT_ONCE = 4  # on a CPU, where each takes half a gigabyte with the starter
_LEAST_GAP = 0.5  # in reward, between a chosen and a rejected rewrite


@dataclass(frozen=True)
class Stages:
    home: Home
    policy: Policy
    reward: Reward
    pairs: Sequence[Pair]
    options: RewriterOptions
    track: Tracker

    def run(self, stage: Stage, start: Checkpoint) -> list[Checkpoint]:
        """The stage's rungs. One that was interrupted goes on from its last save, and a finished one is not run."""
        plan = self.options.plan(stage)
        steps = plan.steps or math.ceil(len(self.pairs) / plan.batch)
        rungs = [*range(plan.rung_every or steps, steps, plan.rung_every or steps), steps]
        folder = self.home.path / "training" / (identity := self._identity(stage, start))
        with locked(folder.with_suffix(".lock")):
            if all(_rung(folder, step).exists() for step in rungs):
                log.info("%s is done already.", stage.upper())
            else:
                self._train(stage, start, folder, plan, rungs)
                release_memory()
            shutil.rmtree(folder / "saves", ignore_errors=True)
        return [start.then(_rung(folder, step), f"{identity} {step}", stage, step) for step in rungs]

    def _identity(self, stage: Stage, start: Checkpoint) -> str:
        options, texts = self.options, [[pair.draft, pair.target] for pair in self.pairs]
        sampled = [] if stage == "sft" else [self.policy.exploring.model_dump(), self.reward.identity, options.samples]
        shared = [start.identity, self.policy.identity, astuple(options.plan(stage)), options.rank, options.seed]
        return hash_json([stage, *shared, sampled, texts])

    def _train(self, stage: Stage, start: Checkpoint, folder: Path, plan: Plan, rungs: Sequence[int]) -> None:
        seed, rank, saves = self.options.seed, self.options.rank, folder / "saves"
        settings = arguments(saves, Schedule(1, plan.learning_rate, plan.batch, seed)) | {
            "max_steps": rungs[-1],
            "save_steps": SAVE_EVERY[stage],
            "restore_callback_states_from_checkpoint": False,
            "activation_checkpointing": torch.cuda.is_available(),
        }
        adapter = LoraConfig(task_type="CAUSAL_LM", r=rank, lora_alpha=2 * rank, target_modules="all-linear")
        datasets.disable_progress_bars()
        set_seed(seed)
        make = {"sft": self._sft, "dpo": self._dpo, "grpo": self._grpo}[stage]
        trainer = make(start, plan, settings, processing_class=self.policy.tokenizer, peft_config=adapter)
        use_cpu_head(trainer.model.get_base_model(), getattr(trainer, "temperature", 1.0))
        trainer.remove_callback(PrinterCallback)
        with self.track(stage.upper(), rungs[-1] * plan.batch) as progress:
            trainer.add_callback(Reporting(progress, rungs[-1] * plan.batch))
            trainer.add_callback(_Rungs(self.home, folder, rungs))
            trainer.train(resume_from_checkpoint=last_whole_checkpoint(saves))

    def _sft(self, start: Checkpoint, plan: Plan, settings: dict[str, Any], **shared: Any) -> Any:
        rows = [
            {"input_ids": [*prompt, *answer], "labels": [-100] * len(prompt) + answer}
            for prompt, answer in ((self.policy.prompt(p.draft), self.policy.answer(p.target)) for p in self.pairs)
        ]
        settings |= _in_parts(plan.batch, _TEXTS_AT_ONCE)
        config = SFTConfig(**settings, max_length=None)
        return _SftTrainer(start.working_copy(), config, train_dataset=datasets.Dataset.from_list(rows), **shared)

    def _dpo(self, start: Checkpoint, plan: Plan, settings: dict[str, Any], **shared: Any) -> Any:
        pairs = random.Random(self.options.seed).sample(
            self.pairs, min(len(self.pairs), settings["max_steps"] * plan.batch)
        )
        trial = Trial(self.policy, self.policy.exploring, self.options.samples, self.options.seed)
        with self.track("Sampling for DPO", len(pairs)) as progress:
            groups = trial.run(self.home, start, self.reward, [pair.draft for pair in pairs], progress)
        rows = [
            {
                "prompt_ids": self.policy.prompt(pair.draft),
                "chosen_ids": self.policy.answer(found[0].text),
                # Were a run-on given an end, the model would learn not to end.
                "rejected_ids": self.policy.answer(found[1].text)[
                    : -1 if found[1].review.cheat == "degenerate" else None
                ],
            }
            for pair, group in zip(pairs, groups, strict=True)
            if (found := preference(pair, group, self.reward))
        ]
        log.info("%d of %d drafts gave DPO a better and a worse rewrite.", len(rows), len(pairs))
        if not rows:
            raise Refused(
                "DPO has nothing to prefer, as all rewrites of each draft score alike\nLeave it out of --stages."
            )
        # On near copies DPO alone makes both less likely, so the chosen one is also learnt as a target.
        settings |= _in_parts(plan.batch, _TEXTS_AT_ONCE // 2)
        config = DPOConfig(**settings, max_length=None, loss_type=["sigmoid", "sft"])
        return _DpoTrainer(start.working_copy(), args=config, train_dataset=datasets.Dataset.from_list(rows), **shared)

    def _grpo(self, start: Checkpoint, plan: Plan, settings: dict[str, Any], **shared: Any) -> Any:
        count, drafts = self.options.samples, list(dict.fromkeys(pair.draft for pair in self.pairs))
        # One draft's samples at a time, which need little padding and little memory.
        settings |= {"per_device_train_batch_size": count, "gradient_accumulation_steps": min(plan.batch, len(drafts))}
        config = GRPOConfig(
            **settings,
            num_generations=count,
            temperature=self.policy.exploring.temperature,
            lr_scheduler_type="constant_with_warmup",
        )
        rows = datasets.Dataset.from_dict({"prompt": drafts})
        return CreditingTrainer(
            start.working_copy(), self.policy, self.reward, args=config, train_dataset=rows, **shared
        )


def preference(pair: Pair, samples: Sequence[Scored], reward: Reward) -> tuple[Scored, Scored] | None:
    """The model's best rewrite that passes, or else the human target, and its worst. None if they are too close."""
    passing = [each for each in samples if each.review.passed]
    good = passing or reward.score(pair.draft, [Completion(text=pair.target, finished=True)])
    best, worst = max(good, key=lambda each: each.reward), min(samples, key=lambda each: each.reward)
    return (best, worst) if best.reward - worst.reward >= _LEAST_GAP else None


def _in_parts(batch: int, most: int) -> dict[str, int]:
    """Settings for taking a step's batch in equal parts."""
    size = batch if torch.cuda.is_available() else max(each for each in range(1, most + 1) if batch % each == 0)
    return {"per_device_train_batch_size": size, "gradient_accumulation_steps": batch // size}


class _SftTrainer(SFTTrainer):
    def _get_train_sampler(self, train_dataset: Any = None) -> Any:
        step = self.args.train_batch_size * self.args.gradient_accumulation_steps
        return ByLength(step, self.train_dataset, self.args.seed)


class _DpoTrainer(DPOTrainer):
    def _prepare_dataset(self, dataset: Any, *_: Any, **__: Any) -> Any:
        """The rows hold the very tokens that the service would read, which TRL's own tokenising may not give."""
        return dataset


class _Rungs(TrainerCallback):
    def __init__(self, home: Home, folder: Path, steps: Sequence[int]) -> None:
        self._home, self._folder, self._steps = home, folder, steps

    def on_step_end(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        if state.global_step in self._steps and not (rung := _rung(self._folder, state.global_step)).exists():
            with self._home.scratch() as draft:
                given["model"].save_pretrained(draft, save_embedding_layers=False)
                move_in(draft, rung)


def _rung(folder: Path, step: int) -> Path:
    return folder / f"rung-{step}"
