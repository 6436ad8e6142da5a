"""A stored detector, as something to grade."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from lab.models.tuning import Tuning
from lab.scoring import Scorer
from labcore.engine.bundle import Bundle
from labcore.engine.detector import Failure, Score
from labcore.engine.errors import BadInput
from labcore.engine.scale import Band
from labcore.engine.scope import Caution
from labcore.store.home import Home
from labcore.store.progress import Tracker
from testsets.frozen import Row


@dataclass(frozen=True)
class Answer:
    log_odds: float
    band: Band
    cautions: tuple[Caution, ...] = ()


class Stored:
    notes: Sequence[str] = ()

    def __init__(self, home: Home, name: str, bundle: Bundle, cache: bool, track: Tracker) -> None:
        self.name, self.digest, self.weights = name, bundle.digest, bundle.parts.weights
        self.tuning = Tuning.of(bundle)
        self._home, self._bundle, self._cache, self._track = home, bundle, cache, track

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self._home, self._bundle, cache=self._cache)

    def answers(self, rows: Sequence[Row], step: str = "Scoring") -> list[Answer]:
        return [Answer(score.log_odds, score.band, score.cautions) for score in self.scores(rows, step)]

    def reads_alike(self, first: Row, second: Row) -> bool:
        read = [
            ([window.tokens.tolist() for window in split.windows], split.cautions)
            for split in self.scorer.exact.split_all([first.text, second.text])
            if not isinstance(split, Failure)
        ]
        return len(read) == 2 and read[0] == read[1]

    def scores(self, rows: Sequence[Row], step: str = "Scoring") -> list[Score]:
        scores = []
        with self._track(step, len(rows)) as progress:
            for row, score in self.scorer.stream(rows, lambda row: row.text, progress):
                if isinstance(score, Failure):
                    raise BadInput(f"{self.name} cannot score the row with id {row.id}: {score.error}")
                scores.append(score)
        return scores
