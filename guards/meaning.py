"""The meaning guard: the facts by rule, then a small NLI model on aligned sentences, in both directions."""

import math

from guards.alignment import Claim, claims
from guards.classifier import Answer, Classifier
from guards.facts import differences
from guards.guard import Finding, Guard
from guards.passages import Passage
from guards.reasons import Reason
from guards.settings import GuardSettings, Weights
from guards.unchanged import hidden_changes
from labcore.engine.embeddings import Embedder

OFF_THE_SHELF = Weights(signals={"unsupported": 1.0})
_MATCHED = 0.6  # a token's cosine with a synonym is above this


class MeaningGuard(Guard):
    def __init__(self, classifier: Classifier, settings: GuardSettings, digest: str, embedder: Embedder) -> None:
        super().__init__(classifier, settings, digest)
        self._embedder = embedder

    def screen(self, source: Passage, rewrite: Passage) -> list[Reason]:
        return [*differences(source.facts, rewrite.facts), *hidden_changes(source, rewrite)]

    def measure(self, source: Passage, rewrite: Passage, deadline: float = math.inf) -> list[Finding]:
        found = claims(source, rewrite, self._embedder)
        answers = self.classifier.ask([claim.question for claim in found], deadline)
        return [
            Finding(signals=_signals(claim, answer), reason=reason_for(claim, answer))
            for claim, answer in zip(found, answers, strict=True)
        ]


def reason_for(claim: Claim, answer: Answer) -> Reason:
    own, other = (claim.sentence.span,), tuple(sentence.span for sentence in claim.premise)
    spans = {"source": own, "rewrite": other} if claim.in_source else {"source": other, "rewrite": own}
    if answer.contradicted > 0:
        return Reason(kind="contradicted", message="the rewrite and the source may contradict each other", **spans)
    if claim.in_source:
        return Reason(kind="dropped", message="the rewrite may not say all that this sentence does", **spans)
    return Reason(kind="invented", message="the source may not support all of this sentence", **spans)


def _signals(claim: Claim, answer: Answer) -> dict[str, float]:
    there = {word for sentence in claim.premise for word in sentence.words}
    change = {
        "in_source": float(claim.in_source),
        "similarity": claim.similarity,
        "least_covered": float(claim.coverage.min(initial=1)),
        "uncovered": math.log1p(float((_MATCHED - claim.coverage).clip(0).sum())),
        "new_words": math.log1p(sum(word not in there for word in claim.sentence.words)),
    }
    return {
        **change,
        # How far the model's doubt can be believed depends on how much changed.
        **{f"unsupported_by_{name}": answer.bad * value for name, value in change.items()},
        "unsupported": answer.bad,
        "doubted": max(0.0, answer.bad + 3),  # these two let a head tell the sure from the very sure
        "denied": max(0.0, answer.bad - 2),
        "contradicted": answer.contradicted,
        "no_new_word": float(not change["new_words"]),
        "length": math.log1p(len(claim.sentence.words)),
        "premises": float(len(claim.premise)),
    }
