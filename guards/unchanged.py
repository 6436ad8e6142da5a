"""Sentences that kept their words, which no model is asked about, and what can hide in them."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from guards.passages import Passage, Sentence
from guards.reasons import Reason

# Signs that say something, and a short unit whose case does: "5 mW" and "5 MW".
_SYMBOLS = re.compile(r"[+<>=~\u00b1\u00d7\u2260\u2264\u2265]|(?<=\w)#|(?<=\d)\s?([mM][A-Za-z]{1,2}|[kKGT][bB])\b")
_SHORTEST_REPEAT = 2  # words; "No. No." is style
_MOST_MERGED = 4  # sentences


def reworded(source: Passage, rewrite: Passage) -> tuple[list[Sentence], list[Sentence]]:
    """Each side's sentences whose words the other lacks. Splitting or merging alone rewords nothing."""
    old, new = _only_in(source, rewrite), _only_in(rewrite, source)
    old, new = _without_merges(old, new)
    new, old = _without_merges(new, old)
    return old, new


def hidden_changes(source: Passage, rewrite: Passage) -> Iterator[Reason]:
    twins = {sentence.words: sentence for sentence in source.sentences}
    symbols = {(sentence.words, _symbols(sentence)) for sentence in source.sentences}
    there, seen = Counter(sentence.words for sentence in source.sentences), Counter[tuple[str, ...]]()
    for sentence in rewrite.sentences:
        seen[words := sentence.words] += 1
        if words and words in twins and (words, _symbols(sentence)) not in symbols:
            message = "a sign or a unit's letter case changed"
            yield Reason(kind="symbol", message=message, source=(twins[words].span,), rewrite=(sentence.span,))
        if len(words) >= _SHORTEST_REPEAT and seen[words] == max(1, there[words]) + 1:
            yield Reason(kind="repeated", message="the rewrite repeats this sentence", rewrite=(sentence.span,))


def _only_in(own: Passage, other: Passage) -> list[Sentence]:
    there = {(sentence.words, "?" in sentence.text) for sentence in other.sentences}
    return [each for each in own.sentences if each.words and (each.words, "?" in each.text) not in there]


def _without_merges(parts: Sequence[Sentence], wholes: Sequence[Sentence]) -> tuple[list[Sentence], list[Sentence]]:
    def key(run: Sequence[Sentence]) -> object:
        words, signs = (sum(each, ()) for each in ((s.words for s in run), map(_symbols, run)))
        return words, signs, any("?" in sentence.text for sentence in run)

    runs = (
        parts[first : first + size] for size in range(2, _MOST_MERGED + 1) for first in range(len(parts) - size + 1)
    )
    unused = {key(run): run for run in runs}
    found = {whole: run for whole in wholes if (run := unused.pop(key([whole]), None))}
    merged = {part for run in found.values() for part in run}
    return [part for part in parts if part not in merged], [whole for whole in wholes if whole not in found]


def _symbols(sentence: Sentence) -> tuple[str, ...]:
    return tuple(found[0].strip() for found in _SYMBOLS.finditer(sentence.text))
