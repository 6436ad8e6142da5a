import re
from importlib import import_module

import pytest

from tests.docs.manual import PAGES, commands, invoke

TEXT = "\n".join(page.read_text() for page in PAGES.values())
IN_PROSE = {" ".join(line.split()) for line in re.findall(r"`((?:lab|release) [^`]+)`", TEXT)}


@pytest.mark.parametrize("line", sorted({line for page in PAGES for line in commands(page)} | IN_PROSE))
def test_a_command_and_its_options_exist(line):
    spelt_out = re.sub(r"[\[\]]|\.\.\.", "", line.replace(" ...", " X"))
    result = invoke(spelt_out, "--help")
    assert result.exit_code == 0, result.stderr


@pytest.mark.parametrize("name", sorted(set(re.findall(r"python -m (benchmarks\.\w+)", TEXT))))
def test_a_benchmark_exists_and_imports(name):
    assert callable(import_module(name).main)


@pytest.mark.parametrize("page", PAGES.values(), ids=PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / (target or page.name)
        assert file.exists()
        if anchor:
            headings = re.findall("^#+ (.*)", file.read_text(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}
