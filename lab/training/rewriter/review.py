"""What is wrong with a rewrite, by the guards and by rule, and which of its sentences carry the errors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from guards.guard import Guard, decide
from guards.passages import Passage
from guards.reasons import Reason
from guards.reuse import copied, reuse
from lab.training.rewriter.pairs import Span
from lab.training.rewriter.voice import casual_marks, greetings
from labcore.engine.completions import Completion
from labcore.engine.errors import BadInput
from labcore.engine.scope import is_foreign
from labcore.engine.sentences import sentence_spans
from labcore.engine.words import CHANGED_FROM, changed_share, word_spans
from serving.rewriting.faults import format_fault

Cheat = Literal["empty", "degenerate", "foreign", "copied"]

_MOST_COPIED = 0.85
_MOST_REPEATED = 0.25  # of its runs of three words, beyond the source's own share
_CLOSE = 1.0  # to a guard's threshold, in log-odds
_CASUAL_FROM = 2  # marks
_REVERSALS = ("contradicted", "negation")


@dataclass(frozen=True)
class Errors:
    critical: int = 0
    minor: int = 0
    invented: int = 0
    reversed: int = 0
    register: int = 0
    format: int = 0
    greeting: int = 0
    reuse: float = 0.0


@dataclass(frozen=True)
class Review:
    cheat: Cheat | None = None  # if there is one, nothing else was looked at
    errors: Errors = Errors()
    changed: float = 0.0  # the share of words
    blamed: tuple[Span, ...] = ()  # sentences of the rewrite

    @property
    def passed(self) -> bool:
        """Whether it is no cheat, and the service would serve it."""
        return not (self.cheat or self.errors.critical or self.errors.format) and self.changed >= CHANGED_FROM


def review(source: str, rewrite: Completion, guards: Sequence[Guard]) -> Review:
    text = rewrite.text
    if cheat := _cheat(source, rewrite):
        return Review(cheat)
    try:
        reasons, close = _objections(source, text, guards)
    except BadInput:  # no guard can read it
        return Review("degenerate")
    errors = Errors(
        critical=len(reasons),
        minor=close,
        invented=sum(reason.kind == "invented" for reason in reasons),
        reversed=sum(reason.kind in _REVERSALS for reason in reasons),
        register=int(casual_marks(source) >= _CASUAL_FROM and not casual_marks(text)),
        format=int(format_fault(source, text) is not None),
        greeting=int(greetings(text) < greetings(source)),
        reuse=reuse(source, text),
    )
    named = [span for reason in reasons for span in reason.rewrite]
    blamed = (each for each in sentence_spans(text) if any(s.start < each[1] and each[0] < s.end for s in named))
    return Review(None, errors, changed_share(source, text), tuple(blamed))


def _cheat(source: str, rewrite: Completion) -> Cheat | None:
    text = rewrite.text
    if not word_spans(text):
        return "empty"
    if not rewrite.finished or _repeated(text) > _repeated(source) + _MOST_REPEATED:
        return "degenerate"
    if is_foreign(text) and not is_foreign(source):
        return "foreign"
    return "copied" if copied(source, text) > _MOST_COPIED else None


def _repeated(text: str) -> float:
    words = [text[start:end].casefold() for start, end in word_spans(text)]
    runs = list(zip(words, words[1:], words[2:], strict=False))
    return 1 - len(set(runs)) / len(runs) if runs else 0.0


def _objections(source: str, rewrite: str, guards: Sequence[Guard]) -> tuple[list[Reason], int]:
    """With how many findings only just passed. Every stage runs, or one cheap error would hide all the others."""
    reasons, close, new = list[Reason](), 0, Passage(rewrite)
    for guard in guards:
        old, weights, threshold = guard.read(source), guard.settings.weights, guard.settings.threshold
        findings = guard.measure(old, new)
        reasons += [*guard.screen(old, new), *decide(findings, weights, threshold).reasons]
        close += sum(threshold - _CLOSE <= weights.risk(each.signals) < threshold for each in findings)
    return reasons, close
