from typer import Typer
from typer.testing import CliRunner

from lab.cli import file_options
from lab.files.options import PairOptions, ReadOptions


def invoke(line):
    app, got = Typer(), []

    @app.command()
    @file_options.expanded
    def command(file: str, *, pairs: file_options.Pairs, read: file_options.ReadPairs, seed: int = 0):
        got.extend([file, pairs, read, seed])

    return CliRunner().invoke(app, line.split()).exit_code, got


def test_a_command_gets_each_group_of_options_as_one_value():
    assert invoke("a.txt --format csv --source-text-column before --seed 3") == (
        0,
        ["a.txt", PairOptions(source_text_column="before"), ReadOptions(format="csv"), 3],
    )


def test_an_option_that_a_command_would_ignore_is_refused():
    assert invoke("a.txt --text-column body") == (2, [])
