"""A stored rewriter behind its guards, as something to grade."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from lab.grading.rewrites.certificates import Drafted
from lab.models.tuning import Tuning
from lab.rewriting import Rewriting
from labcore.engine.bundle import TOKENIZER, TUNING, Bundle
from labcore.engine.detector import Failure
from labcore.engine.errors import BadInput, Unavailable
from labcore.engine.values import hash_json
from labcore.engine.words import CHANGED_FROM
from labcore.store.home import Home
from labcore.store.progress import Tracker
from serving.rewriting.results import Paragraph, Rewrite
from testsets.frozen import Row


@dataclass(frozen=True)
class Served:
    """A paragraph of prose, and what the user got for it."""

    source: str
    rewrite: str
    why_unchanged: str | None
    whole: bool = False


@dataclass(frozen=True)
class Answer:
    text: str
    paragraphs: Sequence[Served]
    candidates: Sequence[Drafted] = ()  # those that came before a guard


@dataclass(frozen=True)
class Maker:
    """Which rewriter made some rewrites, and which detectors had a part in it."""

    name: str
    tuning: Tuning = field(default_factory=Tuning)
    choosers: frozenset[str] = frozenset()  # their weights


class Guarded:
    """Its `system` names all that decides what is served: the rewriter, its guards, its chooser and the seed."""

    notes = (
        "Facts and qualifiers are checked by the rules that the guard of meaning applies too, so what it serves passes "
        "them. For a view of their own, name a --fact-judge twice, or ask people with `lab ratings`.",
    )

    def __init__(self, home: Home, name: str, guards: Sequence[str], chooser: str, seed: int, cache: bool) -> None:
        self._rewriting = Rewriting(home, name, guards, chooser, cache=cache)
        bundle, chosen_by = self._rewriting.bundle, self._rewriting.chooser
        self.digest, self.weights, self.seed = bundle.digest, weights_of(bundle), seed
        self.guards = {name: guard.digest for name, guard in self._rewriting.guards.items()}
        self.system = hash_json([self.digest, sorted(self.guards.values()), chosen_by and chosen_by.digest, seed])
        self.maker = Maker(name, Tuning.of(bundle), frozenset([chosen_by.parts.weights] if chosen_by else []))

    def answers(self, rows: Sequence[Row], track: Tracker) -> list[Answer]:
        answers = []
        with track("Rewriting", len(rows)) as progress:
            for row, rewrite in self._rewriting.stream(rows, lambda row: row.text, self.seed, progress=progress):
                if isinstance(rewrite, Rewrite) and not rewrite.is_complete:  # it would count as left unchanged
                    raise Unavailable(f"a guard could not check a rewrite of the row with id {row.id}. Run again.")
                if isinstance(rewrite, Failure):
                    raise BadInput(f"{self.maker.name} cannot rewrite the row with id {row.id}: {rewrite.error}")
                answers.append(_answer(row, rewrite))
        self._rewriting.unload()  # the judges need its memory
        return answers


def weights_of(bundle: Bundle) -> str:
    """A prompt is part of a local rewriter's signature, but another prompt does not make it other weights."""
    files = {name: each for name, each in bundle.manifest.files.items() if name not in (TOKENIZER, TUNING)}
    return hash_json(files) if files else bundle.parts.weights


def _answer(row: Row, rewrite: Rewrite) -> Answer:
    prose = [each for each in rewrite.paragraphs if each.kind == "paragraph"]
    return Answer(
        rewrite.text,
        [Served(row.text[each.start : each.end], each.text, _why_unchanged(each)) for each in prose],
        [
            Drafted(row.cluster, row.text[candidate.start : candidate.end], candidate.text)
            for each in prose
            for candidate in each.candidates
            if all(objection.guard for objection in candidate.objections)
        ],
    )


def _why_unchanged(paragraph: Paragraph) -> str | None:
    if paragraph.words_changed >= CHANGED_FROM:
        return None
    kinds = Counter(each.objections[0].kind for each in paragraph.candidates if each.objections)
    if paragraph.outcome == "rejected" and kinds:
        return f"no candidate passed, most often: {kinds.most_common(1)[0][0]}"
    return paragraph.reason
