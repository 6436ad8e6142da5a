"""A rewriter behind its guards. A paragraph for which no candidate passes stays exactly as it was written.

rewriter = Rewriter(bundle, [load_guard(meaning), load_guard(readability)])
rewrite = rewriter.rewrite("Some text.", seed=0, seconds=60)
"""

import math
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain

from guards.guard import FAILED, Guard
from guards.settings import Reader
from labcore.engine.blocks import Block, blocks
from labcore.engine.bundle import Bundle
from labcore.engine.completions import Completion
from labcore.engine.detector import Detector, Score
from labcore.engine.errors import BadInput, TooLarge, Unavailable, check_time
from labcore.engine.rewriter import RewriterSpec
from labcore.engine.scope import is_foreign
from labcore.engine.sentences import sentence_spans
from labcore.engine.verbatim import restored, verbatim
from labcore.engine.windows import check_text
from labcore.engine.words import CHANGED_FROM, changed_share
from labcore.engine.writers import load_writer
from serving.rewriting.faults import LONGEST_PARAGRAPH, fault_of, qualifier_fault
from serving.rewriting.results import Candidate, Objection, Outcome, Paragraph, Rewrite

MOST_CHARACTERS = 200_000
_SHORTEST_SENTENCE = 5  # words


class Rewriter:
    def __init__(self, bundle: Bundle, guards: Sequence[Guard], detector: Detector | None = None) -> None:
        """The detector is consulted only if the rewriter's settings choose by the lowest score."""
        self.digest, self.settings = bundle.digest, bundle.spec_of("rewriter", RewriterSpec).settings
        require_meaning(guard.classifier.reader for guard in guards)
        if self.settings.choose == "lowest-score" and not detector:
            raise BadInput("this rewriter chooses by the lowest score, so it needs a detector")
        self.guards = sorted(guards, key=lambda guard: guard.classifier.reader.task != "meaning")  # it rejects most
        self.detector = detector if self.settings.choose == "lowest-score" else None
        self.writer = load_writer(bundle)

    def rewrite(self, text: str, seed: int = 0, seconds: float = math.inf) -> Rewrite:
        deadline = time.monotonic() + seconds
        return self.join(text, [self.paragraph(text, block, seed, deadline) for block in self.split(text)], seed)

    def split(self, text: str) -> list[Block]:
        check_rewritable(text)
        return blocks(text)

    def paragraph(self, text: str, block: Block, seed: int, deadline: float) -> Paragraph:
        source, tried = text[block.start : block.end], list[Candidate]()

        def ended(outcome: Outcome, reason: str, served: str = source) -> Paragraph:
            share = 0.0 if served is source else changed_share(source, served)
            return Paragraph(
                **vars(block), outcome=outcome, reason=reason, text=served, words_changed=share, candidates=tuple(tried)
            )

        if reason := _reason_to_keep(block, source):
            return ended("kept", reason)
        try:
            check_time(deadline)
            draw = self._by_sentence if self.settings.unit == "sentence" else self._whole
            for candidate in draw(text, block, seed, deadline):
                tried.append(candidate)
                check_time(deadline)
        except TimeoutError:
            return ended("out of time", "the request's time ran out")
        except BadInput as error:
            return ended("kept", str(error))
        except Unavailable as error:
            return ended("failed", str(error))
        passed = [each for each in tried if not each.objections and (each.start, each.end) == (block.start, block.end)]
        if not passed:
            return ended("rejected", _why_none_passed(tried))
        return ended("rewritten", f"{len(passed)} passed the guards", self._choose(passed).text)

    def join(self, text: str, paragraphs: Sequence[Paragraph], seed: int) -> Rewrite:
        return Rewrite(
            text=_replaced(text, 0, len(text), paragraphs),
            changed=any(each.outcome == "rewritten" for each in paragraphs),
            paragraphs=tuple(paragraphs),
            seed=seed,
            digest=self.digest,
            guards=tuple(guard.digest for guard in self.guards),
            chosen_by=self.detector.digest if self.detector else None,
        )

    def _whole(self, text: str, block: Block, seed: int, deadline: float) -> Iterator[Candidate]:
        return self._drafted(text, [(block.start, block.end)], seed, deadline, CHANGED_FROM)

    def _by_sentence(self, text: str, block: Block, seed: int, deadline: float) -> Iterator[Candidate]:
        """Each sentence's candidates, then the paragraph with the best of those, less the riskiest until it passes."""
        source = text[block.start : block.end]
        sentences, fixed = sentence_spans(source), list(verbatim(source))
        if len(sentences) == 1:
            yield from self._whole(text, block, seed, deadline)
            return
        spans = [
            (block.start + start, block.start + end)
            for start, end in sentences
            if len(source[start:end].split()) >= _SHORTEST_SENTENCE
            and not any(each.start() < edge < each.end() for each in fixed for edge in (start, end))
        ]
        passed: dict[int, list[Candidate]] = {}
        for candidate in self._drafted(text, spans, seed, deadline, least_change=0):
            yield candidate
            if not candidate.objections:
                passed.setdefault(candidate.start, []).append(candidate)
        swaps = sorted(self._swaps(text, block, passed), key=_risk)
        for count in range(len(swaps), max(0, len(swaps) - self.settings.candidates), -1):
            joined = _replaced(text, block.start, block.end, swaps[:count])
            candidate = self._checked(
                text, block.start, block.end, Completion(text=joined, finished=True), CHANGED_FROM
            )
            yield candidate
            if not candidate.objections or candidate.objections[0].kind == "unchanged":
                return

    def _swaps(self, text: str, block: Block, passed: Mapping[int, Sequence[Candidate]]) -> Iterable[Candidate]:
        """The best for each sentence. While those change too little between them, bolder ones come in, safest first."""

        def share(start: int, end: int, swaps: Iterable[Candidate]) -> float:
            return changed_share(text[start:end], _replaced(text, start, end, swaps))

        best = {start: self._choose(own) for start, own in passed.items()}
        for other in sorted(chain(*passed.values()), key=_risk):
            if share(block.start, block.end, best.values()) >= CHANGED_FROM:
                break
            best[other.start] = max(best[other.start], other, key=lambda each: share(each.start, each.end, [each]))
        return best.values()

    def _drafted(
        self, text: str, spans: Sequence[tuple[int, int]], seed: int, deadline: float, least_change: float
    ) -> Iterator[Candidate]:
        sources = [" ".join(text[start:end].split()) for start, end in spans]
        drawn = self.writer.draft(sources, self.settings.candidates, seed, deadline) if spans else []
        for (start, end), drafts in zip(spans, drawn, strict=True):
            for draft in dict.fromkeys(_tidied(text[start:end], each) for each in drafts):
                yield self._checked(text, start, end, draft, least_change, self.settings.fixed_qualifiers)

    def _checked(
        self, text: str, start: int, end: int, draft: Completion, least_change: float, strict: bool = False
    ) -> Candidate:
        source, risks = text[start:end], []
        fault = fault_of(source, draft, least_change)
        if not fault and strict:
            fault = qualifier_fault(source, draft.text)
        objections = [fault] if fault else []
        for guard in self.guards:
            if objections:
                break
            [result] = guard.check(source, [draft.text])
            if broken := next((each for each in result.reasons if each.kind in FAILED), None):
                raise Unavailable(f"a guard could not check a candidate: {broken.message}")
            objections = [
                Objection(guard=guard.digest, kind=each.kind, message=each.message) for each in result.reasons
            ]
            # Its threshold lets a tenth of the bad ones by, and a paragraph gets many tries.
            if result.risk is not None and guard.classifier.reader.task == "meaning":
                risks.append(result.risk - guard.settings.threshold)
                if result.passed and risks[-1] >= -self.settings.margin:
                    objections = [Objection(guard=guard.digest, kind="close", message="it passed within the margin")]
        risk = max(risks, default=None)
        return Candidate(start=start, end=end, text=draft.text, objections=tuple(objections), risk=risk)

    def _choose(self, passed: Sequence[Candidate]) -> Candidate:
        if not self.detector or len(passed) == 1:
            return min(passed, key=_risk)
        scores = self.detector.score([each.text for each in passed])
        log_odds = [score.log_odds if isinstance(score, Score) else math.inf for score in scores]
        return passed[log_odds.index(min(log_odds))]


