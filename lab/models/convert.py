"""Turning a Hugging Face model into a bundle that is checked against transformers."""

from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import nn

from lab import samples
from lab.models import pretrained
from lab.models.classifier import classifier
from lab.models.export import GRAPH, export
from lab.models.head import HEAD, Head
from lab.models.probe import Probe
from lab.models.settings_file import Overrides
from lab.models.tuning import Tuning
from labcore.engine.bundle import SOURCE, TOKENIZER, Bundle, Kind, Manifest, Origin, hash_folder, hash_tree
from labcore.engine.errors import Unavailable
from labcore.engine.network import ExactNetwork, run_windows
from labcore.engine.settings import DetectorSpec, Signature
from labcore.engine.surprisal import LanguageSpec
from labcore.engine.values import Value
from labcore.engine.windows import Splitter, WindowPolicy

# fp32 runtimes differ by about 1e-5. A wrong graph misses by far more than this.
EXPORT_TOLERANCE = 1e-3

Reference = Callable[[dict[str, torch.Tensor]], torch.Tensor]
"""The graph's outputs from transformers' own forward pass, for one tokenised text."""


def convert(folder: Path, origin: Origin, overrides: Overrides, tuning: Tuning | None, draft: Path) -> Bundle:
    config = pretrained.load_config(folder)
    tokenizer = pretrained.load_tokenizer(folder)
    model = pretrained.load_model(folder)
    defaults = {"windows": {"size": pretrained.usual_window(config, tokenizer)}}
    spec = overrides.apply(pretrained.signature(config, tokenizer), defaults)
    model.save_pretrained(draft / SOURCE)
    return build(
        "detector", classifier(model), lambda inputs: model(**inputs).logits, tokenizer, spec, origin, draft, tuning
    )


def convert_head(folder: Path, origin: Origin, head: Head, overrides: Overrides, tuning: Tuning, draft: Path) -> Bundle:
    """A detector from a backbone and a head that was fitted on it."""
    backbone, tokenizer = pretrained.load_backbone(folder, head.depth), pretrained.load_tokenizer(folder)
    spec = overrides.apply(head_signature(backbone, tokenizer), {})
    backbone.save_pretrained(draft / SOURCE)
    head.write(draft / SOURCE / HEAD)
    probe = Probe(backbone, head).eval()
    return build(
        "detector", probe, partial(probe.through_transformers, backbone), tokenizer, spec, origin, draft, tuning
    )


def head_signature(backbone: Any, tokenizer: Any) -> Signature:
    return Signature(
        max_tokens=pretrained.usual_window(backbone.config, tokenizer), labels=("ai",), activation="sigmoid"
    )


def build(
    kind: Kind,
    module: nn.Module,
    reference: Reference,
    tokenizer: Any,
    spec: DetectorSpec | LanguageSpec,
    origin: Origin,
    draft: Path,
    tuning: Tuning | None = None,
) -> Bundle:
    """Export a module into a draft. Weights that the lab will need again must already be in its source folder."""
    bare = pretrained.bare_tokenizer(tokenizer)
    Splitter(bare, spec.settings.windows)  # refuses a policy that cannot work, before the slow part
    bare.save(str(draft / TOKENIZER), pretty=False)
    tokenizer.save_pretrained(draft / SOURCE)
    if tuning:
        tuning.write(draft)
    export(module, draft)
    _check_against_transformers(draft / GRAPH, reference, tokenizer, spec.settings.windows.size)
    return seal(kind, {"score": GRAPH}, spec, origin, draft)


def seal(kind: Kind, graphs: dict[str, str], spec: Value, origin: Origin, draft: Path) -> Bundle:
    tools = {name: version(name) for name in ("torch", "transformers", "onnxscript")}
    manifest = Manifest(
        kind=kind,
        graphs=graphs,
        files=hash_folder(draft),
        spec=spec.model_dump(mode="json"),
        origin=origin.model_copy(update={"exported_with": tools}),
        source_files=hash_tree(draft / SOURCE),
    )
    return Bundle.seal(draft, manifest)


def _check_against_transformers(graph: Path, reference: Reference, tokenizer: Any, size: int) -> None:
    paragraphs = samples.model_written()
    texts = ["Yes.", "No.", "  Na\u00efve \U0001f600\tcaf\u00e9\n", *paragraphs[:3], " ".join(paragraphs)]
    splitter = Splitter(pretrained.bare_tokenizer(tokenizer), WindowPolicy(size=size, truncate=True))
    tokenizer.truncation_side = "right"
    windows = [splitter.split(text).windows[0].tokens for text in texts]
    # The copies make sure that some windows share a batch.
    answers = run_windows(ExactNetwork(graph), [*windows, *windows[:3] * 4])
    for text, window, ours in zip(texts, windows, answers, strict=False):
        inputs = dict(tokenizer(text, truncation=True, max_length=size, return_tensors="pt"))
        if inputs["input_ids"][0].tolist() != window.tolist():
            raise Unavailable(f"the exported tokenizer splits {text[:30]!r} unlike transformers, so it was not kept")
        with torch.inference_mode():
            theirs = reference(inputs)[0].numpy()
        require_close(theirs, ours[: len(theirs)], f"an output, on a text of {len(window)} tokens")


def require_close(theirs: ArrayLike, ours: ArrayLike, what: str, tolerance: float = EXPORT_TOLERANCE) -> None:
    if not (difference := np.abs(np.subtract(theirs, ours)).max()) <= tolerance:
        raise Unavailable(f"the export differs from transformers by {difference:.2g} in {what}, so it was not kept")
