"""Which sentences of one text speak of the same things as a sentence of the other.

Each changed sentence, on either side, is a claim that the other side must support. Its premise is gathered sentence
by sentence, for as long as one more covers enough of the claim's tokens. So a merged sentence finds all its parts, a
part finds the sentence that it was split from, and order plays no role.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from guards.classifier import Question
from guards.passages import Passage, Sentence
from guards.unchanged import reworded
from labcore.engine.embeddings import Embedder, Embedding, Vectors

_SHORTLIST = 8
_LONGEST_PREMISE = 4  # sentences
_LONGEST_PREMISE_CHARACTERS = 1_100
_WORTH_A_SENTENCE = 0.6  # in tokens' cosines: about one word that had no match
_NOISE = 0.1  # any sentence matches some token a little better


@dataclass(frozen=True)
class Claim:
    sentence: Sentence
    in_source: bool
    premise: Sequence[Sentence]  # in their own order
    similarity: float  # to the nearest sentence
    coverage: Vectors  # each token's cosine with its best match in the premise

    @property
    def question(self) -> Question:
        return " ".join(sentence.text for sentence in self.premise), self.sentence.text


def claims(source: Passage, rewrite: Passage, embedder: Embedder) -> list[Claim]:
    sides = [(source, rewrite), (rewrite, source)]
    changed = reworded(source, rewrite)
    if not any(changed):
        return []
    known = source.embeddings.copy()
    fresh = list(dict.fromkeys(s.text for s in (*source.sentences, *rewrite.sentences) if s.text not in known))
    known |= zip(fresh, embedder.embed(fresh), strict=True)
    source.embeddings.update({sentence.text: known[sentence.text] for sentence in source.sentences})
    found = []
    for (own, other), sentences in zip(sides, changed, strict=True):
        others = [known[sentence.text] for sentence in other.sentences]
        whole = np.stack([each.sentence for each in others])
        found += [_support(each, own is source, known[each.text], other.sentences, others, whole) for each in sentences]
    return found


def _support(
    sentence: Sentence,
    in_source: bool,
    own: Embedding,
    candidates: Sequence[Sentence],
    others: Sequence[Embedding],
    whole: Vectors,
) -> Claim:
    similarity = whole @ own.sentence
    near = np.argsort(-similarity, kind="stable")[:_SHORTLIST]
    matches = np.stack([(own.tokens @ others[index].tokens.T).max(1, initial=0) for index in near])
    chosen = [int(np.argmax(similarity[near] + matches.sum(1) / max(1, len(own.tokens))))]
    covered = matches[chosen[0]]
    while len(chosen) < _LONGEST_PREMISE:
        gains = (matches - covered - _NOISE).clip(0).sum(1)
        best = int(gains.argmax())
        length = sum(len(candidates[near[each]].text) for each in (*chosen, best))
        if gains[best] < _WORTH_A_SENTENCE or length > _LONGEST_PREMISE_CHARACTERS:
            break
        chosen.append(best)
        covered = np.maximum(covered, matches[best])
    premise = [candidates[index] for index in sorted(near[chosen])]
    return Claim(sentence, in_source, premise, float(similarity.max()), covered)
