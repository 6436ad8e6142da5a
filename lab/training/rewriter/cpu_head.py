"""A quicker way to the log-probabilities that TRL's trainers ask a model for, on a CPU.

Without Triton, TRL scores prompts and padding too, in tiles far larger than any cache, and again on the way back.
"""

from functools import wraps
from typing import Any

import torch
from trl.trainer.utils import FusedCausalLMOutput

_PLAIN_HEADS = ("llama", "mistral", "qwen2", "qwen3")  # whose logits are neither scaled nor capped
_TOKENS_AT_ONCE = 128


def use_cpu_head(model: Any, temperature: float = 1.0) -> None:
    """Call it once a trainer has wrapped the model, whose head must be frozen. Elsewhere it does nothing."""
    if model.device.type != "cpu" or model.config.model_type not in _PLAIN_HEADS:
        return
    usual = model.forward

    @wraps(usual)
    def forward(*given: Any, fused_lm_head: bool = False, **named: Any) -> Any:
        if not fused_lm_head:
            return usual(*given, **named)
        labels = named["labels"][:, 1:]
        mask = labels != -100
        hidden = model.model(named["input_ids"], named["attention_mask"], use_cache=False).last_hidden_state
        own = _log_probs(hidden[:, :-1][mask], model.lm_head.weight, labels[mask], temperature)
        unused = torch.zeros(mask.shape)  # for figures that the trainers only log, and their logs are off
        return FusedCausalLMOutput(
            loss=-own.sum() / (named.get("num_items_in_batch") or len(own)),
            log_probs=unused.masked_scatter(mask, own),
            entropy=unused,
            mean_logits=unused,
            is_top1=unused.bool(),
            label_mask=mask,
        )

    model.forward = forward


def _log_probs(hidden: torch.Tensor, head: torch.Tensor, labels: torch.Tensor, temperature: float) -> torch.Tensor:
    """The gradient is the label's row of the head less the expected row, so no logits need be kept for it."""
    values, slopes = [], []
    for some, wanted in zip(hidden.detach().split(_TOKENS_AT_ONCE), labels.split(_TOKENS_AT_ONCE), strict=True):
        every = (some @ head.T).float().div_(temperature).log_softmax(1)
        values.append(every.gather(1, wanted[:, None])[:, 0])
        if hidden.requires_grad:
            shares = every.exp_().neg_().scatter_add_(1, wanted[:, None], torch.ones(len(wanted), 1))
            slopes.append((shares.to(head.dtype) @ head).float() / temperature)
    if not slopes:
        return torch.cat(values)
    return torch.cat(values) + ((hidden - hidden.detach()) * torch.cat(slopes)).sum(1)
