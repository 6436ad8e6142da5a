"""The model that is being trained: its checkpoints, its prompt, and sampling from it as the service will."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import batched, islice
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from peft import PeftModel

from lab.models import pretrained
from lab.models.generator import render
from lab.training.rewriter.options import Stage
from labcore.engine.bundle import Bundle
from labcore.engine.completions import Completion
from labcore.engine.errors import BadInput
from labcore.engine.framing import Framing
from labcore.engine.hardware import has_bf16
from labcore.engine.rewriter import Local, RewriterSettings, Sampling
from labcore.engine.values import hash_json
from labcore.engine.writers import sample

_ROWS_AT_ONCE = 64
_LEAST_TEMPERATURE = 0.8  # to explore at


@dataclass(frozen=True)
class Checkpoint:
    """Weights, and the adapters to merge into them in order."""

    source: Path
    identity: str
    adapters: tuple[Path, ...] = ()
    stage: Stage | None = None
    step: int = 0

    def then(self, adapter: Path, identity: str, stage: Stage, step: int) -> Self:
        return replace(self, identity=identity, adapters=(*self.adapters, adapter), stage=stage, step=step)

    def merged(self) -> Any:
        """In fp32, on the CPU."""
        model = pretrained.load_language_model(self.source)
        for adapter in self.adapters:
            model = PeftModel.from_pretrained(model, adapter, torch_device="cpu").merge_and_unload()
            vars(model).pop("peft_config", None)  # or the next adapter would count as a second one
        return model

    def working_copy(self) -> Any:
        """On a GPU if there is one, and in bf16 where that is faster. Adapters stay in fp32."""
        gpu = torch.cuda.is_available()
        model = self.merged()
        if torch.cuda.is_bf16_supported() if gpu else has_bf16():
            for parameter in model.parameters():  # not the buffers, since rotary frequencies need their precision
                parameter.data = parameter.data.bfloat16()
        if not gpu:
            model.set_attn_implementation("eager")  # the fused kernel's backward pass is slow on a CPU
        return model.to("cuda" if gpu else "cpu")


@dataclass(frozen=True)
class Sample:
    tokens: list[int]  # with the one that ended it
    completion: Completion
    indent: int  # white space that was stripped from the front of its text


class Policy:
    """All that turns weights into a rewriter."""

    def __init__(self, start: Bundle, signature: Local, settings: RewriterSettings) -> None:
        assert settings.prompt
        self.start = Checkpoint(start.verified_source(), hash_json(dict(start.manifest.source_files)))
        self.tokenizer = pretrained.load_tokenizer(self.start.source)
        signature = signature.model_copy(update={"template": render(settings.prompt, self.tokenizer)})
        self._framing = Framing(pretrained.bare_tokenizer(self.tokenizer), signature, settings.prompt.stop)
        self.settings, self.identity = settings, hash_json([signature.template, settings.prompt.stop])

    @property
    def exploring(self) -> Sampling:
        own = self.settings.sampling
        return own.model_copy(update={"temperature": max(own.temperature, _LEAST_TEMPERATURE)})

    def prompt(self, draft: str) -> list[int]:
        return self._framing.prompt(draft)

    def answer(self, text: str) -> list[int]:
        signature, end = self._framing.signature, self.tokenizer.eos_token_id
        space = "" if signature.template[-1].isspace() else " "  # which the service strips
        return [*self._framing.encode(space + text), signature.stop_tokens[0] if end is None else end]

    def fits(self, draft: str, target: str) -> bool:
        """Whether the service would take the draft, and let the model write the whole target."""
        framing, written = self._framing, self.answer(target)[:-1]
        try:
            framing.places(draft)
        except BadInput:
            return False
        return not framing.has_control(written) and framing.goes_on(written, framing.encode(draft))

    def sample(
        self, model: Any, drafts: Sequence[str], count: int, sampling: Sampling, seed: object
    ) -> list[list[Sample]]:
        """`count` for each draft."""
        step, training = max(1, _ROWS_AT_ONCE // count), model.training
        model.eval()
        try:
            turns = batched(drafts, step, strict=False)
            rows = (row for turn in turns for row in self._sample(model, turn, count, sampling, seed))
            return [list(islice(rows, count)) for _ in drafts]
        finally:
            model.train(training)

    def ends(self, sample: Sample) -> list[int]:
        """Where in the sample's text each of its tokens ends."""
        said = (self._framing.said(sample.tokens[: count + 1]) for count in range(len(sample.tokens)))
        return [len(each) - sample.indent for each in said]

    @torch.no_grad()
    def _sample(self, model: Any, drafts: Sequence[str], count: int, sampling: Sampling, seed: object) -> list[Sample]:
        """Unlike `generate`, it reads each prompt once, and lets a row leave the batch when it ends."""
        prompts, own = list(map(self.prompt, drafts)), list(map(self._framing.encode, drafts))
        width = max(map(len, prompts))
        tokens = torch.tensor([[0] * (width - len(each)) + each for each in prompts], device=model.device)
        mask = torch.tensor([[0] * (width - len(each)) + [1] * len(each) for each in prompts], device=model.device)
        dice = [
            np.random.default_rng(int(hash_json([seed, each, n])[:15], 16)) for each in drafts for n in range(count)
        ]
        written: list[list[int]] = [[] for _ in dice]
        going, cache = [(row, row // count) for row in range(len(dice))], None  # each with its place in the batch
        while going:
            positions = (mask.cumsum(1) - 1).clamp(min=0)[:, -tokens.shape[1] :]
            output = model(
                tokens,
                attention_mask=mask,
                position_ids=positions,
                cache=cache,
                use_cache=True,
                logits_to_keep=1,
            )
            logits, cache = output.logits[:, -1].float().cpu().numpy(), output.cache
            for row, place in going:
                written[row].append(sample(logits[place], own[row // count], sampling, dice[row]))
            going = [(row, place) for row, place in going if self._framing.goes_on(written[row], own[row // count])]
            if (places := [place for _, place in going]) != list(range(len(mask))):
                cache.batch_select_indices(torch.tensor(places, dtype=torch.long, device=model.device))
            mask = torch.nn.functional.pad(mask[places], (0, 1), value=1)
            tokens = torch.tensor([written[row][-1:] for row, _ in going], device=model.device)
            going = [(row, place) for place, (row, _) in enumerate(going)]
        return list(map(self._read, written))

    def _read(self, tokens: list[int]) -> Sample:
        said, draft = self._framing.said(tokens), self._framing.draft(tokens)
        return Sample(tokens, draft.model_copy(update={"text": draft.text.rstrip()}), len(said) - len(said.lstrip()))
