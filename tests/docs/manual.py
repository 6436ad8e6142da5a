"""The manual's pages, and what they tell a reader to type."""

import re
import shlex
from pathlib import Path

from typer.testing import CliRunner

from lab.cli.main import app as lab_app
from release.cli import app as release_app

ROOT = Path(__file__).parents[2]
PAGES = {page.stem: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
APPS = {"lab": lab_app, "release": release_app}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page].read_text(), re.MULTILINE | re.DOTALL)


def commands(page, programs=tuple(APPS)):
    lines = "\n".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    parts = (part.strip() for line in lines for part in line.partition(" #")[0].split("&&"))
    return [part.partition(" > ")[0] for part in parts if part.partition(" ")[0] in programs]


def invoke(line, *more):
    name, *words = shlex.split(line)
    return CliRunner().invoke(APPS[name], [*words, *more], catch_exceptions=False)
