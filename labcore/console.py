"""What the two commands share: their configuration, and the way that results and failures are shown."""

import json
import logging
import shlex
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from labcore.engine.hardware import collect_garbage_seldom

if TYPE_CHECKING:
    from labcore.engine.values import Value
    from labcore.store.home import Home
    from labcore.store.project import Project


Json = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]


def run(app: typer.Typer, name: str) -> None:
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that what was begun is cleaned up
    collect_garbage_seldom()
    app(prog_name=name)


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
    home: Home
    project: Project
    as_json: bool

    @property
    def default_detector(self) -> str:
        return self.project.detector

    @property
    def command(self) -> str:
        return shlex.join([Path(sys.argv[0]).name, *sys.argv[1:]])

    def show[Result: Value](self, result: Result, render: Callable[[Result], str]) -> None:
        print(result.model_dump_json() if self.as_json else render(result))


@contextmanager
def session(as_json: bool, scheduler: str | None = None) -> Iterator[Session]:
    """Look up the configuration, and turn an expected failure into its message and exit code."""
    from labcore.engine.errors import LabError, Unavailable
    from labcore.store.home import Home
    from labcore.store.project import Project

    for log in map(logging.getLogger, ("lab", "labcore", "release", "testsets", "guards")):
        log.handlers, log.propagate = [logging.StreamHandler()], False
        log.setLevel(logging.INFO)
    try:
        try:
            home = Home.default()
            yield Session(replace(home, scheduler=scheduler) if scheduler else home, Project.read(), as_json)
        except BrokenPipeError:
            raise
        except OSError as error:
            raise Unavailable(f"{error.filename or 'the disk'}: {error.strerror or error}") from None
    except LabError as error:
        print(printable_lines(f"error: {error}"), file=sys.stderr)
        if as_json:
            print(json.dumps({"error": str(error), **error.details}))
        raise typer.Exit(error.exit_code) from None


def warn(message: str) -> None:
    print(f"warning: {printable(message)}", file=sys.stderr)


def table(rows: list[list[Any]], indent: str = "", left: int = 1) -> str:
    """Columns in line: the first few to the left, and the numbers after them to the right."""
    cells = [["-" if cell is None else printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    formats = [f"{'<' if place < left else '>'}{width}" for place, width in enumerate(widths)]
    return "\n".join(indent + "  ".join(map(format, row, formats, strict=True)).rstrip() for row in cells)


def printable(text: str) -> str:
    """Users' text must not steer the terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.replace("\r\n", "\n").split("\n")))
