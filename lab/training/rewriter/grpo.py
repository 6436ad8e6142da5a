"""TRL's GRPO, with each error credited to the sentence that carries it."""

import warnings
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from trl.trainer.grpo_trainer import GRPOTrainer

from lab.training.rewriter.pairs import Span
from lab.training.rewriter.policy import Policy
from lab.training.rewriter.rewards import Reward

_BLAME = 3.0


def token_weights(ends: Sequence[int], blamed: Sequence[Span], advantage: float) -> list[float]:
    """A blamed token takes three times the others' share of a penalty, or a third of their praise. The mean is 1."""
    own = _BLAME if advantage < 0 else 1 / _BLAME
    weights = [
        own if any(first < end and start < last for first, last in blamed) else 1.0
        for start, end in pairwise([0, *ends])
    ]
    return [weight * len(weights) / sum(weights) for weight in weights]


class CreditingTrainer(GRPOTrainer):
    """The `prompt` of each row is a bare draft."""

    def __init__(self, model: Any, policy: Policy, reward: Reward, **settings: Any) -> None:
        self._policy, self._reward = policy, reward
        self._blame: list[tuple[list[int], Sequence[Span]]] = []
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "You are using `rollout_func`")
            super().__init__(model, _as_scored, rollout_func=lambda prompts, _: self._roll_out(prompts), **settings)

    def _roll_out(self, prompts: list[str]) -> dict[str, Any]:
        """TRL gives each prompt once for each sample that it wants."""
        policy, count = self._policy, self.num_generations
        drafts, seed = prompts[::count], ["grpo", self.args.seed, self.state.global_step]
        groups = policy.sample(self.accelerator.unwrap_model(self.model), drafts, count, policy.exploring, seed)
        samples = [each for group in groups for each in group]
        scored = [
            each
            for draft, group in zip(drafts, groups, strict=True)
            for each in self._reward.score(draft, [sample.completion for sample in group])
        ]
        self._blame = [(policy.ends(s), each.review.blamed) for s, each in zip(samples, scored, strict=True)]
        return {
            "prompt_ids": list(map(policy.prompt, prompts)),
            "completion_ids": [each.tokens for each in samples],
            "logprobs": None,
            "scored": [each.reward for each in scored],
        }

    def _generate_and_score_completions(self, inputs: Any) -> dict[str, Any]:
        batch = super()._generate_and_score_completions(inputs)
        weights = torch.zeros(batch["completion_ids"].shape)
        for row, ((ends, blamed), advantage) in enumerate(zip(self._blame, batch["advantages"].tolist(), strict=True)):
            weights[row, : len(ends)] = torch.tensor(token_weights(ends, blamed, advantage))
        return batch | {"advantages": batch["advantages"][:, None] * weights.to(batch["advantages"].device)}

    def _compute_loss(self, model: Any, inputs: Any) -> Any:
        # TRL's loss takes an advantage for each token, but it trims only the completions of their padding.
        trimmed = inputs["advantages"][:, : inputs["completion_ids"].shape[1]]
        return super()._compute_loss(model, inputs | {"advantages": trimmed})  # type: ignore[no-untyped-call]


def _as_scored(scored: list[float], **_: Any) -> list[float | None]:
    return list(scored)
