"""The X-ray's instruments beside Captum and transformers: `python -m benchmarks.xray FILE...`"""

import argparse
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from captum.attr import FeatureAblation, LayerIntegratedGradients

from benchmarks.workloads import read_texts, seconds
from lab.models import pretrained
from lab.models.catalogue import find_model
from lab.models.hub import locate
from lab.study.instruments import Instruments
from labcore.engine.hardware import cores, cpu_family
from labcore.engine.sentences import sentence_spans
from labcore.engine.surprisal import LanguageModel, Surprisal
from labcore.engine.words import word_spans
from labcore.store.home import Home
from xray.explanation import Explanation
from xray.gradients import ABSOLUTE_TOLERANCE, RELATIVE_TOLERANCE

WORDS = range(60, 141)
DETECTOR = "roberta-openai"
TURN = 5  # texts that each side runs before the other has its turn


class Plain:
    """The detector as transformers loads it, under Captum with its defaults."""

    def __init__(self, home: Home) -> None:
        source = find_model(home, DETECTOR).verified_source()
        self.tokenizer = pretrained.load_tokenizer(source)
        self.model = pretrained.load_model(source)
        self.model.set_attn_implementation("sdpa")

    def log_odds(self, ids: torch.Tensor) -> torch.Tensor:
        logits: torch.Tensor = self.model(input_ids=ids).logits
        return logits[:, 0] - logits[:, 1]

    def is_complete(self, text: str) -> bool:
        ids, hidden = self._with_baseline(text)
        method = LayerIntegratedGradients(self.log_odds, self.model.get_input_embeddings())
        attributed = method.attribute(ids, hidden, internal_batch_size=10).sum().item()
        with torch.inference_mode():
            distance = (self.log_odds(ids) - self.log_odds(hidden)).item()
        return bool(abs(attributed - distance) <= max(RELATIVE_TOLERANCE * abs(distance), ABSOLUTE_TOLERANCE))

    def ablate(self, text: str, batch: int) -> list[Any]:
        """One run for each word, and one for each sentence. Punctuation goes with the word before it."""
        ids, hidden = self._with_baseline(text)
        ends = [end - 1 for _, end in self.tokenizer(text, return_offsets_mapping=True)["offset_mapping"]]
        starts = ([start for start, _ in spans(text)] for spans in (word_spans, sentence_spans))
        masks = (torch.tensor(np.searchsorted(each, ends, side="right") - 1).clamp(0)[None] for each in starts)
        method = FeatureAblation(self.log_odds)
        return [method.attribute(ids, hidden, feature_mask=mask, perturbations_per_eval=batch) for mask in masks]

    def _with_baseline(self, text: str) -> tuple[torch.Tensor, torch.Tensor]:
        ids = self.tokenizer(text, return_tensors="pt").input_ids
        hidden = ids.clone()
        hidden[:, 1:-1] = self.tokenizer.mask_token_id
        return ids, hidden


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+")
    parser.add_argument("--gradients", type=int, default=50, help="paragraphs")
    parser.add_argument("--deletion", type=int, default=5)
    parser.add_argument("--perplexity", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    texts = [text for text in read_texts(given.files, given.seed) if len(text.split()) in WORDS]
    home = Home.default()
    torch.set_num_threads(cores())
    print(f"{DETECTOR} on {cores()} cores of {cpu_family()}; paragraphs of {WORDS[0]} to {WORDS[-1]} words")
    for measure, count in ((perplexity, given.perplexity), (deletion, given.deletion), (gradients, given.gradients)):
        if count:
            print(measure(home, texts[:count]), flush=True)


def perplexity(home: Home, texts: Sequence[str]) -> str:
    bundle = find_model(home, "smollm2")
    folder, _ = locate(bundle.manifest.origin.model, bundle.manifest.origin.revision)
    tokenizer, model = pretrained.load_tokenizer(folder), pretrained.load_language_model(folder)

    @torch.inference_mode()
    def loop(some: Sequence[str]) -> list[float]:
        return [model(ids := tokenizer(text, return_tensors="pt").input_ids, labels=ids).loss.item() for text in some]

    (theirs, plain), (ours, own) = _in_turn([loop, LanguageModel(bundle).surprisal], texts, 5 * TURN)
    tokens = sum(each.tokens for each in ours if isinstance(each, Surprisal))
    gap = max(abs(each.nats - loss) for each, loss in zip(ours, theirs, strict=True))
    return f"Perplexity: {tokens / own:,.0f} tokens/s, {plain / own:.2f}x a transformers loop; they differ by {gap:.1g}"


def deletion(home: Home, texts: Sequence[str]) -> str:
    peer = Plain(home)
    batch = min((1, 4, 16), key=lambda size: seconds(partial(peer.ablate, texts[0][:350], size)))
    exact, fast = (
        partial(Instruments(home, DETECTOR, fast=each, cache=False).explain, "deletion") for each in (False, True)
    )
    (_, plain), (true, own), (rough, quick) = _in_turn(
        [lambda some: peer.ablate(some[0], batch), exact, fast], texts, 1
    )
    values = [[word.value for each in found for word in each.words] for found in (true, rough)]
    return (
        f"Deletion: {own / len(texts):.1f} s a paragraph, {plain / own:.2f}x FeatureAblation at batch size {batch}; "
        f"fast {plain / quick:.2f}x, with a correlation of {np.corrcoef(values)[0, 1]:.3f}"
    )


def gradients(home: Home, texts: Sequence[str]) -> str:
    peer, instruments = Plain(home), Instruments(home, DETECTOR, cache=False)
    instruments.explain("gradients", ["Loads the model."])
    runs: list[Any] = [lambda some: list(map(peer.is_complete, some)), partial(instruments.explain, "gradients")]
    (complete, plain), (ours, own) = _in_turn(runs, texts, TURN)
    points = [each.points for each in ours if isinstance(each, Explanation) and each.points]
    return (
        f"Gradients: {sum(each.converged for each in ours)} of {len(texts)} complete, "
        f"in {min(points)} to {max(points)} points and {own / len(texts):.1f} s a paragraph; "
        f"{plain / own:.2f}x Captum's 50 steps, which complete {sum(complete)}"
    )


def _in_turn(
    runs: Sequence[Callable[[Sequence[str]], Sequence[Any]]], texts: Sequence[str], turn: int
) -> list[tuple[list[Any], float]]:
    """Each run's results and time."""
    results: list[list[Any]] = [[] for _ in runs]
    times = [0.0] * len(runs)
    for first in range(0, len(texts), turn):
        for index, run in enumerate(runs):
            times[index] += seconds(partial(_extend, results[index], run, texts[first : first + turn]))
    return list(zip(results, times, strict=True))


def _extend(results: list[Any], run: Callable[[Sequence[str]], Sequence[Any]], texts: Sequence[str]) -> None:
    results += run(texts)


if __name__ == "__main__":
    main()
