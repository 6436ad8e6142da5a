"""Counting the answers to a file's rows, of which some may have failed."""

from collections.abc import Iterable, Iterator

from lab.files.pairs import Pair
from lab.files.table import Text
from labcore.engine.detector import Failure
from labcore.engine.errors import BadInput


class Tally:
    def __init__(self) -> None:
        self.rows = self.errors = 0
        self.first_error: str | None = None

    def count[Item: (Text, Pair), Answer](
        self, answers: Iterable[tuple[Item, Answer | Failure]], if_none: str
    ) -> Iterator[tuple[Item, Answer | Failure]]:
        """The same answers, with each failure saying where it is."""
        for text, answer in answers:
            self.rows += 1
            if isinstance(answer, Failure):
                answer = Failure(error=text.error or f"{text.row.where}: {answer.error}")
                self.errors, self.first_error = self.errors + 1, self.first_error or answer.error
            yield text, answer
        if self.errors == self.rows:  # raised while writing, so that an earlier output stays as it was
            raise BadInput(f"{if_none}\n  {self.first_error}")
