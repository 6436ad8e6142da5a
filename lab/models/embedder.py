"""Turning a sentence-transformers model into a bundle that gives each token's vector."""

from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor, nn

from lab import samples
from lab.models import pretrained
from lab.models.convert import EXPORT_TOLERANCE, seal
from lab.models.encoder import Encoder, Packing
from lab.models.export import export
from labcore.engine.bundle import Bundle, Origin
from labcore.engine.embeddings import EMBED, EMBED_TOKENIZER, Embedder, EmbedderSignature, EmbedderSpec
from labcore.engine.errors import BadInput

_GRAPH = "embed.onnx"


class TokenVectors(nn.Module):
    def __init__(self, base: Any) -> None:
        super().__init__()
        self.encoder = Encoder(base)

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        packing = Packing(attention_mask)
        return packing.unpack(self.encoder.all_tokens(input_ids, packing))


def convert_embedder(folder: Path, origin: Origin, draft: Path) -> Bundle:
    from sentence_transformers import SentenceTransformer

    config, tokenizer = pretrained.load_config(folder), pretrained.load_tokenizer(folder)
    if not Encoder.supports(config):
        raise BadInput(f"an embedder must be {Encoder.FAMILIES}")
    pretrained.bare_tokenizer(tokenizer).save(str(draft / EMBED_TOKENIZER), pretty=False)
    export(TokenVectors(pretrained.load_backbone(folder, config.num_hidden_layers)).eval(), draft, _GRAPH)
    spec = EmbedderSpec(signature=EmbedderSignature(max_tokens=pretrained.usual_window(config, tokenizer)))
    bundle = seal("embedder", {EMBED: _GRAPH}, spec, origin, draft)

    sentences = samples.sentences()
    ours = np.stack([each.sentence for each in Embedder(bundle, spec.signature).embed(sentences)])
    model = SentenceTransformer(str(folder), device="cpu", local_files_only=True)
    theirs = model.encode(sentences, normalize_embeddings=True, show_progress_bar=False)
    if ours.shape != theirs.shape or not np.abs(ours - theirs).max() <= EXPORT_TOLERANCE:
        raise BadInput(f"the embedding of the model in {folder} is not the mean of its tokens, which alignment needs")
    return bundle
