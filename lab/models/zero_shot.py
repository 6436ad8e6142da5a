"""Detectors that need no training: a statistic of how a language model predicts a window. Higher is toward AI.

likelihood        -mean surprisal
fast-detect-gpt   (expected surprisal - surprisal) / its standard deviation, each summed over the tokens
binoculars        -surprisal / expected surprisal

The expectation is over the observer's choice of each token, and the observer may be the model itself.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from lab.models import pretrained
from lab.models.convert import build
from lab.models.encoder import Packing, ordered_sum
from lab.models.language import Predictor, token_statistics
from lab.models.settings_file import UNSCALED, Overrides
from lab.models.tuning import Tuning
from labcore.engine.bundle import SOURCE, Bundle, Origin
from labcore.engine.errors import BadInput
from labcore.engine.settings import Signature, ZeroShot

OBSERVER = "observer"  # its folder, in the source
_WINDOW = 512


def statistic(method: ZeroShot, surprisal: Tensor, expected: Tensor, variance: Tensor, tokens: Tensor) -> Tensor:
    """From sums over the tokens that were predicted."""
    if method == "likelihood":
        return -surprisal / tokens
    if method == "binoculars":
        return -surprisal / expected
    return (expected - surprisal) / variance.clamp(min=1e-6).sqrt()


class Statistic(nn.Module):
    padded = True

    def __init__(self, method: ZeroShot, model: Any, observer: Any = None) -> None:
        super().__init__()
        self.method, self.model = method, Predictor(model)
        self.observer = Predictor(observer) if observer else None

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        packing = Packing(attention_mask)
        found = token_statistics(self.model, self.observer or self.model, input_ids, packing)
        place = attention_mask.cumsum(1)
        # The last token has no next. A lone one counts all the same, so that its score is finite.
        counts = ((place < attention_mask.sum(1, keepdim=True)) | (place == 1)) * attention_mask
        each = (packing.unpack(part).squeeze(2).float() for part in (found.surprisal, found.expected, found.variance))
        surprisal, expected, variance = (ordered_sum(part * counts) for part in each)
        return statistic(self.method, surprisal, expected, variance, counts.sum(1, keepdim=True))


def load_statistic(method: ZeroShot, source: Path) -> Statistic:
    folders = [folder for folder in (source, source / OBSERVER) if folder.is_dir()]
    return Statistic(method, *map(pretrained.load_language_model, folders)).eval()


def convert_zero_shot(
    method: ZeroShot, located: Sequence[tuple[Path, Origin]], overrides: Overrides, tuning: Tuning | None, draft: Path
) -> Bundle:
    """`located` is the model, and then the observer if that is another."""
    folders, origins = zip(*located, strict=True)
    if method == "binoculars" and len(set(folders)) < 2:
        raise BadInput("Binoculars takes two models with one tokenizer. Name the second with --observer.")
    if method == "likelihood" and len(folders) > 1:
        raise BadInput("likelihood takes one model, and no --observer")
    configs, tokenizers = list(map(pretrained.load_config, folders)), list(map(pretrained.load_tokenizer, folders))
    if tokenizers[0].get_vocab() != tokenizers[-1].get_vocab() or configs[0].vocab_size != configs[-1].vocab_size:
        raise BadInput("the two models have different vocabularies, so neither can be held against the other")
    limit = min(map(pretrained.usual_window, configs, tokenizers, strict=True))
    signature = Signature(max_tokens=limit, labels=("ai",), activation="sigmoid", method=method)
    spec = overrides.apply(signature, UNSCALED | {"windows": {"size": min(_WINDOW, limit)}})
    models = list(map(pretrained.load_language_model, folders))
    for model, folder in zip(models, (draft / SOURCE, draft / SOURCE / OBSERVER), strict=False):
        model.save_pretrained(folder)

    def reference(inputs: dict[str, Tensor]) -> Tensor:
        ids = inputs["input_ids"][0, 1:, None]
        predictions = [model(**inputs).logits[0, :-1].log_softmax(1) for model in models]
        nats, chances = -predictions[0], predictions[-1].exp()
        expected = (chances * nats).sum(1, keepdim=True)
        variance = (chances * (nats - expected) ** 2).sum()
        return statistic(method, nats.gather(1, ids).sum(), expected.sum(), variance, torch.tensor(len(ids))).view(1, 1)

    origin = Origin.of_several(origins)
    return build("detector", Statistic(method, *models).eval(), reference, tokenizers[0], spec, origin, draft, tuning)
