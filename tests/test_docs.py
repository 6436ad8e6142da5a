"""The manual's commands: every one parses, and the pages that a new user follows run as written, on small models."""

import random
import re
import shlex
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from lab.cli.main import app as lab_app
from lab.files.output import write_rows
from release.cli import app as release_app
from tests import made_up

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page.read_text() for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
APPS = {"lab": lab_app, "release": release_app}
MORE_OPTIONS = re.compile(r" \[[^\]]*\](?:\.\.\.)?")
# Pages that are joined build on one another. The others need large models, or servers of the user's own.
RUN = ["README", "sets+grading", "scoring+parity+evidence+xray", "rewriter"]


def commands(page):
    blocks = "\n".join(re.findall(r"^```sh\n(.*?)^```", PAGES[page], re.MULTILINE | re.DOTALL)).replace("\\\n", "")
    lines = (part.strip() for line in blocks.splitlines() for part in line.partition(" #")[0].split("&&"))
    return [line.partition(" > ")[0] for line in lines if line.startswith(("lab ", "release "))]


def invoke(line, *more):
    name, *words = shlex.split(line)
    return CliRunner().invoke(APPS[name], [*words, *more], catch_exceptions=False)


@pytest.mark.parametrize("line", sorted({line for page in PAGES for line in commands(page)}))
def test_a_command_and_its_options_exist(line):
    spelt_out = re.sub(r"[\[\]]|\.\.\.", "", line)
    result = invoke(spelt_out, "--help")
    assert result.exit_code == 0, result.stderr


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        file = (ROOT if page == "README.md" else ROOT / "docs") / (target or page)
        assert file.exists()
        if anchor:
            headings = re.findall("^#+ (.*)", file.read_text(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


@pytest.fixture
def newcomer(own_home, folder, detector, bundle, other, language_model, rewriter, facts_guard):
    """The files that the pages name, and small models under the names of the built-in ones."""
    stand_ins = {
        "starter": bundle,
        "candidate": other,
        "prod": bundle,
        "smollm2": language_model,
        "starter-rewriter": rewriter,
    }
    for name, model in (stand_ins | {"meaning": facts_guard, "readability": facts_guard}).items():
        shutil.copytree(model.path, own_home.models.path / model.digest, dirs_exist_ok=True)
        own_home.models.names.point(name, model.digest, replace=True)
    dice, labels = random.Random(0), ("human", "ai")
    rows = [
        {"text": made_up.text(dice, [20, 100, 300][n % 3], labels[n % 2]), "label": labels[n % 2]} for n in range(1320)
    ]
    few = [
        row | {"log_odds": score.log_odds}
        for row, score in zip(rows[:60:3], detector.score([each["text"] for each in rows[:60:3]]), strict=True)
    ]
    files = {"labelled.csv": rows, "human.csv": rows[::2], "ai.jsonl": rows[1::2], "training.csv": few[:2]}
    files |= dict.fromkeys(["essays.csv", "production.csv", "paragraphs.csv", "drafts.csv"], few[:6])
    for name, own in files.items():
        write_rows(Path(name), dict.fromkeys(own[0], str), own)
    Path("essay.txt").write_text(few[0]["text"])
    Path("checkpoint").symlink_to(folder)
    Path("rewriter.toml").write_text("candidates = 2")
    Path("careful.toml").write_text("margin = 1")
    yield {
        "your-org/your-detector": "./checkpoint",
        "your-org/your-next-detector": "candidate",
        "LABEL_1": "ai",
        "your-org/your-model": "starter-rewriter",
        "--out xray": "--out xray --languagetool off",
        "lab languagetool install": "lab languagetool install --help",  # tests/xray runs it
    }
    invoke("release stop local")


@pytest.mark.parametrize("page", RUN)
def test_a_page_runs_as_written(newcomer, page):
    runs = []
    for written in [line for each in page.split("+") for line in commands(f"{each}.md")]:
        line = MORE_OPTIONS.sub("", written)
        for placeholder, own in [*newcomer.items(), *zip(re.findall(r"RUN_\w+", line), runs[-2:], strict=False)]:
            line = line.replace(placeholder, own)
        result = invoke(line)
        said_no = "--fail-on-regression" in line and result.exit_code == 1 and "McNemar" in result.stdout
        assert result.exit_code == 0 or said_no, f"{written}\n{result.stderr}"
        runs += re.findall(r"^Run (\w{12})", result.stdout, re.MULTILINE)
