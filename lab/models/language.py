"""Token statistics of causal language models, and the bundle that gives each token's surprisal."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from lab.models import pretrained
from lab.models.convert import build
from lab.models.encoder import Packing, rotary_positions
from labcore.engine.bundle import Bundle, Origin
from labcore.engine.errors import BadInput
from labcore.engine.surprisal import LanguageSettings, LanguageSignature, LanguageSpec
from labcore.engine.windows import WindowPolicy

_LONGEST_WINDOW = 2048  # attention's memory grows with its square
_VOCABULARY_SLICE = 2048


class Predictor(nn.Module):
    """Gives its logits a slice of the vocabulary at a time, so that no table of tokens by vocabulary ever exists."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.base, self.output = model.base_model, model.get_output_embeddings()
        self.slices = nn.ParameterList(
            nn.Parameter(part.T.contiguous(), requires_grad=False)
            for part in self.output.weight.split(_VOCABULARY_SLICE)
        )

    def logits(self, hidden: Tensor, part: int) -> Tensor:
        bias = self.output.bias
        return self._finished(hidden @ self.slices[part], None if bias is None else bias.split(_VOCABULARY_SLICE)[part])

    def logit_of(self, hidden: Tensor, tokens: Tensor) -> Tensor:
        product, bias = hidden * nn.functional.embedding(tokens, self.output.weight), self.output.bias
        return self._finished(product.sum(1, keepdim=True), None if bias is None else bias[tokens].unsqueeze(1))

    def _finished(self, product: Tensor, bias: Tensor | None) -> Tensor:
        """GPT-J and Phi add a bias, Granite and Cohere scale their logits, and Gemma caps them."""
        config = self.base.config
        logits = product if bias is None else product + bias
        if (scale := (getattr(config, "logit_scale", None) or 1) / getattr(config, "logits_scaling", 1)) != 1:
            logits = logits * scale
        cap = getattr(config, "final_logit_softcapping", None)
        return cap * (logits / cap).tanh() if cap else logits

    def forward(self, input_ids: Tensor, packing: Packing) -> Tensor:
        # The padding is on the right, where a causal model does not look.
        states = self.base(input_ids=input_ids, use_cache=False, **rotary_positions(self.base, input_ids))
        return packing.pack(states.last_hidden_state)


@dataclass(frozen=True)
class TokenStatistics:
    """For each real token, in nats, of the token that comes next."""

    surprisal: Tensor
    expected: Tensor  # the surprisal's mean, had the observer chosen that token
    variance: Tensor


def token_statistics(model: Predictor, observer: Predictor, input_ids: Tensor, packing: Packing) -> TokenStatistics:
    """The exporter drops whatever is not read."""
    hidden = model(input_ids, packing)
    observed = hidden if observer is model else observer(input_ids, packing)
    following = packing.pack(nn.functional.pad(input_ids[:, 1:], (0, 1)))
    chosen = model.logit_of(hidden, following)
    parts = []
    for part in range(len(model.slices)):
        total, within = _normalised(model.logits(hidden, part))
        seen_total, seen = (total, within) if observer is model else _normalised(observer.logits(observed, part))
        weighted = seen.exp() * within
        mean = weighted.sum(1, keepdim=True)
        parts.append((total, seen_total, total + mean, (weighted * within).sum(1, keepdim=True) - mean**2))
    totals, seen_totals, means, variances = (torch.cat(each, 1) for each in zip(*parts, strict=True))
    total, shares = _normalised(totals)[0], seen_totals.softmax(1)
    mean = (shares * means).sum(1, keepdim=True)
    variance = (shares * (variances + (means - mean) ** 2)).sum(1, keepdim=True)
    return TokenStatistics(total - chosen, total - mean, variance)


def _normalised(logits: Tensor) -> tuple[Tensor, Tensor]:
    """Their log-sum-exp and log-softmax. ONNX Runtime's softmax is vectorised, and its ReduceLogSumExp is not."""
    within = logits.log_softmax(1)
    return logits[:, :1] - within[:, :1], within


class Surprisals(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = Predictor(model)

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        packing = Packing(attention_mask)
        return packing.unpack(token_statistics(self.model, self.model, input_ids, packing).surprisal).squeeze(2)


def convert_language_model(folder: Path, origin: Origin, draft: Path) -> Bundle:
    config, tokenizer = pretrained.load_config(folder), pretrained.load_tokenizer(folder)
    model = pretrained.load_language_model(folder)
    start = tokenizer.eos_token_id if tokenizer.bos_token_id is None else tokenizer.bos_token_id
    if start is None:
        raise BadInput(f"the tokenizer in {folder} has no token that starts or ends a text")
    size = min(_LONGEST_WINDOW, pretrained.usual_window(config, tokenizer))
    spec = LanguageSpec(
        signature=LanguageSignature(start_token=start),
        settings=LanguageSettings(windows=WindowPolicy(size=size, overlap=size // 4)),
    )

    def reference(inputs: dict[str, Tensor]) -> Tensor:
        ids = inputs["input_ids"][0]
        return nn.functional.cross_entropy(model(**inputs).logits[0], ids.roll(-1), reduction="none")[None, :-1]

    return build("language-model", Surprisals(model).eval(), reference, tokenizer, spec, origin, draft)
