"""The readability guard: does the rewrite hold more unacceptable sentences than its source?"""

import math
from collections import Counter
from collections.abc import Sequence

from guards.classifier import Answer
from guards.guard import Finding, Guard
from guards.passages import Passage, Sentence
from guards.reasons import Reason
from guards.settings import Weights
from labcore.engine.scale import sigmoid

WORSE_BY = 0.5  # in unacceptable sentences, each counted by its probability
OFF_THE_SHELF = Weights(signals={"rise": 4.0}, bias=-4.0 * WORSE_BY)
_NAMED = 3


class ReadabilityGuard(Guard):
    def measure(self, source: Passage, rewrite: Passage, deadline: float = math.inf) -> list[Finding]:
        old, new = changed(source, rewrite)
        if not new:
            return []
        known = source.answers.copy()
        fresh = list(dict.fromkeys(sentence.text for sentence in (*old, *new) if sentence.text not in known))
        known |= zip(fresh, self.classifier.ask([(text,) for text in fresh], deadline), strict=True)
        source.answers.update({sentence.text: known[sentence.text] for sentence in old})
        return [compare(old, new, [known[s.text] for s in old], [known[s.text] for s in new])]


def changed(source: Passage, rewrite: Passage) -> tuple[list[Sentence], list[Sentence]]:
    """The sentences that went, and those that came."""
    return _only_in(source, rewrite), _only_in(rewrite, source)


def compare(old: Sequence[Sentence], new: Sequence[Sentence], was: Sequence[Answer], now: Sequence[Answer]) -> Finding:
    before, after = ([sigmoid(answer.bad) for answer in answers] for answers in (was, now))
    rise = math.fsum(after) - math.fsum(before)
    # None measures the size of the edit. A head that was fitted to that on paragraphs can reject every light edit.
    signals = {
        "rise": rise,
        "rise_over_doubt": rise / math.sqrt(0.1 + math.fsum(p * (1 - p) for p in (*before, *after))),
        "worst": max(after),
        "worst_before": max(before, default=0.0),
        "total": math.log1p(math.fsum(after)),
        "total_before": math.log1p(math.fsum(before)),
    }
    ranked = sorted(zip(after, new, strict=True), key=lambda pair: -pair[0])
    worst = tuple(sentence.span for p, sentence in ranked[:_NAMED] if p >= ranked[0][0] / 2)
    return Finding(signals=signals, reason=Reason(kind="readability", message="it may read worse", rewrite=worst))


def _only_in(own: Passage, other: Passage) -> list[Sentence]:
    left = Counter(sentence.text for sentence in other.sentences)
    found = []
    for sentence in own.sentences:
        left[sentence.text] -= 1
        if left[sentence.text] < 0:
            found.append(sentence)
    return found
