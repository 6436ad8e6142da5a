"""What can hide in sentences that kept their words, which no model is asked about."""

import re
from collections import Counter
from collections.abc import Iterator

from guards.passages import Passage, Sentence
from guards.reasons import Reason

# Signs that say something, and a short unit whose case does: "5 mW" and "5 MW".
_SYMBOLS = re.compile(r"[+<>=~\u00b1\u00d7\u2260\u2264\u2265]|(?<=\w)#|(?<=\d)\s?([mM][A-Za-z]{1,2}|[kKGT][bB])\b")
_SHORTEST_REPEAT = 2  # words; "No. No." is style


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


def _symbols(sentence: Sentence) -> tuple[str, ...]:
    return tuple(found[0].strip() for found in _SYMBOLS.finditer(sentence.text))
