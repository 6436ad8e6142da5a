"""What the commands share: their options, their progress bars, and the lines that several print."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option
from typer.core import TyperCommand

from lab.files.options import Scale, ScoreOf
from labcore.console import Json, group, printable, printable_lines, session, table, warn

if TYPE_CHECKING:
    from labcore.store.progress import Progress
    from testsets.ledger import Look

__all__ = ["Json", "group", "printable", "printable_lines", "session", "table", "warn"]

FileArgument = Annotated[
    str, Argument(metavar="FILE", help="JSON Lines, JSON, CSV, TSV, Parquet, xlsx, a text file, a folder, or -.")
]
OutPath = Annotated[Path, Option("--out", help="Where to write the rows: .jsonl, .csv or .parquet.")]
DetectorName = Annotated[str | None, Option("--detector", help="A model's name or digest. [default: starter]")]
NoCache = Annotated[bool, Option("--no-cache", help="Compute everything afresh.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Do the bulk work on this Dask cluster.")]
Replace = Annotated[bool, Option("--replace", help="Take the name over if it is in use.")]
Exclude = Annotated[
    list[str] | None,
    Option(
        metavar="SET|FILE...", help="Leave out the texts of a set, SET/test or a file, or those a model was tuned on."
    ),
]
Slices = Annotated[list[str] | None, Option("--slice", help="Also slice by this column, however many values it has.")]
Guards = Annotated[list[str] | None, Option(metavar="NAME", help="[default: meaning and readability]")]
ScoreColumn = Annotated[str | None, Option(help="[default: log_odds, probability or score]")]
ScoreScale = Annotated[Scale | None, Option(help="[default: from the column's name and range]")]
ScoreOwner = Annotated[ScoreOf | None, Option(help="Whose probability a score is: AI's, or the label's beside it.")]
EmbedderName = Annotated[str, Option("--embedder", help="The stored sentence-transformers model that measures edits.")]
Seed = Annotated[int, Option(min=0, max=2**32 - 1, help="Decides all that is random.")]
EditFiles = Annotated[list[str], Argument(metavar="FILE...", help="Originals with their edits, and labelled texts.")]
NewName = Annotated[str, Option("--name", help="A name for the new model.")]

_GREEDY = ("--from", "--exclude", "--slice", "--within", "--leave-out", "--cohort", "--student")


class Command(TyperCommand):
    """Lets an option that repeats take several values at once, as a shell's `--from *.csv` gives them."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        repeating = {name for param in self.params if param.multiple for name in param.opts if name in _GREEDY}
        spread: list[str] = []
        option = None
        for argument in args:
            if argument.startswith("-") and argument != "-":
                option = argument if argument in repeating else None
            elif option and spread[-1] != option:
                spread.append(option)
            spread.append(argument)
        return super().parse_args(ctx, spread)


@contextmanager
def track(step: str, total: int) -> Iterator[Progress]:
    """A bar on a terminal. Elsewhere, a line now and then."""
    from tqdm import tqdm

    every = 0.1 if sys.stderr.isatty() else 30
    with tqdm(desc=step, total=total, unit=" texts", delay=every, mininterval=every, leave=False) as bar:

        def advance(done: int) -> None:
            bar.update(done)

        yield advance


def render_looks(looks: Sequence[Look]) -> str:
    names = f" ({', '.join(look.name for look in looks)})" if looks else ""
    reasons = [f"  {look.name} was graded with a reason: {look.reason}" for look in looks if look.reason]
    return "\n".join(map(printable, [f"Systems that have seen the test split: {len(looks)}{names}", *reasons]))
