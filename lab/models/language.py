"""Turning a causal language model into a bundle that gives each token's surprisal."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from lab.models import pretrained
from lab.models.convert import build
from lab.models.encoder import Packing
from labcore.engine.bundle import Bundle, Origin
from labcore.engine.errors import BadInput
from labcore.engine.surprisal import LanguageSettings, LanguageSignature, LanguageSpec
from labcore.engine.windows import WindowPolicy

_LONGEST_WINDOW = 2048  # attention's memory grows with its square
_VOCABULARY_SLICE = 2048


class Surprisals(nn.Module):
    """Takes the vocabulary a slice at a time, so that no table of tokens by vocabulary ever exists."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.base, self.output = model.base_model, model.get_output_embeddings()
        self.slices = nn.ParameterList(
            nn.Parameter(part.T.contiguous(), requires_grad=False)
            for part in self.output.weight.split(_VOCABULARY_SLICE)
        )

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        # The padding is on the right, where a causal model does not look.
        packing = Packing(attention_mask)
        positions = torch.arange(input_ids.shape[1]).expand_as(input_ids)  # ONNX Runtime wants a row for each window
        hidden = packing.pack(self.base(input_ids=input_ids, position_ids=positions, use_cache=False).last_hidden_state)
        following = packing.pack(input_ids.roll(-1, 1))
        chosen = (hidden * nn.functional.embedding(following, self.output.weight)).sum(1, keepdim=True)
        totals = [_log_sum_exp(hidden @ part) for part in self.slices]
        return packing.unpack(_log_sum_exp(torch.cat(totals, 1)) - chosen).squeeze(2)


def _log_sum_exp(logits: Tensor) -> Tensor:
    # ONNX Runtime's softmax is vectorised, and its ReduceLogSumExp is not.
    return logits[:, :1] - logits.log_softmax(1)[:, :1]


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
