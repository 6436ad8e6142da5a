"""Turning a sequence classifier into a judge, or into a guard that has yet to be given a threshold."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from guards import meaning, readability
from guards.classifier import Classifier, Question
from guards.settings import GuardSettings, GuardSpec, Reader
from lab import samples
from lab.judges.settings import JudgeSpec
from lab.models import pretrained
from lab.models.classifier import classifier
from lab.models.convert import Reference, require_close, seal
from lab.models.export import GRAPH, export
from lab.models.head import HEAD, Head
from lab.models.labels import find_label
from lab.models.probe import Probe
from labcore.engine.bundle import SOURCE, TOKENIZER, Bundle, Origin
from labcore.engine.embeddings import EMBED, EmbedderSignature, EmbedderSpec
from labcore.engine.errors import BadInput
from labcore.engine.network import ExactNetwork, run_windows
from labcore.store.atomic import share

_GOOD = ("entailment", "acceptable", "grammatical")

FindEmbedder = Callable[[], Bundle] | None
"""Gives a bundle that carries an embedder's files."""


def convert_judge(folder: Path, origin: Origin, good: str | None, embedder: FindEmbedder, draft: Path) -> Bundle:
    model, tokenizer, reader, graphs = _load(folder, good, embedder, draft)
    if model.config.pad_token_id is None:
        raise BadInput(f"the model in {folder} has no pad_token_id in its config.json, which a judge needs")
    model.save_pretrained(draft)
    pretrained.bare_tokenizer(tokenizer).save(str(draft / TOKENIZER), pretty=False)
    return seal("judge", graphs, JudgeSpec(signature=reader), origin, draft)


def convert_student(folder: Path, origin: Origin, good: str | None, embedder: FindEmbedder, draft: Path) -> Bundle:
    model, tokenizer, reader, graphs = _load(folder, good, embedder, draft)
    model.save_pretrained(draft / SOURCE)
    return _export(classifier(model), lambda inputs: model(**inputs).logits, tokenizer, reader, graphs, origin, draft)


def convert_probe(folder: Path, origin: Origin, head: Head, draft: Path) -> Bundle:
    """A student of readability from a backbone, and a head that gives the log-odds of an acceptable sentence."""
    backbone, tokenizer = pretrained.load_backbone(folder, head.depth), pretrained.load_tokenizer(folder)
    backbone.save_pretrained(draft / SOURCE)
    head.write(draft / SOURCE / HEAD)
    limit = pretrained.usual_window(backbone.config, tokenizer)
    reader = Reader(task="readability", labels=("acceptable",), good="acceptable", max_tokens=limit)
    probe = Probe(backbone, head).eval()
    return _export(probe, partial(probe.through_transformers, backbone), tokenizer, reader, {}, origin, draft)


def _load(
    folder: Path, good: str | None, embedder: FindEmbedder, draft: Path
) -> tuple[Any, Any, Reader, dict[str, str]]:
    """A model with a label for entailment judges meaning, and takes the embedder's files into its draft."""
    config, tokenizer = pretrained.load_config(folder), pretrained.load_tokenizer(folder)
    signature = pretrained.signature(config, tokenizer)
    label = _good_label(signature.labels, good)
    reader = Reader(task="readability", labels=signature.labels, good=label, max_tokens=signature.max_tokens)
    if not label.casefold().startswith("entail") and len(signature.labels) < 3:
        return pretrained.load_model(folder), tokenizer, reader, {}
    if getattr(config, "type_vocab_size", 0) > 1 and any(tokenizer("a", "b").get("token_type_ids", ())):
        raise BadInput(f"the model in {folder} needs segment ids, as BERT does. Name a RoBERTa, DeBERTa-v3 or BART.")
    assert embedder is not None
    aligner = embedder()
    reader = reader.model_copy(update={"task": "meaning", "embedder": _embedder_signature(aligner)})
    aligner.verify()
    share(aligner.path, [name for name in aligner.manifest.files if name.startswith(EMBED)], draft)
    return pretrained.load_model(folder), tokenizer, reader, {EMBED: aligner.manifest.graphs[EMBED]}


def _embedder_signature(bundle: Bundle) -> EmbedderSignature:
    carried = bundle.manifest.kind == "guard" and bundle.spec_of("guard", GuardSpec).signature.embedder
    return carried or bundle.spec_of("embedder", EmbedderSpec).signature


def _good_label(labels: Sequence[str], given: str | None) -> str:
    found = [find_label(labels, name) for name in ([given] if given else _GOOD)]
    if not any(found):
        raise BadInput(
            f"the model's labels are {', '.join(labels)}\n"
            "Name the one for entailment, or for an acceptable sentence, with --good-label."
        )
    return next(filter(None, found))


def _export(
    module: nn.Module,
    reference: Reference,
    tokenizer: Any,
    reader: Reader,
    graphs: dict[str, str],
    origin: Origin,
    draft: Path,
) -> Bundle:
    bare = pretrained.bare_tokenizer(tokenizer)
    bare.save(str(draft / TOKENIZER), pretty=False)
    tokenizer.save_pretrained(draft / SOURCE)
    export(module, draft)
    sentences = samples.sentences()
    questions: list[Question] = [
        (a, b) if reader.embedder else (a,) for a, b in zip(sentences, sentences[::-1], strict=True)
    ]
    exported = Classifier(reader, bare, ExactNetwork(draft / GRAPH))
    with torch.inference_mode():
        theirs: list[Tensor] = [reference(dict(tokenizer(*each, return_tensors="pt"))) for each in questions]
    require_close(torch.cat(theirs).numpy(), run_windows(exported.network, exported.tokens(questions)), "a logit")
    weights = meaning.OFF_THE_SHELF if reader.embedder else readability.OFF_THE_SHELF
    spec = GuardSpec(signature=reader, settings=GuardSettings(weights=weights))
    return seal("guard", graphs | {"score": GRAPH}, spec, origin, draft)
