"""Each step of a study: choose its paragraphs, measure them, write its rows, and summarise."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, astuple, dataclass, field
from functools import cached_property, partial
from typing import Any

from lab.files.output import Columns, write_rows
from lab.files.pairs import Pair
from lab.models.catalogue import find_model
from lab.study.corpus import Entry
from lab.study.explain import EXPLANATION_COLUMNS
from lab.study.folder import Folder
from lab.study.instruments import Instruments
from lab.study.options import Step, StudyOptions
from lab.study.results import Drawn
from labcore.engine.bundle import Bundle
from labcore.engine.detector import Failure, Score
from labcore.engine.errors import BadInput
from labcore.engine.hardware import release_memory
from labcore.engine.surprisal import Surprisal
from labcore.engine.values import hash_json
from labcore.stats.groups import grouped
from testsets.examples import fingerprint
from xray import confound, injection, inside, perplexity, pushes, room
from xray.edits import KINDS
from xray.explanation import Explanation, Method
from xray.grammar import Checker, Mistake
from xray.paragraphs import Paragraph, sample
from xray.plan import Plan

_PERPLEXITY = {"id": str, "cohort": str, "log_odds": float, "surprisal": float, "tokens": int, "error": str}
_INJECTION = {
    "id": str,
    "change": str,
    "edits": [dict],
    "confirmed": bool,
    "before": float,
    "after": float,
    "band": str,
}
_INSIDE = {"id": str, "cohort": str, "log_odds": float, "place": [float]}
_ROOM = {"id": str, "change_in_surprisal": float, "change_in_log_odds": float, "error": str}


@dataclass
class Steps:
    instruments: Instruments
    checker: Checker | None
    plan: Plan
    options: StudyOptions
    folder: Folder
    rows: Sequence[tuple[Entry, Paragraph | Failure]]
    rewrites: Sequence[Pair]
    notes: list[str]
    drawn: Drawn = field(default_factory=Drawn)

    @cached_property
    def language_model(self) -> Bundle:
        return find_model(self.instruments.home, self.options.language_model)

    @cached_property
    def paragraphs(self) -> list[Paragraph]:
        """In an order of their own, so that the file's does not change a fold or a resample."""
        found = [paragraph for _, paragraph in self.rows if isinstance(paragraph, Paragraph)]
        return sorted(found, key=lambda paragraph: (paragraph.text, paragraph.cohort, paragraph.group))

    @cached_property
    def mistakes(self) -> dict[str, list[Mistake]]:
        """By text. Empty without LanguageTool."""
        texts = [paragraph.text for paragraph in self.paragraphs]
        return dict(zip(texts, self.instruments.check(self.checker, texts), strict=True)) if self.checker else {}

    @cached_property
    def trials(self) -> list[injection.Trial]:
        by_label = grouped(self.paragraphs, lambda paragraph: paragraph.label or "")
        chosen = [
            each for own in by_label.values() for each in sample(own, self.options.samples.injection, self.plan.seed)
        ]
        check = partial(self.instruments.check, self.checker) if self.checker else None
        return injection.inject(chosen, self.instruments.score, check, self.plan.seed)

    def inputs(self) -> dict[Step, str]:
        """A digest of all that each step depends on."""
        models = [self.instruments.scorer.bundle.digest, self.checker and self.checker.scope]
        shared = hash_json([models, self.plan.digest, [astuple(entry) for entry, _ in self.rows]])
        samples, language_model = self.options.samples, self.options.language_model
        own: dict[Step, object] = {
            "perplexity": language_model,
            "injection": samples.injection,
            "confound": None,
            "room": [language_model, [(pair.source, pair.rewrite) for pair in self.rewrites]],
            "deletion": samples.deletion,
            "gradients": samples.gradients,
            "inside": [samples.inside, samples.injection],
        }
        return {step: hash_json([shared, each]) for step, each in own.items()}

    def perplexity(self) -> perplexity.Perplexity:
        found = self._surprisals(paragraph.text for paragraph in self.paragraphs)

        def row(entry: Entry, paragraph: Paragraph | Failure) -> dict[str, Any]:
            surprisal = found[entry.text] if isinstance(paragraph, Paragraph) else paragraph
            if isinstance(paragraph, Failure) or isinstance(surprisal, Failure):
                return surprisal.model_dump()
            return {"log_odds": paragraph.score.log_odds, "surprisal": surprisal.nats, "tokens": surprisal.tokens}

        self._write("perplexity", _PERPLEXITY, ({"id": e.id, "cohort": e.cohort, **row(e, p)} for e, p in self.rows))
        each = [found[paragraph.text] for paragraph in self.paragraphs]
        self.drawn.surprisals = [
            (p, s.nats) for p, s in zip(self.paragraphs, each, strict=True) if isinstance(s, Surprisal)
        ]
        return perplexity.relate(self.paragraphs, each, self._mistakes_of(self.paragraphs), self.plan.seed)

    def injection(self) -> injection.Injection:
        rows = (
            {
                "id": trial.paragraph.id,
                "change": trial.change,
                "edits": list(map(asdict, trial.edits)),
                "confirmed": None if trial.change in injection.CONTROLS else bool(self.checker),
                "before": trial.paragraph.score.log_odds,
                "after": trial.score.log_odds,
                "band": trial.score.band,
            }
            for trial in self.trials
        )
        self._write("injection", _INJECTION, rows)
        return injection.summarise(self.trials, bool(self.checker), self.plan.fluency.fewest_paragraphs)

    def confound(self) -> confound.Confound:
        return confound.separate(self.paragraphs, self._mistakes_of(self.paragraphs), self.plan.seed)

    def deletion(self) -> pushes.Pushes:
        return self._explained("deletion", self.options.samples.deletion)

    def gradients(self) -> pushes.Pushes:
        return self._explained("gradients", self.options.samples.gradients)

    def inside(self) -> inside.Inside:
        from xray.vectors import verdict_direction

        chosen = self.drawn.inside = sample(self.paragraphs, self.options.samples.inside, self.plan.seed)
        trials = [
            trial for trial in self.trials if trial.change in KINDS and not self.mistakes.get(trial.paragraph.text)
        ]
        self._make_room()
        verdict = verdict_direction(self.instruments.scorer.bundle.spec, self.instruments.opened)
        found = inside.look_inside(chosen, trials, self.instruments.vectors, verdict, self.plan.seed)
        rows = (
            {"id": paragraph.id, "cohort": paragraph.cohort, "log_odds": paragraph.score.log_odds, "place": place}
            for paragraph, place in zip(chosen, found.places, strict=True)
        )
        self._write("inside", _INSIDE, rows)
        return found

    def room(self) -> room.Room:
        texts = list(dict.fromkeys(text for pair in self.rewrites for text in (pair.source, pair.rewrite)))
        scores, surprisals = dict(zip(texts, self.instruments.score(texts), strict=True)), self._surprisals(texts)
        moves = [_move(pair, scores, surprisals) for pair in self.rewrites]
        failures = [move.error for move in moves if isinstance(move, Failure)]
        if len(failures) == len(moves):
            raise BadInput(f"no row of {self.options.rewrites} could be scored\n  {failures[0]}")
        if failures:
            self.notes.append(f"{len(failures):,} rewrites were left out. The first is {failures[0]}")
        rows = (
            {"id": pair.id, "error": move.error}
            if isinstance(move, Failure)
            else {"id": pair.id, "change_in_surprisal": move.surprisal, "change_in_log_odds": move.log_odds}
            for pair, move in zip(self.rewrites, moves, strict=True)
        )
        self._write("room", _ROOM, rows)
        self.drawn.moves = [move for move in moves if isinstance(move, room.Move)]
        return room.measure_room(self.drawn.moves)

    def _explained(self, method: Method, size: int) -> pushes.Pushes:
        chosen = sample(self.paragraphs, size, self.plan.seed)
        mistakes = self._mistakes_of(chosen)
        self._make_room()
        found = self.instruments.explain(method, [paragraph.text for paragraph in chosen])
        both = list(zip(chosen, found, strict=True))
        self._write(method, EXPLANATION_COLUMNS, ({"id": p.id, **each.model_dump()} for p, each in both))
        self.drawn.explained[method] = [(p, each) for p, each in both if isinstance(each, Explanation)]
        return pushes.summarise(chosen, found, mistakes, self.plan.words.fewest_paragraphs)

    def _make_room(self) -> None:
        if self.checker:
            self.checker.rest()
        release_memory()

    def _mistakes_of(self, paragraphs: Sequence[Paragraph]) -> list[list[Mistake]] | None:
        return [self.mistakes[paragraph.text] for paragraph in paragraphs] if self.mistakes else None

    def _surprisals(self, texts: Iterable[str]) -> dict[str, Surprisal | Failure]:
        distinct = list(dict.fromkeys(texts))
        return dict(zip(distinct, self.instruments.surprisal(self.language_model, distinct), strict=True))

    def _write(self, step: Step, columns: Columns, rows: Iterable[Mapping[str, Any]]) -> None:
        write_rows(self.folder.rows(step), columns, rows)


def _move(
    pair: Pair, scores: Mapping[str, Score | Failure], surprisals: Mapping[str, Surprisal | Failure]
) -> room.Move | Failure:
    found = [each[text] for each in (scores, surprisals) for text in (pair.source, pair.rewrite)]
    match found:
        case [Score() as before, Score() as after, Surprisal() as first, Surprisal() as second]:
            return room.Move(fingerprint(pair.source), before, after, second.nats - first.nats)
    failure = next(each for each in found if isinstance(each, Failure))
    return Failure(error=pair.error or f"{pair.row.where}: {failure.error}")
