"""A detector: split a text into windows, run them, and conclude.

detector = Detector.load(Bundle.open(folder))
[score] = detector.score(["Some text."])
"""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from itertools import islice
from typing import Self

from pydantic import Field
from tokenizers import Tokenizer

from labcore.engine.bundle import TOKENIZER, Bundle
from labcore.engine.errors import BadInput
from labcore.engine.hardware import cpu_family
from labcore.engine.network import RUNTIME, ExactNetwork, Logits, Network, run_windows
from labcore.engine.scale import Band, combine, sigmoid
from labcore.engine.scope import Caution
from labcore.engine.settings import DetectorSpec
from labcore.engine.values import Value
from labcore.engine.windows import Split, Splitter, Tokens, normalising


class WindowScore(Value):
    start: int = Field(description="Index in the original text, in Unicode code points.")
    end: int
    tokens: int
    log_odds: float


class Score(Value):
    log_odds: float = Field(description="Positive is toward AI.")
    probability: float
    score: int = Field(description="The probability as a whole number from 0 to 100.")
    band: Band
    cautions: tuple[Caution, ...]
    windows: tuple[WindowScore, ...]
    digest: str


class Failure(Value):
    """Stands in the place of a text that could not be processed."""

    error: str


class Provenance(Value):
    """What computed a score. Two scores of one text with equal provenance have the same bits."""

    digest: str
    digest_weights: str
    digest_text: str
    digest_windows: str
    digest_calibration: str
    runtime: str
    cpu: str

    @classmethod
    def of(cls, bundle: Bundle) -> Self:
        parts = {f"digest_{name}": part for name, part in bundle.parts}
        return cls(digest=bundle.digest, runtime=RUNTIME, cpu=cpu_family(), **parts)


class Detector:
    def __init__(self, spec: DetectorSpec, digest: str, tokenizer: Tokenizer, network: Network) -> None:
        """`tokenizer` must already apply the settings' normalisation."""
        self.spec, self.digest, self.tokenizer, self.network = spec, digest, tokenizer, network
        self.splitter = Splitter(tokenizer, spec.settings.windows, spec.settings.scope)

    @classmethod
    def load(
        cls,
        bundle: Bundle,
        backend: Callable[[Bundle], Network] = lambda b: ExactNetwork(b.graph),
        verified: bool = False,
    ) -> Self:
        """Load a bundle whose files are the ones that it recorded, unless the caller has just seen to that."""
        spec = bundle.spec
        with nullcontext() if verified else bundle.verifying():
            tokenizer, network = Tokenizer.from_file(str(bundle.path / TOKENIZER)), backend(bundle)
        return cls(spec, bundle.digest, normalising(tokenizer, spec.settings.normalisation), network)

    def on(self, network: Network) -> Self:
        return type(self)(self.spec, self.digest, self.tokenizer, network)

    def score(self, texts: Sequence[str]) -> list[Score | Failure]:
        """One answer for each text, in order."""
        splits = self.split_all(texts)
        return self.conclude_all(splits, run_windows(self.network, tokens_of(splits)))

    def split_all(self, texts: Sequence[str]) -> list[Split | Failure]:
        return [self._split_or_fail(text) for text in texts]

    def conclude_all(self, splits: Sequence[Split | Failure], logits: Sequence[Logits]) -> list[Score | Failure]:
        rest = iter(logits)
        return [
            self.conclude(split, list(islice(rest, len(split.windows)))) if isinstance(split, Split) else split
            for split in splits
        ]

    def conclude(self, split: Split, logits: Sequence[Logits]) -> Score:
        settings = self.spec.settings
        each = [settings.calibration.apply(self.spec.raw_score(window)) for window in logits]
        log_odds = combine(settings.windows.combine, each, [window.weight for window in split.windows])
        probability = sigmoid(log_odds)
        return Score(
            log_odds=log_odds,
            probability=probability,
            score=round(100 * probability),
            band=settings.bands.of(log_odds, split.cautions),
            cautions=split.cautions,
            windows=tuple(
                WindowScore(start=window.start, end=window.end, tokens=window.weight, log_odds=value)
                for window, value in zip(split.windows, each, strict=True)
            ),
            digest=self.digest,
        )

    def _split_or_fail(self, text: str) -> Split | Failure:
        try:
            return self.splitter.split(text)
        except BadInput as error:
            return Failure(error=str(error))


def tokens_of(splits: Sequence[Split | Failure]) -> list[Tokens]:
    return [window.tokens for split in splits if isinstance(split, Split) for window in split.windows]
