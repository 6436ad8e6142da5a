"""Trying other settings on a sample of the log, to find those that production must have."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from tokenizers import Tokenizer

from lab.parity.rules import Outcome, Rules
from lab.parity.suspects import Suspect, suspects
from labcore.engine.bundle import TOKENIZER, Bundle
from labcore.engine.detector import Detector, Score
from labcore.engine.network import Network
from labcore.engine.remembering import Remembering
from labcore.engine.settings import DetectorSpec
from labcore.engine.windows import normalising

_MOST_CAUSES = 4


@dataclass(frozen=True)
class Explanation:
    suspects: list[Suspect]  # each builds on the one before
    explained: int
    tried: int
    broken: int  # records that matched before, and no longer do


class Trials:
    def __init__(self, bundle: Bundle, network: Network, rules: Rules, sample: Sequence[Outcome]) -> None:
        self._rules, self._sample, self._network = rules, sample, Remembering(network)
        bare = Tokenizer.from_file(str(bundle.path / TOKENIZER))
        self._tokenizer = cache(lambda normalisation: normalising(bare, normalisation))

    def search(self, spec: DetectorSpec, head_start: Suspect | None = None) -> Explanation:
        """Change one setting after another, for as long as more of the sample comes to match."""
        tried = self._differing(spec)
        found = [head_start] if head_start else []
        while (wrong := self._differing(now := found[-1].spec if found else spec)) and len(found) < _MOST_CAUSES:
            if (suspect := self._best(now, wrong)) is None:
                break
            found.append(suspect)
        broken = sum(each not in tried for each in wrong)
        return Explanation(found, len(tried) - len(wrong) + broken, len(tried), broken)

    def _best(self, spec: DetectorSpec, wrong: Sequence[Outcome]) -> Suspect | None:
        tokenizer = self._tokenizer(spec.settings.normalisation)
        right = [each for each in self._sample if each not in wrong and not each.record.recorded.saturated]
        texts = [each.record.text for each in right], [each.record.text for each in wrong]
        before = self._score(spec, wrong)
        best, fewest = None, len(wrong)
        for suspect in suspects(spec, *texts, lambda text: len(tokenizer.encode(text))):
            if suspect.spec != spec and self._is_promising(suspect, wrong, before):
                if (left := len(self._differing(suspect.spec))) < fewest:
                    best, fewest = suspect, left
                if not left:
                    break
        return best

    def _is_promising(self, suspect: Suspect, wrong: Sequence[Outcome], before: Sequence[Score | None]) -> bool:
        """Gives up on a suspect as soon as the texts that it changes speak against it."""
        hits = misses = 0
        for outcome, old in zip(wrong, before, strict=True):
            [new] = self._score(suspect.spec, [outcome])
            if new and self._rules.matches(outcome.record, new):
                hits += 1
            elif new != old:
                misses += 1
            if misses >= suspect.patience + hits:
                return False
        return hits > 0

    def _differing(self, spec: DetectorSpec) -> list[Outcome]:
        pairs = zip(self._sample, self._score(spec, self._sample), strict=True)
        return [outcome for outcome, score in pairs if not (score and self._rules.matches(outcome.record, score))]

    def _score(self, spec: DetectorSpec, outcomes: Sequence[Outcome]) -> list[Score | None]:
        detector = Detector(spec, "trial", self._tokenizer(spec.settings.normalisation), self._network)
        answers = detector.score([outcome.record.text for outcome in outcomes])
        return [answer if isinstance(answer, Score) else None for answer in answers]