def check_rewritable(text: str) -> None:
    if len(text) > MOST_CHARACTERS:
        raise TooLarge(f"the text has {len(text):,} characters, and a rewrite takes {MOST_CHARACTERS:,}")
    check_text(text)


def require_meaning(guards: Iterable[Reader]) -> None:
    if not any(reader.task == "meaning" for reader in guards):
        raise BadInput("a rewriter runs only behind a guard of meaning, and has no guard of meaning here")


def _reason_to_keep(block: Block, source: str) -> str | None:
    if block.kind != "paragraph":
        return "only prose is rewritten"
    if len(source) > LONGEST_PARAGRAPH:
        return f"it has over {LONGEST_PARAGRAPH:,} characters"
    return "it is not English, so the guards cannot check it" if is_foreign(source) else None


def _tidied(source: str, draft: Completion) -> Completion:
    """One with a blank line is left for the check of its format to reject."""
    text = draft.text.strip()
    return draft.model_copy(update={"text": text if "\n\n" in text else restored(source, text)})


def _why_none_passed(tried: Iterable[Candidate]) -> str:
    kinds = Counter(each.objections[0].kind for each in tried if each.objections)
    listed = ", ".join(f"{kind} ({count})" for kind, count in kinds.most_common())
    return f"no candidate passed: {listed}" if kinds else "none of its sentences can be rewritten alone"


def _replaced(text: str, start: int, end: int, pieces: Iterable[Candidate | Paragraph]) -> str:
    parts = []
    for piece in sorted(pieces, key=lambda each: each.start):
        parts += [text[start : piece.start], piece.text]
        start = piece.end
    return "".join([*parts, text[start:end]])


def _risk(candidate: Candidate) -> float:
    return -math.inf if candidate.risk is None else candidate.risk
