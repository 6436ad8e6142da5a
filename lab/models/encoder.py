"""BERT-family encoders, arranged to do only the arithmetic that the answer needs.

The weights are the transformers model's own. Two things differ from its `forward`: padding is
removed for everything but attention, and the last layer is computed only for the token that the
head reads. `export.py` checks the result against transformers.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

BERTS = frozenset({"bert", "roberta", "xlm-roberta", "camembert"})
DEBERTAS = frozenset({"deberta", "deberta-v2"})


class Packing:
    """Moves between a right-padded batch and its real tokens laid end to end."""

    def __init__(self, attention_mask: Tensor) -> None:
        flat = attention_mask.flatten()
        self.mask = attention_mask
        self.real = flat.nonzero().squeeze(1)
        # A padded place repeats the token before it, which attention then ignores.
        self.places = (flat.cumsum(0) - 1).view_as(attention_mask)

    def pack(self, padded: Tensor) -> Tensor:
        return padded.flatten(0, 1).index_select(0, self.real)

    def unpack(self, packed: Tensor) -> Tensor:
        return nn.functional.embedding(self.places, packed)

    def first(self, packed: Tensor) -> Tensor:
        return packed.index_select(0, self.places[:, 0])


def rotary_positions(model: Any, input_ids: Tensor) -> dict[str, Tensor]:
    """For a model with rotary embeddings, whose operator in ONNX Runtime wants positions for each row."""
    if not getattr(model.config, "rope_parameters", None):
        return {}
    return {"position_ids": torch.arange(input_ids.shape[1], device=input_ids.device).expand_as(input_ids)}


def ordered_sum(values: Tensor) -> Tensor:
    """Along the second axis. A running sum adds in order, so unlike a plain one its bits do not depend on padding."""
    return values.cumsum(1)[:, -1:]


class SelfAttention(nn.Module):
    def __init__(self, query: nn.Module, key: nn.Module, value: nn.Module, heads: int) -> None:
        super().__init__()
        self.query, self.key, self.value, self.heads = query, key, value, heads

    def forward(self, hidden: Tensor, packing: Packing, first_only: bool) -> Tensor:
        query = self.query(packing.first(hidden)).unsqueeze(1) if first_only else packing.unpack(self.query(hidden))
        key, value = packing.unpack(self.key(hidden)), packing.unpack(self.value(hidden))
        # ONNX Runtime wants a row of the mask for every query.
        visible = packing.mask.bool()[:, None, None, :].expand(-1, 1, query.shape[1], -1)
        q, k, v = (part.unflatten(2, (self.heads, -1)).transpose(1, 2) for part in (query, key, value))
        return scaled_dot_product_attention(q, k, v, attn_mask=visible).transpose(1, 2).flatten(2)


class DisentangledAttention(nn.Module):
    """DeBERTa's own attention, which needs the padded layout for its relative positions."""

    def __init__(self, attention: nn.Module, encoder: Any) -> None:
        super().__init__()
        self.attention, self.encoder = attention, encoder

    def forward(self, hidden: Tensor, packing: Packing, first_only: bool) -> Tensor:
        padded = packing.unpack(hidden)
        context: Tensor = self.attention(
            padded,
            self.encoder.get_attention_mask(packing.mask),
            relative_pos=self.encoder.get_rel_pos(padded),
            rel_embeddings=self.encoder.get_rel_embedding(),
        )[0]
        return context


class NearAttention(nn.Module):
    """DeBERTa-v3's attention, on only the relative positions that a window is long enough to have."""

    position_keys: Tensor
    position_queries: Tensor

    def __init__(self, own: Any, encoder: Any) -> None:
        super().__init__()
        self.query, self.key, self.value, self.heads = (
            own.query_proj,
            own.key_proj,
            own.value_proj,
            own.num_attention_heads,
        )
        self.span, self.scale, self.distances = (
            own.pos_ebd_size,
            (3 * own.attention_head_size) ** -0.5,
            encoder.get_rel_pos,
        )
        positions = encoder.get_rel_embedding()[None, : 2 * self.span].detach()
        for name, project in (("position_keys", self.key), ("position_queries", self.query)):
            self.register_buffer(name, self._by_head(project(positions))[0].detach().contiguous())

    @staticmethod
    def suits(own: Any) -> bool:
        shared = getattr(own, "share_att_key", False) and own.relative_attention
        return bool(shared and set(own.pos_att_type) == {"c2p", "p2c"})

    def forward(self, hidden: Tensor, packing: Packing, first_only: bool) -> Tensor:
        q, k, v = (self._by_head(packing.unpack(project(hidden))) for project in (self.query, self.key, self.value))
        length = packing.mask.shape[1]
        near = (torch.arange(2 * length, device=q.device) + self.span - length).clamp(0, 2 * self.span - 1)
        place = (self.distances(k[:, 0]) + length).expand(q.shape[0], self.heads, -1, -1)
        to_positions = (q @ self.position_keys.index_select(1, near).mT).gather(3, place)
        from_positions = (k @ self.position_queries.index_select(1, near).mT).gather(3, place.mT).mT
        hidden_places = (1 - packing.mask[:, None, None, :].to(q.dtype)) * torch.finfo(q.dtype).min
        scores = (q @ k.mT + to_positions + from_positions) * self.scale + hidden_places
        context: Tensor = scores.softmax(3) @ v
        return context.transpose(1, 2).flatten(2)

    def _by_head(self, states: Tensor) -> Tensor:
        return torch.unflatten(states, 2, (self.heads, -1)).transpose(1, 2)


