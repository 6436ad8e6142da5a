"""Error injection: add an error to a paragraph, and score it again.

trials = inject(paragraphs, detector.score, checker.check)
found = summarise(trials, confirmed=True)
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from random import Random

from labcore.engine.detector import Failure, Score
from labcore.engine.values import Value
from labcore.stats.groups import grouped
from labcore.stats.rates import Estimate, Rate
from labcore.stats.resampling import median
from xray import controls, edits
from xray.edits import KINDS, Edit
from xray.grammar import Mistake
from xray.paragraphs import Paragraph, groups_of

Check = Callable[[Sequence[str]], Sequence[Sequence[Mistake]]]
Scoring = Callable[[Sequence[str]], Sequence[Score | Failure]]

ONE, TWO = "one error", "two errors"
CONTROLS = {"curly apostrophes": controls.curly_apostrophes, "contractions": controls.contracted}
_ATTEMPTS = 3
_APART = 20  # characters between two errors, so that one mistake cannot vouch for both


@dataclass(frozen=True)
class Trial:
    paragraph: Paragraph
    change: str  # a kind of error, TWO, or a control
    edits: Sequence[Edit]  # none for a control
    text: str
    score: Score

    @property
    def shift(self) -> float:
        return self.score.log_odds - self.paragraph.score.log_odds


class Effect(Value):
    change: str
    paragraphs: int
    trials: int
    median: Estimate | None  # of the change in log-odds
    reached_human_band: Rate | None  # among those that began outside it


class Injection(Value):
    """A trial sets a paragraph against itself, so every effect is within source."""

    confirmed: bool
    effects: dict[str, list[Effect]]  # by label
    population: str  # the texts that the verdict uses
    decisive: list[Effect]
    by_source: dict[str, Effect]  # of one error, on those texts


def inject(paragraphs: Sequence[Paragraph], score: Scoring, check: Check | None, seed: int = 0) -> list[Trial]:
    """Each kind of error once in each paragraph, two of them together, and the controls.

    With `check`, an error is kept only if a new mistake is found at its place.
    """
    texts = [paragraph.text for paragraph in paragraphs]
    before = dict(zip(texts, check(texts), strict=True)) if check else {}

    def first_confirmed(options: Sequence[tuple[str, Sequence[Sequence[Edit]]]]) -> list[Sequence[Edit]]:
        """For each text, the first of its options that holds, or no edits."""
        found: list[Sequence[Edit]] = [() for _ in options]
        for attempt in range(_ATTEMPTS):
            tried = {
                i: (text, each[attempt]) for i, (text, each) in enumerate(options) if not found[i] and each[attempt:]
            }
            after = check([edits.apply(*each) for each in tried.values()]) if check else [() for _ in tried]
            for (index, (text, changes)), mistakes in zip(tried.items(), after, strict=True):
                if not check or edits.confirmed(changes, before[text], mistakes):
                    found[index] = changes
        return found

    singles = first_confirmed(
        [
            (text, [[edit] for edit in edits.candidates(text, kind, seed)[:_ATTEMPTS]])
            for text in texts
            for kind in KINDS
        ]
    )
    kept = [[each[0] for each in singles[i * len(KINDS) : (i + 1) * len(KINDS)] if each] for i in range(len(texts))]
    doubles = first_confirmed([(text, _pairs(text, each, seed)) for text, each in zip(texts, kept, strict=True)])
    variants = [
        (paragraph, change, own, text)
        for paragraph, ones, two in zip(paragraphs, kept, doubles, strict=True)
        for change, own, text in _variants(paragraph.text, ones, two)
        if text != paragraph.text
    ]
    scores = score([text for *_, text in variants])
    return [Trial(*variant, each) for variant, each in zip(variants, scores, strict=True) if isinstance(each, Score)]


def summarise(trials: Sequence[Trial], confirmed: bool, fewest_paragraphs: int = 10) -> Injection:
    # A rewriter starts from AI text, and a text that is already at the bottom of the scale cannot fall.
    outside = [trial for trial in trials if trial.paragraph.score.band != "human"]
    populations = {
        "AI texts outside the human band": [trial for trial in outside if trial.paragraph.label == "ai"],
        "texts outside the human band": outside,
        "texts": list(trials),
    }
    sizes = {name: len({t.paragraph.group for t in own if t.change in KINDS}) for name, own in populations.items()}
    population = next((name for name, size in sizes.items() if size >= fewest_paragraphs), "texts")
    errors = (trial for trial in populations[population] if trial.change in KINDS and trial.paragraph.source)
    by_label = grouped(trials, lambda trial: trial.paragraph.label or "unlabelled")
    return Injection(
        confirmed=confirmed,
        effects={label: _effects(own) for label, own in by_label.items()},
        population=population,
        decisive=_effects(populations[population]),
        by_source={name: _effect(ONE, own) for name, own in grouped(errors, lambda t: str(t.paragraph.source)).items()},
    )


def _effects(trials: Sequence[Trial]) -> list[Effect]:
    rows: dict[str, Sequence[str]] = {ONE: KINDS, **{change: [change] for change in (*KINDS, TWO, *CONTROLS)}}
    return [_effect(name, [trial for trial in trials if trial.change in kinds]) for name, kinds in rows.items()]


def _pairs(text: str, singles: Sequence[Edit], seed: int) -> list[tuple[Edit, Edit]]:
    apart = [(a, b) for a, b in combinations(singles, 2) if max(a.start - b.end, b.start - a.end) >= _APART]
    chance = Random(f"{seed} {text}")
    return sorted(apart, key=lambda _: chance.random())


def _variants(text: str, singles: Sequence[Edit], double: Sequence[Edit]) -> list[tuple[str, Sequence[Edit], str]]:
    errors: list[tuple[str, Sequence[Edit]]] = [*((edit.kind, [edit]) for edit in singles), (TWO, double)]
    controls = [(name, (), control(text)) for name, control in CONTROLS.items()]
    return [*((change, own, edits.apply(text, own)) for change, own in errors), *controls]


def _effect(change: str, trials: Sequence[Trial]) -> Effect:
    outside = [trial for trial in trials if trial.paragraph.score.band != "human"]
    reached = [trial.score.band == "human" for trial in outside]
    return Effect(
        change=change,
        paragraphs=len({trial.paragraph.text for trial in trials}),
        trials=len(trials),
        median=median([trial.shift for trial in trials], groups_of(trial.paragraph for trial in trials)),
        reached_human_band=Rate.among(reached, groups_of(trial.paragraph for trial in outside)) if outside else None,
    )
