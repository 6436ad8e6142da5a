"""A backbone to train on, and how texts reach it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from tokenizers import Tokenizer
from torch import nn
from transformers import DataCollatorWithPadding

from lab.models import pretrained
from lab.models.hub import identity, locate_backbone
from lab.models.settings_file import Overrides
from lab.training.features import Windows, extract
from lab.training.options import BackboneOptions
from lab.training.trainer import Row
from labcore.engine.bundle import Origin
from labcore.engine.errors import located
from labcore.engine.settings import DetectorSettings, Signature
from labcore.engine.windows import Splitter, normalising
from labcore.store.home import Home
from labcore.store.progress import Tracker
from testsets.examples import Example

_WINDOW = 256
# What tells a text's source rather than its author, and what would let a text slip past.
DEFAULTS: dict[str, Any] = {
    "normalisation": {
        "steps": ["invisible", "lookalikes", "nfkc", "quotes", "whitespace", "spacing"],
        "replace": [{"pattern": "``|''", "by": '"'}, {"pattern": r"\*+|#+ ", "by": ""}],
    },
    "scope": {"min_words": 30, "english_only": True},
}


@dataclass(frozen=True)
class Reader:
    folder: Path
    origin: Origin
    layers: int
    tokenizer: Any
    settings: DetectorSettings

    @classmethod
    def open(cls, options: BackboneOptions, overrides: Overrides, usual_layers: int | None = None) -> Self:
        folder, origin = locate_backbone(options.backbone, options.revision)
        config, tokenizer = pretrained.load_config(folder), pretrained.load_tokenizer(folder)
        limit = pretrained.usual_window(config, tokenizer)
        signature = Signature(max_tokens=limit, labels=("ai",), activation="sigmoid")
        settings = overrides.apply(signature, DEFAULTS | {"windows": {"size": min(_WINDOW, limit)}}).settings
        depth = config.num_hidden_layers
        layers = min(depth, usual_layers or depth) if options.layers is None else options.layers
        return cls(folder, origin, layers, tokenizer, settings)

    @property
    def name(self) -> str:
        return f"{identity(self.folder, self.origin)} {self.layers}"

    def backbone(self) -> Any:
        return pretrained.load_backbone(self.folder, self.layers)

    def check(self, examples: Sequence[Example]) -> None:
        """Before any slow work, and naming the text, since normalising can leave nothing of one such as "***"."""
        for example in examples:
            with located(f"the text that starts {example.text[:40]!r}"):
                self._splitter.split(example.text)

    def features(self, home: Home, module: nn.Module, examples: Sequence[Example], track: Tracker) -> Windows:
        scope = [self._normalising.to_str(), self.settings.windows.model_dump()]
        return extract(home, module, self._splitter, scope, [each.text for each in examples], track)

    def rows(self, example: Example, target: float, weight: float) -> list[Row]:
        """One for each window, whose label is the target and the window's share of the weight."""
        windows = self._splitter.split(example.text).windows
        total = sum(window.weight for window in windows)
        return [{"input_ids": w.tokens.tolist(), "labels": [target, weight * w.weight / total]} for w in windows]

    def collator(self) -> DataCollatorWithPadding:
        padding = pretrained.load_tokenizer(self.folder)
        padding.pad_token, padding.padding_side = padding.pad_token or padding.eos_token, "right"
        return DataCollatorWithPadding(padding)

    @cached_property
    def _normalising(self) -> Tokenizer:
        return normalising(pretrained.bare_tokenizer(self.tokenizer), self.settings.normalisation)

    @cached_property
    def _splitter(self) -> Splitter:
        return Splitter(self._normalising, self.settings.windows, self.settings.scope)