class Layer(nn.Module):
    def __init__(
        self,
        attention: nn.Module,
        project: nn.Module,
        first_norm: nn.Module,
        expand: nn.Module,
        contract: nn.Linear,
        second_norm: nn.Module,
    ) -> None:
        super().__init__()
        self.attention, self.project, self.first_norm = attention, project, first_norm
        self.expand, self.contract, self.second_norm = expand, contract, second_norm

    def forward(self, hidden: Tensor, packing: Packing, first_only: bool = False) -> tuple[Tensor, Tensor]:
        """The next hidden state, and the feed-forward activations on the way to it."""
        context = self.attention(hidden, packing, first_only)
        if first_only:
            context, hidden = context[:, 0], packing.first(hidden)
        else:
            context = packing.pack(context)
        hidden = self.first_norm(self.project(context) + hidden)
        activations = self.expand(hidden)
        return self.second_norm(self.contract(activations) + hidden), activations


class Encoder(nn.Module):
    """The embeddings and layers of a transformers base model that `supports` accepts."""

    FAMILIES = "a BERT, RoBERTa, XLM-RoBERTa, CamemBERT, DistilBERT or DeBERTa"

    def __init__(self, base: Any) -> None:
        super().__init__()
        self.embeddings = base.embeddings
        self.layers = nn.ModuleList(_layers(base))

    @staticmethod
    def supports(config: Any) -> bool:
        known = config.model_type in BERTS | DEBERTAS | {"distilbert"}
        return known and not getattr(config, "is_decoder", False) and not getattr(config, "conv_kernel_size", 0)

    def first_token(self, input_ids: Tensor, packing: Packing) -> Tensor:
        """The last layer's state of each window's first token."""
        hidden: Tensor = packing.pack(self.embeddings(input_ids))
        for depth, layer in enumerate(self.layers, 1):
            hidden, _ = layer(hidden, packing, first_only=depth == len(self.layers))
        return hidden

    def all_tokens(self, input_ids: Tensor, packing: Packing) -> Tensor:
        """The last layer's state of every real token."""
        hidden: Tensor = packing.pack(self.embeddings(input_ids))
        for layer in self.layers:
            hidden, _ = layer(hidden, packing)
        return hidden

    def activations(self, input_ids: Tensor, packing: Packing) -> list[Tensor]:
        """Each layer's feed-forward activations, for every real token."""
        hidden, found = packing.pack(self.embeddings(input_ids)), []
        for layer in self.layers:
            hidden, activations = layer(hidden, packing)
            found.append(activations)
        return found


def _layers(base: Any) -> Sequence[Layer]:
    if base.config.model_type == "distilbert":
        return [_distilbert_layer(block) for block in base.transformer.layer]
    return [_bert_layer(block, base) for block in base.encoder.layer]


def _distilbert_layer(block: Any) -> Layer:
    own = block.attention
    attention = SelfAttention(own.q_lin, own.k_lin, own.v_lin, own.n_heads)
    expand = nn.Sequential(block.ffn.lin1, block.ffn.activation)
    return Layer(attention, own.out_lin, block.sa_layer_norm, expand, block.ffn.lin2, block.output_layer_norm)


def _bert_layer(block: Any, base: Any) -> Layer:
    own, after = block.attention.self, block.attention.output
    attention: nn.Module
    if base.config.model_type in DEBERTAS:
        attention = (NearAttention if NearAttention.suits(own) else DisentangledAttention)(own, base.encoder)
    else:
        attention = SelfAttention(own.query, own.key, own.value, own.num_attention_heads)
    return Layer(
        attention, after.dense, after.LayerNorm, block.intermediate, block.output.dense, block.output.LayerNorm
    )
