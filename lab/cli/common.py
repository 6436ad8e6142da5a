"""What the commands share: options, configuration, and the way that results and failures are shown."""

import json
import logging
import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer
from typer import Argument, Option
from typer.core import TyperCommand

from lab.files.options import Format, Scale, ScoreOf

if TYPE_CHECKING:
    from labcore.engine.values import Value
    from labcore.store.home import Home
    from labcore.store.progress import Progress

Result = TypeVar("Result", bound="Value")

FileArgument = Annotated[
    str, Argument(metavar="FILE", help="JSON Lines, JSON, CSV, TSV, Parquet, xlsx, a text file, a folder, or -.")
]
OutPath = Annotated[Path, Option("--out", help="Where to write the rows: .jsonl, .csv or .parquet.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]
DetectorName = Annotated[str | None, Option("--detector", help="A model's name or digest. [default: starter]")]
NoCache = Annotated[bool, Option("--no-cache", help="Compute everything afresh.")]
Replace = Annotated[bool, Option("--replace", help="Take the name over if it is in use.")]
TextColumn = Annotated[
    str | None, Option(help="The column of texts, or its number if there is no header. [default: text]")
]
IdColumn = Annotated[str | None, Option(help="The column of ids. [default: id, or the row's number]")]
FileFormat = Annotated[Format | None, Option("--format", help="How to read the file; `lines` is a text to a line.")]
Encoding = Annotated[str | None, Option(help="The file's encoding, if it is not UTF-8 or UTF-16: cp1252, say.")]
Sheet = Annotated[str | None, Option(help="The sheet of an xlsx workbook.")]
LabelColumn = Annotated[str | None, Option(help="The column that says human or ai. [default: label]")]
GroupColumn = Annotated[str | None, Option(help="The column that ties related texts together. [default: group]")]
AiValue = Annotated[str, Option(help="The label of AI texts, if it is another word or a number.")]
HumanValue = Annotated[str, Option(help="The label of human texts, likewise.")]
Exclude = Annotated[
    list[str] | None,
    Option(
        metavar="SET|FILE...", help="Leave out the texts of a set, SET/test or a file, or those a model was tuned on."
    ),
]
ScoreColumn = Annotated[str | None, Option(help="[default: log_odds, probability or score]")]
ScoreScale = Annotated[Scale | None, Option(help="[default: from the column's name and range]")]
ScoreOwner = Annotated[ScoreOf | None, Option(help="Whose probability a score is: AI's, or the label's beside it.")]
SourceTextColumn = Annotated[str | None, Option(help="The column of original texts. [default: source_text]")]
RewriteColumn = Annotated[str | None, Option(help="The column of rewrites. [default: rewrite]")]
Seed = Annotated[int, Option(min=0, max=2**32 - 1, help="Decides all that is random.")]
NewName = Annotated[str, Option("--name", help="A name for the new model.")]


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


_GREEDY = ("--from", "--exclude", "--slice", "--within", "--leave-out", "--cohort", "--student")


def group(description: str) -> typer.Typer:
    return typer.Typer(
        help=description,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )


@dataclass(frozen=True)
class Session:
    home: "Home"
    default_detector: str
    as_json: bool

    @property
    def command(self) -> str:
        return shlex.join(["lab", *sys.argv[1:]])

    def show(self, result: Result, render: Callable[[Result], str]) -> None:
        print(result.model_dump_json() if self.as_json else render(result))


@contextmanager
def session(as_json: bool) -> Iterator[Session]:
    """Look up the configuration, and turn an expected failure into its message and exit code."""
    from lab.project import Project
    from labcore.engine.errors import LabError, Unavailable
    from labcore.store.home import Home

    for log in map(logging.getLogger, ("lab", "testsets")):
        log.handlers, log.level, log.propagate = [logging.StreamHandler()], logging.INFO, False
    try:
        try:
            yield Session(Home.default(), Project.read().detector, as_json)
        except BrokenPipeError:
            raise
        except OSError as error:
            raise Unavailable(f"{error.filename or 'the disk'}: {error.strerror or error}") from None
    except LabError as error:
        print(f"error: {error}", file=sys.stderr)
        if as_json:
            print(json.dumps({"error": str(error)}))
        raise typer.Exit(error.exit_code) from None


@contextmanager
def track(step: str, total: int) -> Iterator["Progress"]:
    """A bar on a terminal. Elsewhere, a line now and then."""
    from tqdm import tqdm

    every = 0.1 if sys.stderr.isatty() else 30
    with tqdm(desc=step, total=total, unit=" texts", delay=every, mininterval=every, leave=False) as bar:

        def advance(done: int) -> None:
            bar.update(done)

        yield advance


def table(rows: list[list[Any]], indent: str = "", left: int = 1) -> str:
    """Columns in line: the first few to the left, and the numbers after them to the right."""
    cells = [["-" if cell is None else printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ([*map(str.ljust, row[:left], widths), *map(str.rjust, row[left:], widths[left:])] for row in cells)
    return "\n".join(indent + "  ".join(line).rstrip() for line in lines)


def printable(text: str) -> str:
    """Users' text must not steer the terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
