"""A judge at work, with the cache in front of it.

judge = Judge(home, find_model(home, "meaning-judge"))
[judgement] = judge.label([("The source.", "A rewrite.")])
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from importlib.metadata import version

from pydantic import TypeAdapter

from guards import readability
from guards.alignment import claims
from guards.classifier import Answer, Classifier, Question
from guards.loading import check_rules
from guards.meaning import reason_for
from guards.passages import Passage
from guards.reasons import Reason
from lab.judges.settings import JudgeSpec
from lab.models.backends import gpu
from lab.models.catalogue import find_model
from labcore.engine.bundle import TOKENIZER, Bundle
from labcore.engine.detector import Failure
from labcore.engine.embeddings import Embedder, literal_tokenizer
from labcore.engine.errors import BadInput
from labcore.engine.hardware import cores, has_bf16, release_memory
from labcore.engine.network import exact_scope
from labcore.engine.scale import logit, sigmoid
from labcore.engine.values import Value
from labcore.store.bulk import Task, bulk_map
from labcore.store.home import Home
from labcore.store.progress import Tracker, untracked

TextPair = tuple[str, str]
"""A source and its rewrite."""

_CHUNK_CHARACTERS = 20_000  # for each core
_MARGIN = 0.3  # in log-odds


class Judgement(Value):
    failed: bool
    severity: float  # on the scale of the judge's rule
    reasons: tuple[Reason, ...]
    bad: tuple[float, ...]  # the log-odds for each question, in the order that they were asked


@dataclass(frozen=True)
class _Case:
    questions: Sequence[Question]
    weigh: Callable[[Sequence[Answer]], list[tuple[float, Reason]]]


class Judge:
    def __init__(self, home: Home, bundle: Bundle, *, cache: bool = True, track: Tracker = untracked) -> None:
        self.bundle, self.spec = bundle, bundle.spec_of("judge", JudgeSpec)
        self._home, self._cache, self._track = home, home.cache if cache else None, track
        check_rules(bundle, reader := self.spec.signature)
        bundle.verify()
        self._embedder = reader.embedder and Embedder(bundle, reader.embedder)
        self._classifier = lru_cache(self._load)
        # Readability adds answers up, and their errors with them. A GPU is quick enough in fp32.
        self._rough = reader.task == "meaning" and has_bf16() and not gpu()
        self._scope = f"{exact_scope(bundle.digest)} torch {version('torch')} {gpu() or ''}".strip()

    def label(self, pairs: Sequence[TextPair]) -> list[Judgement | Failure]:
        """One answer for each pair, in order. Run again after an interruption, it goes on where it was."""
        return self._all("Judging", Judge._labelling, [json.dumps(pair) for pair in pairs])

    def fails(self, pairs: Sequence[TextPair]) -> list[bool | None]:
        """None for a pair that it cannot read."""
        return [each.failed if isinstance(each, Judgement) else None for each in self.label(pairs)]

    def questions(self, pair: TextPair) -> Sequence[Question]:
        """What it asked about a pair, which a student can learn from."""
        return self._case(*pair).questions

    def rate(self, sentences: Sequence[str]) -> list[float]:
        """The log-odds that each is unacceptable."""
        return self._all("Judging sentences", Judge._rating, sentences)

    def unload(self) -> None:
        self._classifier.cache_clear()
        release_memory()

    def _all[Result](self, step: str, task_of: Callable[[Judge], Task[Result]], texts: Sequence[str]) -> list[Result]:
        digest = self.bundle.digest
        task = self._home.spread(task_of(self), lambda home: task_of(Judge(home, find_model(home, digest))), digest)
        with self._track(step, len(texts)) as progress:
            return [found for _, found in bulk_map(task, texts, str, self._cache, progress)]

    def _labelling(self) -> Task[Judgement | Failure]:
        return Task(self._label, f"{self._scope} pairs", TypeAdapter(Judgement | Failure), cores() * _CHUNK_CHARACTERS)

    def _rating(self) -> Task[float]:
        return Task(self._rate, f"{self._scope} sentences", TypeAdapter(float), cores() * _CHUNK_CHARACTERS)

    def _load(self, rough: bool) -> Classifier:
        from lab.judges.network import JudgeNetwork  # a rerun from the cache does without torch

        tokenizer = literal_tokenizer(self.bundle, TOKENIZER)
        return Classifier(self.spec.signature, tokenizer, JudgeNetwork(self.bundle.path, rough))

    def _ask(self, questions: Sequence[Question]) -> dict[Question, Answer]:
        """An answer that bf16 leaves near the rule's threshold is asked again in fp32."""
        answers = dict(zip(questions, self._classifier(self._rough).ask(questions), strict=True))
        edge = logit(self.spec.settings.fails_from)
        if close := [each for each, answer in answers.items() if self._rough and abs(answer.bad - edge) < _MARGIN]:
            answers |= zip(close, self._classifier(False).ask(close), strict=True)
        return answers

    def _rate(self, sentences: Sequence[str]) -> list[float]:
        return [answer.bad for answer in self._classifier(False).ask([(each,) for each in sentences])]

    def _label(self, encoded: Sequence[str]) -> list[Judgement | Failure]:
        """The questions of many pairs are asked together, so that those of like length share a batch."""
        cases = [self._case_or_failure(*json.loads(pair)) for pair in encoded]
        asked = list(dict.fromkeys(each for case in cases if isinstance(case, _Case) for each in case.questions))
        answers = self._ask(asked)
        return [
            self._judged(case, [answers[each] for each in case.questions]) if isinstance(case, _Case) else case
            for case in cases
        ]

    def _case_or_failure(self, source: str, rewrite: str) -> _Case | Failure:
        try:
            case = self._case(source, rewrite)
            self._classifier(self._rough).tokens(case.questions)
        except BadInput as error:
            return Failure(error=str(error))
        return case

    def _case(self, source: str, rewrite: str) -> _Case:
        passages = Passage(source), Passage(rewrite)
        if self._embedder:
            found = claims(*passages, self._embedder)
            return _Case(
                [claim.question for claim in found],
                lambda answers: [(sigmoid(a.bad), reason_for(c, a)) for c, a in zip(found, answers, strict=True)],
            )
        old, new = readability.changed(*passages)

        def weigh(answers: Sequence[Answer]) -> list[tuple[float, Reason]]:
            finding = readability.compare(old, new, answers[: len(old)], answers[len(old) :])
            return [(finding.signals["rise"], finding.reason)]

        return _Case([(sentence.text,) for sentence in (*old, *new)], weigh) if new else _Case([], lambda _: [])

    def _judged(self, case: _Case, answers: Sequence[Answer]) -> Judgement:
        weighed = sorted(case.weigh(answers), key=lambda each: -each[0])
        reasons = tuple(reason for severity, reason in weighed if severity >= self.spec.settings.fails_from)
        return Judgement(
            failed=bool(reasons),
            severity=weighed[0][0] if weighed else 0.0,
            reasons=reasons,
            bad=tuple(answer.bad for answer in answers),
        )
