"""A judge's model in torch. It stays in the lab, so it needs no export, and may be of any architecture."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch.nn.utils.rnn import pad_sequence

from lab.models.backends import gpu
from lab.models.dense import freeze_dense_layers
from lab.models.pretrained import load_model
from labcore.engine.hardware import cores
from labcore.engine.network import BATCH_TOKENS, Logits
from labcore.engine.windows import Tokens


class JudgeNetwork:
    """On a GPU if there is one. It is in fp32, unless `rough` lets a CPU multiply in bf16."""

    padded = True

    def __init__(self, folder: Path, rough: bool = False) -> None:
        model = load_model(folder)
        self._pad = model.config.pad_token_id
        if gpu():
            self._device, self.streams, self.batch_tokens = "cuda", 1, 16 * BATCH_TOKENS
            self._model = model.to("cuda")
        else:
            self._device, self.streams, self.batch_tokens = "cpu", cores(), BATCH_TOKENS
            self._model = freeze_dense_layers(model, "rough answers" if rough else "answers")
        model.config.use_cache = False

    @torch.inference_mode()
    def run(self, batch: Sequence[Tokens]) -> list[Logits]:
        torch.set_num_threads(1)  # each stream has a core
        rows = [torch.from_numpy(tokens) for tokens in batch]
        ids = pad_sequence(rows, batch_first=True, padding_value=self._pad).to(self._device)
        mask = pad_sequence(list(map(torch.ones_like, rows)), batch_first=True).to(self._device)
        logits: list[Logits] = self._model(input_ids=ids, attention_mask=mask).logits.tolist()
        return logits
